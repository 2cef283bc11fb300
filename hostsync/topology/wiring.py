"""Join the hosts' ports to the fabric's links."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from hostsync.errors import UsageError
from hostsync.inventory.ranges import expand_name, natural_key, split_list
from hostsync.text import first_few
from hostsync.topology.fabric import Fabric, Link, Port, Wiring, adapter_and_port
from hostsync.topology.formats.ibnetdiscover import gbps
from hostsync.topology.formats.ports import in_device_order

MAX_PORTS_PER_HOST = 256


def ports_by_name(fabric: Fabric) -> Wiring:
    """The ports that the fabric itself puts a host's name to."""
    ports: dict[str, set[Port]] = defaultdict(set)
    for link in fabric.links:
        if link.host and link.guid:
            ports[link.host].add(Port(link.guid, link.device))
        elif link.host:
            ports[link.host].update([Port(leaf=link.leaf)] if link.leaf else [])
    return {host: tuple(own) for host, own in ports.items()}


def connect(ports: Wiring, fabric: Fabric) -> Wiring:
    """Give each port its leaf, and fill in the device name and rate where only the fabric has them."""
    links: dict[int, list[Link]] = defaultdict(list)
    for link in fabric.links:
        if link.leaf:
            links[link.guid].append(link)
    claims: dict[int, list[tuple[str, Port]]] = defaultdict(list)
    for host in sorted(ports, key=natural_key):
        if len(ports[host]) > MAX_PORTS_PER_HOST:
            raise UsageError(
                f"{host} has {len(ports[host]):,} ports, and the limit is {MAX_PORTS_PER_HOST}",
                "if many hosts have that name in the dump, give --hosts or --guids-file",
            )
        for port in ports[host]:
            claims[port.guid].append((host, port))

    def connected(host: str, port: Port) -> Port:
        if not port.guid:
            return port
        found = links.get(port.guid, ())
        if len(claims[port.guid]) > 1:
            other = next(claim for claim in claims[port.guid] if claim != (host, port))
            return port._replace(duplicate=f"{other[0]} {other[1].device}".strip())
        if not found:
            return port
        link = min(found)
        device = port.device or link.device
        if len(found) > 1 and len({(each.leaf, each.leaf_port) for each in found}) > 1:
            return port._replace(device=device, duplicate="another port in the fabric")
        return Port(port.guid, device, port.state, port.gbps or gbps(link.rate), link.leaf)

    return {host: in_device_order(connected(host, port) for port in own) for host, own in ports.items()}


def chosen_devices(wiring: Wiring, patterns: Sequence[str]) -> Wiring:
    """Apply --devices."""
    items = [item for pattern in patterns for item in split_list(pattern)]
    if not items:
        return wiring
    known = {port.device for ports in wiring.values() for port in ports} - {""}
    if not known:
        raise UsageError(
            "--devices cannot apply, since this source names no adapters",
            "let torsets ask the hosts, or list only the wanted GUIDs in --guids-file",
        )
    wanted = [_matching(item, known) for item in items if not item.startswith("!")]
    unwanted = [_matching(item[1:], known) for item in items if item.startswith("!")]
    chosen = (set().union(*wanted) if wanted else known | {""}).difference(*unwanted)
    if not chosen & known:
        raise UsageError(
            f"--devices {','.join(items)[:80]} leaves no InfiniBand adapter",
            f"the hosts have {first_few(sorted(known, key=natural_key), 16)}",
        )
    return {host: tuple(port for port in ports if port.device in chosen) for host, ports in wiring.items()}


def _matching(pattern: str, devices: set[str]) -> set[str]:
    globs = expand_name(pattern, 1000)
    matched = set()
    for device in devices:
        adapter, port = adapter_and_port(device)
        if any(fnmatchcase(name, glob) for glob in globs for name in (adapter, f"{adapter}:{port}")):
            matched.add(device)
    return matched


def spare_devices(wiring: Wiring) -> list[str]:
    """Devices that hardly any host has in the fabric: uncabled second ports, or a storage network."""
    cabled = [ports for ports in wiring.values() if any(port.leaf for port in ports)]
    present = Counter(port.device for ports in cabled for port in ports if port.device)
    linked = Counter(port.device for ports in cabled for port in ports if port.leaf or port.duplicate)
    spare = (device for device, count in present.items() if count > 1 and 4 * linked[device] < count)
    return sorted(spare, key=natural_key)


def without_spares(wiring: Wiring, spare: Sequence[str]) -> Wiring:
    """A host with no link at all keeps its ports, so that the findings can say why."""
    unused = set(spare)
    return {
        host: tuple(port for port in ports if port.leaf or port.device not in unused) or ports
        for host, ports in wiring.items()
    }
