"""Time a job that does nothing, and the import of hostsync.dist. Needs root.

python benchmarks/launch_speed.py --hosts 2 20 200
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT))

from tests.rigs.namespaces import NamespaceCluster  # noqa: E402

# The task's own process, so that the figures leave out ssh and the hosts, which share this machine.
MEASURED = """
import atexit, resource, sys, time
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
began = time.monotonic()
def report():
    used = resource.getrusage(resource.RUSAGE_SELF)
    print(time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000, file=sys.stderr)
atexit.register(report)
from hostsync.cli import main
main()
"""
IMPORT = "import time; began = time.monotonic(); import hostsync.dist; print(time.monotonic() - began)"


def launch(cluster, command):
    flags = ["--hosts", cluster.inventory, "--quiet", "--command", command]
    ran = cluster.run(sys.executable, "-c", MEASURED, "launch", *flags, timeout=900).expect(0)
    return [float(word) for word in ran.err.splitlines()[-1].split()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[2, 20])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--command", default="true")
    arguments = parser.parse_args()
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT], cwd=CHECKOUT)) for _ in range(9)]
    print(f"import hostsync.dist: {statistics.median(imports) * 1000:.1f} ms")
    print("hosts  first s  later s  controller CPU s  controller MB")
    for count in arguments.hosts:
        with NamespaceCluster(count) as cluster:
            first, *later = (launch(cluster, arguments.command) for _ in range(arguments.repeats + 1))
        wall, cpu, memory = map(statistics.median, zip(*later, strict=True))
        print(f"{count:5}  {first[0]:7.2f}  {wall:7.2f}  {cpu:16.2f}  {memory:13.0f}")


if __name__ == "__main__":
    main()
