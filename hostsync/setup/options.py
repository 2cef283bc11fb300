"""The options of `setup`: those of its steps."""

from dataclasses import dataclass

from hostsync.sync.options import SyncOptions


@dataclass(frozen=True)
class SetupOptions(SyncOptions):
    pass
