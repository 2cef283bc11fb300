"""Measuring the link from the controller to a host."""

import os
import queue
import time
from collections.abc import Iterator
from dataclasses import dataclass

from hostsync.remote.connection import Connection

_SINK = 'while read -r size; do head -c "$size" >/dev/null; echo; done'
_FIRST_BURST = 2**16
_LAST_BURST = 2**22
_LONG_ENOUGH = 0.06


@dataclass
class Link:
    """`rate` is in bytes a second, and `sent` is what measuring it cost."""

    rate: float = 12.5e6
    sent: int = 0


def measure_link(connection: Connection, budget: int) -> Link:
    """Time ever larger bursts, until one takes long enough to trust or the next would pass `budget`."""
    link = Link()
    arrivals: queue.SimpleQueue[float] = queue.SimpleQueue()
    timeout = connection.settings.probe_timeout

    def bursts() -> Iterator[bytes]:
        size, round_trip = 1, 0.0
        while True:
            burst = b"%d\n" % size + os.urandom(size)
            start = time.monotonic()
            yield burst
            seconds = arrivals.get(timeout=timeout + 1) - start
            link.sent += size
            if size == 1:
                size, round_trip = _FIRST_BURST, seconds
                continue
            seconds = max(seconds - round_trip, seconds / 2)
            link.rate = size / seconds
            size *= 4
            if seconds > _LONG_ENOUGH or size > min(budget, _LAST_BURST):
                return

    connection.execute(
        _SINK, stdin=bursts(), on_stdout=lambda _: arrivals.put(time.monotonic()), timeout=timeout
    ).check("measuring the link")
    return link
