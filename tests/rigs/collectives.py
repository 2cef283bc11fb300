"""A stand-in for the collective benchmarks, which need accelerators. Its C source lists its faults."""

import functools
import subprocess
import tempfile
from pathlib import Path

from tests.rigs.needs import need

SOURCE = Path(__file__).with_name("collectives_stand_in")
PROGRAMS = ("all_reduce_perf", "all_gather_perf", "all_reduce_test")


def build_command(compiler="cc"):
    """For --build, with SOURCE as --source. `mpicc -DWITH_MPI` makes it span hosts."""
    links = " && ".join(f"ln -s stand_in build/{name}" for name in PROGRAMS)
    return f"mkdir build && {compiler} -o build/stand_in stand_in.c && {links}"


@functools.cache
def _compiled():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([need("cc"), "-o", f"{folder}/stand_in", SOURCE / "stand_in.c"], check=True)
        return Path(folder, "stand_in").read_bytes()


def install_stand_in(host, folder="~/stand-in"):
    """Put a copy built without MPI on a host, and return the value for --bin-dir."""
    host.path(folder).mkdir(parents=True, exist_ok=True)
    for name in PROGRAMS:
        host.path(f"{folder}/{name}").write_bytes(_compiled())
        host.path(f"{folder}/{name}").chmod(0o755)
    return folder
