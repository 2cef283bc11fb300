"""Measuring the link from the controller to a host."""

import os
import queue
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from hostsync.remote.connection import Connection

_SINK = 'while read -r size; do head -c "$size" >/dev/null; echo; done'
_FIRST_BURST = 2**16
_LAST_BURST = 2**22
_LONG_ENOUGH = 0.06
# A delayed acknowledgement or a busy host can make a fast link look slow once.
_LONGEST_HICCUP = 0.2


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

    def timed(size: int) -> Generator[bytes, None, float]:
        burst = b"%d\n" % size + os.urandom(size)
        start = time.monotonic()
        yield burst
        link.sent += size
        return arrivals.get(timeout=timeout + 1) - start

    def bursts() -> Iterator[bytes]:
        round_trip = yield from timed(1)
        size = _FIRST_BURST
        while True:
            seconds = yield from timed(size)
            if _LONG_ENOUGH < seconds < _LONGEST_HICCUP:
                seconds = min(seconds, (yield from timed(size)))
            seconds = max(seconds - round_trip, seconds / 2)
            link.rate = size / seconds
            size *= 4
            if seconds > _LONG_ENOUGH or size > min(budget, _LAST_BURST):
                return

    connection.execute(
        _SINK, stdin=bursts(), on_stdout=lambda _: arrivals.put(time.monotonic()), timeout=timeout
    ).check("measuring the link")
    return link
