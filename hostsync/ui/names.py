"""Host names for the eye."""

from collections.abc import Iterable

from hostsync.inventory.ranges import fold, natural_key


def folded(names: Iterable[str], limit: int | None = None) -> str:
    """`gpu[001-062]`, cut to `limit` characters."""
    text = fold(sorted(names, key=natural_key))
    return text if limit is None or len(text) <= limit else text[: max(limit - 3, 1)] + "..."
