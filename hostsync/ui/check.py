"""The fleet's facts: what most hosts have, and under it the hosts that differ."""

from collections.abc import Iterator, Mapping
from typing import Any

from hostsync.outcome import Outcomes
from hostsync.text import plural
from hostsync.ui.names import folded
from hostsync.ui.screen import Screen

_MOST_VALUES = 6


def show(screen: Screen, outcomes: Outcomes) -> None:
    comparisons = outcomes.data["comparisons"]
    if comparisons:
        answered = sum("facts" in outcome.data for outcome in outcomes.values())
        rows = [row for comparison in comparisons for row in _rows(comparison, answered)]
        screen.table(("Fact", "Value", "Hosts"), rows)
        screen.line()


def _rows(comparison: Mapping[str, Any], total: int) -> Iterator[tuple[str, str, str]]:
    label, count, others = comparison["label"], comparison["usual_count"], comparison["others"]
    if count:
        yield label, comparison["usual"], _share(count, total)
        label = ""
    shown = others if len(others) <= _MOST_VALUES else others[: _MOST_VALUES - 1]
    for other in shown:
        yield label, f"! {other['value']}", folded(other["hosts"])
        label = ""
    if rest := others[len(shown) :]:
        yield (
            "",
            f"! {plural(len(rest), 'more value')}: see --json",
            folded(host for other in rest for host in other["hosts"]),
        )


def _share(count: int, total: int) -> str:
    if count < total:
        return f"{count:,} of {total:,}"
    return f"all {total:,}" if total > 1 else "all"
