"""Long lists of paths, one for each host at work, kept small."""

import zlib
from collections.abc import Iterable, Iterator

_BLOCK = 2000


class PathList:
    def __init__(self, paths: Iterable[bytes] = ()) -> None:
        self._packed: list[bytes] = []
        self._loose: list[bytes] = []
        self._count = 0
        for path in paths:
            self.append(path)
        self.pack()

    def append(self, path: bytes) -> None:
        self._loose.append(path)
        self._count += 1
        if len(self._loose) == _BLOCK:
            self.pack()

    def pack(self) -> None:
        """For a list that is complete: a loose remainder for each of many hosts adds up."""
        if self._loose:
            self._packed.append(zlib.compress(b"\0".join(self._loose), 1))
            self._loose = []

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[bytes]:
        for block in self._packed:
            yield from zlib.decompress(block).split(b"\0")
        yield from self._loose
