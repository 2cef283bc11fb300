"""The `teardown` task."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hostsync.tasks.framework import operation_task
from hostsync.teardown.options import TeardownOptions

if TYPE_CHECKING:
    from hostsync.outcome import Outcomes
    from hostsync.tasks.session import Session


@operation_task(TeardownOptions, hosts="standing", log="host_teardown.log")
def teardown(session: Session, options: TeardownOptions) -> Outcomes:
    """Stop this project's jobs and close its connections; remove its directories if asked."""
    from hostsync.jobs.options import StopOptions
    from hostsync.jobs.stop import stop
    from hostsync.teardown.teardown import teardown

    if not session.targets.hosts:
        outcomes = stop(session.fleet, StopOptions(all=True), session.emit)
        outcomes.notes += ("No setup of this project is standing, so there is nothing to remove.",)
        return outcomes
    return teardown(session.fleet, options, session.emit)
