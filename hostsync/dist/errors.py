"""What hostsync.dist raises."""

from __future__ import annotations


class DistError(RuntimeError):
    """The ranks could not meet, or disagreed about what they were doing."""


class RankError(DistError, ValueError):
    """A launcher's variable is malformed."""


class DistTimeout(DistError, TimeoutError):
    """`missing` holds the ranks that had not arrived."""

    def __init__(self, message: str, missing: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.missing = missing
