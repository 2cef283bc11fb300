"""What one hostsync command costs the controller. Linux only."""

import contextlib
import ctypes
import os
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.rigs.driver import Ran

OPEN_FILES = 1024
_SAMPLE_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Cost:
    """`cpu` adds the children and the ssh masters to `python_cpu`. The three counts are sampled peaks."""

    wall: float = 0
    cpu: float = 0
    python_cpu: float = 0
    megabytes: float = 0
    descriptors: int = 0
    threads: int = 0
    children: int = 0


def adopt_masters():
    """ssh masters detach. From now on they become our children, so that their CPU time can be read."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot adopt orphans")


def measure(cluster, *arguments):
    """Run hostsync with both limits on open files at 1,024."""

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        cost, before, started = Cost(), _masters_cpu(), time.perf_counter()
        process = cluster.start(
            *arguments, stdin=subprocess.DEVNULL, stdout=out, stderr=err, preexec_fn=limit
        )
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            _sample(process.pid, cost)
            time.sleep(_SAMPLE_SECONDS)
        cost.wall = time.perf_counter() - started
        user, system = _stat(process.pid)[11:13]
        cost.python_cpu = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        cost.cpu = usage.ru_utime + usage.ru_stime + _masters_cpu() - before
        cost.megabytes = usage.ru_maxrss * 1024 / 1e6
        out.seek(0)
        err.seek(0)
        return Ran(process.returncode, out.read(), err.read()), cost


def masters_memory():
    """How many masters are alive, and their megabytes, with shared pages counted once."""
    sizes = []
    for pid in _masters():
        with contextlib.suppress(OSError, IndexError):
            sizes.append(int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss:")[1].split()[0]))
    return len(sizes), sum(sizes) * 1024 / 1e6


def _sample(pid, cost):
    with contextlib.suppress(OSError):
        cost.descriptors = max(cost.descriptors, len(os.listdir(f"/proc/{pid}/fd")))
        cost.threads = max(cost.threads, len(os.listdir(f"/proc/{pid}/task")))
        cost.children = max(cost.children, len(_children(pid)))


def _children(pid):
    found = set()
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(OSError):
            found.update(Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def _stat(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _masters():
    """Those that have ended too: they are never waited for, and so keep their figures."""
    return [pid for pid in _children("self") if Path(f"/proc/{pid}/comm").read_text() == "ssh\n"]


def _masters_cpu():
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in _masters()) / 1e9
