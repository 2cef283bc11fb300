"""Teardown's host scripts, which build on sync's."""

from hostsync.remote.connection import Connection
from hostsync.remote.scripts import script
from hostsync.sync.answers import Variables, host_script

_SYNC_FILES = ("store.sh", "inspect.sh", "listing.sh", "probe.sh", "unfinished.sh")


def definitions(connection: Connection, variables: Variables, *files: str) -> str:
    store = script(__package__, "store.sh")
    return host_script(connection, _SYNC_FILES, variables, store) + script(__package__, *files)
