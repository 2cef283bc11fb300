"""The controller's peak memory while it copies, checks and removes a tree of many files. Run it as root.

    .venv/bin/python benchmarks/copy_memory.py [--files 500000] [--hosts 2] [--relay auto]

The trees are empty files on tmpfs, which take about 1 kB each of this machine's memory.
Exits 1 if a task needs more than 300 MB.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.rigs.driver import BIN
from tests.rigs.namespaces import NamespaceCluster, why_unavailable

MOST_MB = 300


def make_tree(top, files):
    """Paths about as long as a venv's."""
    for number in range(files):
        folder = top / f"lib/python3.12/site-packages/package{number // 5000}/module{number // 20}"
        if number % 20 == 0:
            folder.mkdir(parents=True)
        (folder / f"source_file_{number}.py").touch()


def peak_mb(cluster, *arguments):
    """Of the largest process: hostsync, or an rsync of its own."""
    argv = [*cluster.prefix, BIN / "hostsync", *arguments]
    process = subprocess.Popen(
        argv, env=cluster.environment(), cwd=cluster.project, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return usage.ru_maxrss * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, default=500_000)
    parser.add_argument("--hosts", type=int, default=2)
    parser.add_argument("--relay", default="auto")
    arguments = parser.parse_args()
    if reason := why_unavailable():
        sys.exit(reason)
    peaks = []
    with tempfile.TemporaryDirectory(dir="/dev/shm") as source, NamespaceCluster(arguments.hosts) as cluster:
        make_tree(Path(source), arguments.files)
        cluster.each(lambda host: host.small_disk("/data", "4g", inodes=2 * arguments.files))
        cluster.write_inventory(sync_dirs={"tree": {"src": source, "dest": "/data/tree"}})
        setup = ["setup", "--hosts", cluster.inventory, "--relay", arguments.relay]
        for task in (setup, ["sync"], ["teardown", "--remove-dirs"]):
            started = time.perf_counter()
            peaks.append(peak_mb(cluster, *task))
            print(f"{task[0]:10}{peaks[-1]:6.0f} MB {time.perf_counter() - started:7.1f} s", flush=True)
    sys.exit(max(peaks) > MOST_MB)


if __name__ == "__main__":
    main()
