/* Prints the sum of all ranks. With an argument, that rank calls MPI_Abort while the others wait. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, sum;
    char host[256];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    gethostname(host, sizeof host);
    printf("rank %d of %d on %s: sum %d\n", rank, size, host, sum);
    fflush(stdout);
    if (argc > 1 && atoi(argv[1]) == rank) MPI_Abort(MPI_COMM_WORLD, 5);
    if (argc > 1) pause();
#ifdef MPICH_VERSION
    /* Over UCX's TCP, MPICH 4.0 can hang if one rank begins to finalize while another is still in a call. */
    MPI_Barrier(MPI_COMM_WORLD);
    sleep(1);
#endif
    MPI_Finalize();
    return 0;
}
