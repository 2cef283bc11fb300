"""rccl-tests, on AMD GPUs: nccl-tests under another name, in a ROCm container."""

from hostsync.bench.options import SuiteOptions
from hostsync.bench.suites.nccl import Nccl


class Rccl(Nccl):
    name = "rccl"
    image = "docker.io/rocm/dev-ubuntu-22.04:6.4.1-complete"
    accelerator = "rocm"
    csv_prefix = "RCCLBandwidth"
    collectives = (*Nccl.collectives, "alltoallv")
    usual_dirs = ("/opt/rccl-tests/build", "/workspace/rccl-tests/build", "/opt/rocm/bin")
    how_to_get = (
        "add --source https://github.com/ROCm/rccl-tests --build 'make -j', with MPI=1 MPI_HOME=DIR "
        "after make to span hosts; or name the folder that has it with --bin-dir"
    )
    algorithms = ("Tree", "Ring")

    def __init__(self, options: SuiteOptions, brief: bool) -> None:
        super().__init__(options, brief)
        self.warnings = tuple(
            f"RCCL accepts NCCL_ALGO={name} but has no such algorithm: expect Ring's figures"
            for name in options.algorithms
            if name.lower().startswith("nvls")
        )
