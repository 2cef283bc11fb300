"""Keeping a first Ctrl-C out of an `always` section."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any


@contextlib.contextmanager
def first_interrupt_deferred(tell: Callable[[], None]) -> Iterator[None]:
    """The first signal takes effect when the block ends; a second one at once."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    main = threading.current_thread() is threading.main_thread()
    handlers: dict[int, Any] = {
        n: signal.getsignal(n) for n in numbers if main and callable(signal.getsignal(n))
    }
    caught: list[int] = []

    def defer(number: int, frame: FrameType | None) -> None:
        caught.append(number)
        if len(caught) > 1:
            handlers[number](number, frame)
        else:
            # A handler may have interrupted a write to the screen, so it must not write there itself.
            threading.Thread(target=tell, daemon=True).start()

    for number in handlers:
        signal.signal(number, defer)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        handlers[caught[0]](caught[0], None)
