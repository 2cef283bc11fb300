"""NVLink domains: from `nvidia-smi -q`, or from a saved list of `host: domain` lines."""

import re
from collections.abc import Iterable

from hostsync.topology.fabric import Fabric, Link
from hostsync.topology.formats.lines import bad_line, numbered
from hostsync.topology.names import is_host_name

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_FIELD = re.compile(r"^[ \t]*(CliqueId|ClusterUUID)[ \t]*:[ \t]*(\S*)", re.MULTILINE)
_DOMAIN = re.compile(rf"({_UUID})(?:[\s,._-]*([0-9]{{1,10}}))?")

SIGNATURE = re.compile(rf"^(?![ \t]*(?:Cluster|GPU ))[ \t]*[\w.-]{{1,253}}[ \t]*:[ \t]*{_UUID}", re.MULTILINE)


def parse_nvidia_smi(text: str) -> tuple[str, ...]:
    """The domains that a host's GPUs are in; normally one or none."""
    fields = _FIELD.findall(text)
    clusters = [value for key, value in fields if key == "ClusterUUID"]
    cliques = [value for key, value in fields if key == "CliqueId"]
    domains = (_domain(f"{cluster} {clique}") for cluster, clique in zip(clusters, cliques, strict=False))
    return tuple(sorted(set(filter(None, domains))))


def parse_domain_list(text: str, source: str) -> Fabric:
    members = []
    for number, line in numbered(text, source):
        if entry := line.partition("#")[0]:
            host, _, value = (part.strip() for part in entry.partition(":"))
            if not is_host_name(host) or not (_DOMAIN.fullmatch(value) or "N/A" in value):
                raise bad_line(source, number, line, "expected 'host: ClusterUUID CliqueId'")
            members.append((host, _domain(value)))
    return blocks(members)


def blocks(members: Iterable[tuple[str, str]]) -> Fabric:
    """A fabric of (host, group) pairs with nothing known above the groups. An empty group is none."""
    return Fabric("blocks", tuple({Link(group, host=host) for host, group in members}))


def _domain(text: str) -> str:
    match = _DOMAIN.fullmatch(text)
    if match is None or not match[1].strip("0-"):
        return ""
    return ".".join(filter(None, match.groups())).lower()
