"""A job's hosts as its record keeps them, and logging in to them again from a later shell."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from hostsync.inventory.model import Inventory
from hostsync.remembered import _LOGIN, Setup, _host_from, _host_record, _login, _typed
from hostsync.remote.fleet import Fleet
from hostsync.targets import _recall


def stored_hosts(fleet: Fleet) -> dict[str, Any]:
    source = fleet.inventory.source
    return {
        "source": os.path.abspath(source) if os.path.exists(source) else "",
        "login": _login(fleet.settings),
        "hosts": [_host_record(host) for host in fleet.hosts],
    }


def recalled_fleet(fleet: Fleet, stored: Mapping[str, Any]) -> Fleet:
    hosts = tuple(map(_host_from, stored["hosts"]))
    names, login = tuple(host.name for host in hosts), _typed(stored["login"], _LOGIN)
    setup = Setup(Inventory(hosts, {"all": names}, str(stored["source"])), names, names, login)
    recalled = Fleet(
        _recall(setup, names).hosts,
        project=fleet.project,
        settings=dataclasses.replace(fleet.settings, **login),
        emit=fleet.emit,
        prompter=fleet.prompter,
        password=fleet._masters.credentials.password,
    )
    recalled.cancel = fleet.cancel
    return recalled
