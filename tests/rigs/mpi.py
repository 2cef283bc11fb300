"""Debian's Open MPI and MPICH on namespace hosts, and a program to run under them."""

from pathlib import Path

from tests.rigs.driver import run
from tests.rigs.needs import need

# Quick to start, and no spinning on a machine with fewer cores than ranks.
QUICK = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "UCX_TLS": "tcp,self",
}


def build_allreduce(cluster, flavour):
    """`flavour` is openmpi or mpich. Returns the program's path on the hosts."""
    compiler, path = need(f"mpicc.{flavour}", f"mpirun.{flavour}"), f"/opt/allreduce-{flavour}"
    built = cluster.folder / Path(path).name
    run([compiler, "-o", built, Path(__file__).with_name("allreduce.c")]).expect(0)
    for host in cluster:
        host.path(path).write_bytes(built.read_bytes())
        host.path(path).chmod(0o755)
    return path
