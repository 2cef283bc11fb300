"""The options of `sync` and `verify`."""

from dataclasses import dataclass
from typing import Literal

from hostsync.options import option

_DIRS = "Directories, as PATH or SRC:DEST, in place of the inventory's sync_dirs."


@dataclass(frozen=True)
class SyncOptions:
    dirs: tuple[str, ...] = option((), _DIRS)
    delete: bool = option(False, "Remove files on the hosts that the source lacks.", dangerous=True)
    checksum: bool = option(False, "Compare the contents of files, besides their size and time.")
    update: bool = option(False, "Keep files that are newer on a host than in the source.")
    relay: Literal["auto", "on", "off"] = option(
        "auto", "Send each change once and let the hosts pass it on."
    )


@dataclass(frozen=True)
class VerifyOptions(SyncOptions):
    """The same flags as `sync`, so that one command line serves both."""

    delete: bool = option(False, "Count files that only a host has as differences.", dangerous=True)
    update: bool = option(False, "Accept files that are newer on a host than in the source.")
    relay: Literal["auto", "on", "off"] = option("auto", "Accepted as for sync; verify sends nothing.")
