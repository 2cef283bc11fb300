"""The flags of `demo`."""

from dataclasses import dataclass

from hostsync.options import option


@dataclass(frozen=True)
class DemoOptions:
    keep: bool = option(False, "Leave the hosts up afterwards, and print commands to try on them.")
