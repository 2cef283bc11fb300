"""Host names that come from fabric files, and matching them to the inventory's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from hostsync.inventory.model import Host

_HOST_NAME = re.compile(r"[A-Za-z0-9_:][A-Za-z0-9_.:%-]{0,252}")


def is_host_name(word: str) -> bool:
    """Whether the word is safe to write into a hostfile."""
    return _HOST_NAME.fullmatch(word) is not None


def match_names(names: Iterable[str], hosts: Sequence[Host]) -> dict[str, str]:
    """A file's name for a host -> the inventory's, by name, then address, then name without domain.

    Case does not matter after the first of these, and a match that is not the only one is none.
    """
    known = set(names)
    matched = {host.name: host.name for host in hosts if host.name in known}
    for spell, label in (
        (str.lower, "name"),
        (str.lower, "address"),
        (_short, "name"),
        (_short, "address"),
    ):
        taken = set(matched.values())
        theirs, ours = defaultdict(list), defaultdict(list)
        for name in known.difference(matched):
            theirs[spell(name)].append(name)
        for host in hosts:
            if host.name not in taken and getattr(host, label):
                ours[spell(getattr(host, label))].append(host.name)
        for key in ours.keys() & theirs.keys():
            if len(ours[key]) == len(theirs[key]) == 1:
                matched[theirs[key][0]] = ours[key][0]
    return matched


def _short(name: str) -> str:
    first = name.lower().partition(".")[0]
    return name if first.isdigit() else first
