"""What the line-based parsers share."""

from collections.abc import Iterator

from hostsync.errors import UsageError


def numbered(text: str) -> Iterator[tuple[int, str]]:
    """Stripped lines that are not blank, without ever holding them all."""
    start = number = 0
    while start < len(text):
        end = text.find("\n", start + 1_000_000)
        end = len(text) if end < 0 else end
        for line in text[start:end].split("\n"):
            number += 1
            if stripped := line.strip():
                yield number, stripped
        start = end + 1


def bad_line(source: str, number: int, line: str, remedy: str) -> UsageError:
    return UsageError(f"{source}, line {number}: cannot read {line[:80]!r}", remedy)
