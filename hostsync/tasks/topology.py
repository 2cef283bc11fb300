"""The `torsets` and `hostfile` tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hostsync.tasks.framework import operation_task
from hostsync.topology.options import HostfileOptions, TorsetsOptions

if TYPE_CHECKING:
    from hostsync.outcome import Outcomes
    from hostsync.tasks.session import Session


@operation_task(TorsetsOptions, hosts="optional")
def torsets(session: Session, options: TorsetsOptions) -> Outcomes:
    """Group hosts by leaf switch, name cabling faults, and write a hostfile per group."""
    from hostsync.topology.torsets import torsets
    from hostsync.ui.torsets import show

    outcomes = torsets(session.fleet, options, session.emit)
    show(session.screen, outcomes)
    session.summary = None
    return outcomes


@operation_task(HostfileOptions, hosts="optional")
def hostfile(session: Session, options: HostfileOptions) -> Outcomes:
    """Write a hostfile or rank table for one job, with neighbours adjacent."""
    from hostsync.topology.hostfile import hostfile

    session.summary = False
    session.stdout_is_data = options.validate is None and options.output in (None, "-")
    outcomes = hostfile(session.fleet, options, session.emit)
    session.renews_failed = not outcomes.ok  # Listing a host does not show that it is well again.
    if session.stdout_is_data and "text" in outcomes.data:
        session.screen.line(outcomes.data["text"].removesuffix("\n"))
    return outcomes
