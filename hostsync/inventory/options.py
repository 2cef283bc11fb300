"""The options of `hosts`."""

from dataclasses import dataclass

from hostsync.options import option


@dataclass(frozen=True)
class HostsOptions:
    names: bool = option(False, "Print only the host names, one a line, for other tools to read.")
