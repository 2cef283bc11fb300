"""Teardown's share of the relay: whatever a killed controller left, on hosts and here."""

import shutil
import tempfile
from pathlib import Path

from hostsync.errors import HostError
from hostsync.events import Emit
from hostsync.outcome import Outcome, Outcomes, Status
from hostsync.remote.connection import Connection
from hostsync.remote.fleet import Fleet
from hostsync.remote.scripts import script
from hostsync.sync.relay.traces import VERSION, key_tag, library, scratch_prefix


def clean_relay(fleet: Fleet, emit: Emit) -> Outcomes:
    """End this project's relay processes, and remove its keys and folders."""
    project_id = fleet.project.known_id()
    if project_id is None:
        return Outcomes(Outcome(name, Status.OK) for name in fleet.names)
    dry_run = fleet.settings.dry_run

    def clean(connection: Connection, remove: bool) -> Outcome:
        text = library(project_id) + script(
            __package__, "clean.sh", tag=key_tag(project_id), version=VERSION, dry_run=dry_run, remove=remove
        )
        answer = connection.probe(text).out.split()
        if "newer" in answer:
            raise HostError("has relay files from a newer hostsync", "upgrade hostsync")
        if "found" not in answer:
            return Outcome(connection.name, Status.OK)
        verb = "would remove" if dry_run else "removed"
        return Outcome(connection.name, Status.CHANGED, f"{verb} the remains of an interrupted relay")

    fleet = fleet.with_emit(emit)
    outcomes = fleet.outcomes(lambda connection: clean(connection, remove=False))
    if dry_run:
        return outcomes
    for folder in Path(tempfile.gettempdir()).glob(scratch_prefix(project_id) + "*"):
        shutil.rmtree(folder, ignore_errors=True)
    found = fleet.subset(name for name, outcome in outcomes.items() if outcome.status is Status.CHANGED)
    return outcomes.then(found.outcomes(lambda connection: clean(connection, remove=True)))
