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
    from hostsync.teardown.teardown import teardown

    return teardown(session.fleet, options, session.emit)
