"""Host names for the eye."""

from collections.abc import Iterable

from hostsync.inventory.ranges import fold, fold_briefly, natural_key


def folded(names: Iterable[str], limit: int | None = None) -> str:
    """`gpu[001-062]`, or as many of them as fit in `limit` characters and a count of the rest."""
    ordered = sorted(names, key=natural_key)
    return fold(ordered) if limit is None else fold_briefly(ordered, limit)
