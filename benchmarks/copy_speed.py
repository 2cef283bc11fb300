"""Time `hostsync setup` and `sync` beside rsync and Ansible, on a cluster of namespaces. Run it as root.

    .venv/bin/python benchmarks/copy_speed.py [broadcast] [venv] [resync] [unshaped]

broadcast  16 MiB of random data to up to 32 hosts on 8 Mbit/s links; draws the plot
venv       a 141 MB venv to 16 hosts on 100 Mbit/s links
resync     the same hosts again, with nothing changed and with one file edited
unshaped   the venv to 4 hosts on links that are not limited

Needs the `benchmarks` extra. Ansible takes part if it has the ansible.posix collection.
Every copy is compared with its source. Exits 1 if a target is missed.
"""

import argparse
import compileall
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT))

from benchmarks.copying.plot import draw  # noqa: E402
from benchmarks.copying.race import Race, has_synchronize  # noqa: E402
from benchmarks.copying.venv import make_venv  # noqa: E402
from tests.rigs.namespaces import NamespaceCluster, why_unavailable  # noqa: E402

ROWS = ("broadcast", "venv", "resync", "unshaped")
BROADCAST_BYTES = 16 * 2**20


def show(label, *runs):
    seconds = sorted(run.seconds for run in runs)
    spread = f"  ({seconds[0]:.2f} to {seconds[-1]:.2f})" if len(runs) > 1 else ""
    cost = f"{runs[-1].sent / 1e6:7.1f} MB sent, CPU {runs[-1].busy:4.0%}"
    print(f"  {label:24}{statistics.median(seconds):7.2f} s {cost}{spread}")
    return statistics.median(seconds)


def target(claim, ratio, *, at_most=float("inf"), at_least=0):
    met = at_least <= ratio <= at_most
    bound = f"at least {at_least}" if at_least else f"at most {at_most}"
    print(f"  {claim}: {ratio:.2f} (target: {bound}){'' if met else '  MISSED'}")
    return met


def broadcast(scratch, arguments):
    print("16 MiB of random data, 8 Mbit/s links")
    source = scratch / "random"
    source.mkdir()
    (source / "weights").write_bytes(random.Random(0).randbytes(BROADCAST_BYTES))
    counts = sorted({*arguments.counts, 32})
    rsync, hostsync, copies = {}, {}, {}
    with NamespaceCluster(counts[-1]) as cluster:
        cluster.shape("8mbit")
        for count in sorted({1, *arguments.rsync_counts}):
            run = Race(cluster, source, count).rsync("-a")
            rsync[count] = show(f"parallel rsync -a to {count}", run)
        for count in counts:
            run = Race(cluster, source, count).hostsync("setup")
            hostsync[count] = show(f"hostsync setup to {count}", run)
            copies[count] = run.sent / BROADCAST_BYTES
    draw(hostsync, rsync, arguments.plot)
    return [
        target("32 hosts over rsync to one", hostsync[32] / rsync[1], at_most=1.5),
        target("copies that the controller sent", copies[32], at_most=1.5),
    ]


def first_copy(cluster, source, serial):
    print("The venv, 16 hosts, 100 Mbit/s links")
    if serial:
        show("serial rsync -a", Race(cluster, source).rsync("-a", at_once=1))
    if has_synchronize():
        show("Ansible synchronize", Race(cluster, source).ansible())
    rsync = show("parallel rsync -az", Race(cluster, source).rsync("-az"))
    race = Race(cluster, source)
    hostsync = show("hostsync setup", race.hostsync("setup"))
    return race, [target("times as fast as parallel rsync -az", rsync / hostsync, at_least=3.5)]


def resync(race, rounds):
    def edit():
        with (race.source / "bin" / "activate").open("a") as file:
            file.write("# edited\n")

    met = []
    for title, change in (("nothing changed", lambda: None), ("one file edited", edit)):
        print(f"The same hosts, {title}")
        rsync, hostsync = [], []
        for _ in range(rounds):
            change()
            rsync.append(race.rsync("-a", checksum=False))
            change()
            hostsync.append(race.hostsync("sync", logged_in=True, checksum=False))
        if has_synchronize():
            change()
            show("Ansible synchronize", race.ansible(checksum=False))
        theirs, ours = show("parallel rsync -a", *rsync), show("hostsync sync", *hostsync)
        met.append(target("time over parallel rsync's", ours / theirs, at_most=1))
    race.check(checksum=True)
    return met


def unshaped(source, rounds):
    print("The venv, 4 hosts, links not shaped")
    plain, packed, hostsync = [], [], []
    with NamespaceCluster(4) as cluster:
        for _ in range(rounds):
            plain.append(Race(cluster, source).rsync("-a"))
            packed.append(Race(cluster, source).rsync("-az"))
            hostsync.append(Race(cluster, source).hostsync("sync"))
    best = min(show("parallel rsync -a", *plain), show("parallel rsync -az", *packed))
    return [target("time over the better rsync's", show("hostsync sync", *hostsync) / best, at_most=1.2)]


def measure(rows, scratch, arguments):
    met = broadcast(scratch, arguments) if "broadcast" in rows else []
    source = make_venv(scratch / "venv") if rows - {"broadcast"} else None
    if rows & {"venv", "resync"}:
        with NamespaceCluster(16) as cluster:
            cluster.shape("100mbit")
            if "venv" in rows:
                race, first = first_copy(cluster, source, arguments.serial)
                met += first
            else:
                race = Race(cluster, source)
                race.hostsync("setup")
            if "resync" in rows:
                met += resync(race, arguments.rounds)
    if "unshaped" in rows:
        met += unshaped(source, arguments.rounds)
    return all(met)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all four by default")
    parser.add_argument("--rounds", type=int, default=3, help="for the medians of the two short rows")
    parser.add_argument("--counts", type=int, nargs="*", default=[1, 4, 16], help="hostsync's, beside 32")
    parser.add_argument("--rsync-counts", type=int, nargs="*", default=[2, 4], help="rsync's, beside 1")
    parser.add_argument("--serial", action="store_true", help="also time a loop of rsync (3 minutes)")
    parser.add_argument("--plot", type=Path, default=CHECKOUT / "docs" / "copy-speed.svg")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row is called {unknown.pop()}: choose from {', '.join(ROWS)}")
    if reason := why_unavailable():
        sys.exit(reason)
    compileall.compile_dir(CHECKOUT / "hostsync", quiet=1)  # As installing it would.
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores for the controller and all hosts, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory(prefix="copy-speed-") as scratch:
        sys.exit(0 if measure(set(arguments.rows or ROWS), Path(scratch), arguments) else 1)


if __name__ == "__main__":
    main()
