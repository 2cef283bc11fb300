"""A namespace cluster dressed as a GPU cluster. Its GPUs and InfiniBand are stand-ins."""

import random
from pathlib import Path

from hostsync.topology.madeup import MadeUpFabric
from tests.checks.stand_ins import nvidia_smi

DEST = "/opt/sdk"
FILES, FILE_SIZE = 100, 10_000
SLOTS, RAILS, HOSTS_PER_TORSET = 2, 8, 10

# One entry at each end of a link: to the controller, the relay's two hops, and the job's first host.
_NEIGHBOURS_PER_HOST = 6
_NEIGHBOUR_LIMIT = Path("/proc/sys/net/ipv4/neigh/default/gc_thresh3")


def host_names(count):
    return [f"gpu{number:04}" for number in range(1, count + 1)]


def neighbour_shortage(hosts, limit_file=_NEIGHBOUR_LIMIT):
    """All namespaces share the kernel's one ARP table, and a full one loses packets without a word."""
    needed = _NEIGHBOURS_PER_HOST * hosts
    # The setting is hidden inside a container's network namespace.
    if not limit_file.exists() or needed <= (limit := int(limit_file.read_text())):
        return None
    return (
        f"{hosts:,} hosts need {needed:,} entries in the kernel's neighbour table, which holds {limit:,}: "
        f"raise it with `sysctl -w net.ipv4.neigh.default.gc_thresh3={2 * needed}`, "
        f"or use at most {limit // _NEIGHBOURS_PER_HOST:,} hosts"
    )


def write_source(folder):
    noise = random.Random(0)
    for number in range(FILES):
        path = folder / f"part{number % 10}" / f"file{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(noise.randbytes(FILE_SIZE))
    return folder


def dress(cluster, fabric=None):
    """Returns the source of the one directory to sync."""
    fabric = fabric or MadeUpFabric.rail_optimised(cluster.names, HOSTS_PER_TORSET, RAILS)
    tools = cluster.folder / "fabric"
    tools.mkdir()
    (tools / "dump").write_text(fabric.ibnetdiscover())
    cluster.share("/srv/fabric", tools)

    def equip(host):
        fabric.write_sysfs(host.name, host.path("/srv/sys"))
        host.install("ibnetdiscover", "exec cat /srv/fabric/dump")
        host.install("nvidia-smi", nvidia_smi())

    cluster.each(equip)
    source = write_source(cluster.project / "sdk")
    directories = {"sdk": {"src": str(source), "dest": DEST}}
    cluster.write_inventory(slots=SLOTS, sysfs_root="/srv/sys", sync_dirs=directories)
    return source
