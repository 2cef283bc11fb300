"""The flags of `keys`."""

from dataclasses import dataclass

from hostsync.options import option


@dataclass(frozen=True)
class KeysOptions:
    mesh: bool = option(False, "Also let the hosts log in to each other, with a key made for them.")
    create_key: bool = option(False, "If you have no key, make one without asking. It gets no passphrase.")
