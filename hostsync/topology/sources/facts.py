"""Ask hosts for their InfiniBand ports and fabric tools."""

from collections import defaultdict
from dataclasses import dataclass

from hostsync.remote.connection import Connection
from hostsync.remote.fleet import Fleet, Results
from hostsync.remote.scripts import script
from hostsync.topology.fabric import Port, device_name
from hostsync.topology.formats.ports import in_device_order, make_port, parse_ibstat
from hostsync.topology.options import SourceOptions


@dataclass(frozen=True)
class Facts:
    """The tools are paths, and empty where the host lacks them."""

    ports: tuple[Port, ...] = ()
    instance_id: str = ""
    ibnetdiscover: str = ""
    sharp_cmd: str = ""


def ask_hosts(fleet: Fleet, options: SourceOptions) -> Results[Facts]:
    return fleet.each(lambda connection: ask_host(connection, options), phase="reading adapters")


def ask_host(connection: Connection, options: SourceOptions) -> Facts:
    text = script(
        __package__,
        "facts.sh",
        sysfs=str(connection.target.variables.get("sysfs_root") or "/sys"),
        ibnetdiscover=options.ibnetdiscover_path or "",
        sharp=options.sharp_cmd_path or "",
    )
    return parse_facts(connection.probe(text).out)


def parse_facts(text: str) -> Facts:
    values = defaultdict(list)
    for line in text.splitlines():
        key, _, value = line.partition("|")
        values[key].append(value)
    ports = list(parse_ibstat(values["ibstat"]))
    for fields in (value.split("|") for value in values["port"]):
        if len(fields) == 6:
            adapter, number, link_layer, gid, state, rate = fields
            # The last four groups of the first GID are the port's GUID.
            if port := make_port(device_name(adapter, number), link_layer, gid[-19:], state, rate):
                ports.append(port)
    found = ("".join(values[key][:1]) for key in ("instance", "ibnetdiscover", "sharp_cmd"))
    return Facts(in_device_order(ports), *found)
