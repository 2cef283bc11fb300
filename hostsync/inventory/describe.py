"""What was understood of an inventory, as JSON. Passwords and other variables are left out."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from hostsync.inventory.model import Host, Inventory


def describe(inventory: Inventory, hosts: Sequence[Host]) -> dict[str, Any]:
    chosen = {host.name for host in hosts}
    # Hosts share their directories, and so may the description.
    dirs = {each: list(map(asdict, each)) for each in {host.sync_dirs for host in hosts}}
    return {
        "ok": True,
        "source": inventory.source,
        "dialect": inventory.dialect,
        "hosts": {host.name: _describe_host(host, dirs[host.sync_dirs]) for host in hosts},
        "groups": {
            group: [name for name in names if name in chosen] for group, names in inventory.groups.items()
        },
        "warnings": list(inventory.warnings),
    }


def _describe_host(host: Host, dirs: list[dict[str, Any]]) -> dict[str, Any]:
    if_set = {
        "identity": host.identity,
        "ssh_args": host.ssh_args,
        "has_password": host.password is not None,
        "become": host.become,
        "local": host.local,
        "sync_dirs": dirs,
        "problem": host.problem,
    }
    always = {"address": host.address, "port": host.port, "user": host.user, "slots": host.slots}
    return always | {key: value for key, value in if_set.items() if value}
