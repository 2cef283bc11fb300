"""The flags of `keys`."""

from dataclasses import dataclass
from typing import Literal

from hostsync.options import option

_UNUSED = "Accepted as for setup; keys copies nothing."


@dataclass(frozen=True)
class KeysOptions:
    mesh: bool = option(False, "Also let the hosts log in to each other, with a key made for them.")
    create_key: bool = option(False, "If you have no key, make one without asking. It gets no passphrase.")
    dirs: tuple[str, ...] = option((), _UNUSED)
    delete: bool = option(False, _UNUSED, dangerous=True)
    checksum: bool = option(False, _UNUSED)
    update: bool = option(False, _UNUSED)
    relay: Literal["auto", "on", "off"] = option("auto", _UNUSED)
