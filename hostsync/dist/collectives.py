"""`barrier` and `broadcast`. The network code is imported on first use."""

from __future__ import annotations

from .ranks import info


def barrier(timeout: float = 600, domain: str = "") -> None:
    """Wait until every rank has called this with the same `domain`."""
    _meet("barrier", b"", timeout, domain)


def broadcast(
    data: bytes | bytearray | memoryview | None, root: int = 0, domain: str = "", timeout: float = 600
) -> bytes:
    """Give every rank the root's bytes. All ranks call it; the `data` of the others is ignored."""
    me = info()
    if not isinstance(root, int) or not 0 <= root < me.size:
        raise ValueError(f"root must be a rank from 0 to {me.size - 1}, not {root!r}")
    if me.rank != root:
        return _meet(f"broadcast from rank {root}", b"", timeout, domain)
    if data is None or isinstance(data, (str, int)):
        raise TypeError(f"the root must give bytes to broadcast, not {type(data).__name__}")
    return _meet(f"broadcast from rank {root}", memoryview(data).tobytes(), timeout, domain)


def _meet(call: str, payload: bytes, timeout: float, domain: str) -> bytes:
    if not timeout > 0:
        raise ValueError(f"timeout must be above 0, not {timeout!r}")
    if not isinstance(domain, str) or len(domain) > 1000:
        raise ValueError("domain must be a string of at most 1000 characters")
    me = info()
    if me.size == 1:
        return payload
    from .client import meet

    return meet(me, call, payload, min(timeout, 1e8), domain)
