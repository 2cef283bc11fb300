"""Long lists of paths, one for each host at work, kept small."""

import zlib
from collections.abc import Iterable, Iterator

_BLOCK = 2000


class PathList:
    def __init__(self, paths: Iterable[bytes] = ()) -> None:
        self._packed: list[bytes] = []
        self._loose: list[bytes] = []
        for path in paths:
            self.append(path)

    def append(self, path: bytes) -> None:
        self._loose.append(path)
        if len(self._loose) == _BLOCK:
            self._packed.append(zlib.compress(b"\0".join(self._loose), 1))
            self._loose = []

    def __len__(self) -> int:
        return len(self._packed) * _BLOCK + len(self._loose)

    def __iter__(self) -> Iterator[bytes]:
        for block in self._packed:
            yield from zlib.decompress(block).split(b"\0")
        yield from self._loose
