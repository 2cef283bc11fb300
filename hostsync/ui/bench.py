"""Benchmark results in the terminal."""

from collections.abc import Sequence

from hostsync.bench.curves import Curves, curves_of
from hostsync.bench.findings import Findings
from hostsync.bench.gates import Comparison
from hostsync.bench.model import Run, figure
from hostsync.bench.sizes import size_label
from hostsync.outcome import Outcomes
from hostsync.ui.screen import Screen

_MOST_COLUMNS = 6
_MOST_LINES = 20


def show(screen: Screen, outcomes: Outcomes) -> None:
    if not isinstance(outcomes, Findings) or screen.as_json:
        return
    runs = outcomes.results.runs
    tables = [] if any(run.round for run in runs) else curves_of(runs)
    if tables and all(len(curves.columns) <= _MOST_COLUMNS for curves in tables):
        for curves in tables:
            _show_curves(screen, curves)
        runs = tuple(run for run in runs if run.metrics)
    if any(run.score for run in runs):
        _show_scores(screen, [run for run in runs if not run.skipped])
    if outcomes.comparisons:
        _show_comparisons(screen, outcomes.comparisons)


def _show_curves(screen: Screen, curves: Curves) -> None:
    columns = curves.columns.values()
    rows = [
        [size_label(size), *(figure(column[size]) if size in column else "-" for column in columns)]
        for size in curves.sizes
    ]
    if "bandwidth" in curves.quantity:
        rows.append(["peak", *(figure(max(column.values())) if column else "-" for column in columns)])
    screen.table(["size", *curves.columns], rows, curves.heading, right=range(len(columns) + 1))
    screen.line()


def _show_scores(screen: Screen, runs: Sequence[Run]) -> None:
    """A line for each run. Of many, only the worst are shown."""
    first = next(run.metrics or (run.score,) for run in runs if run.score)
    metrics = [metric for metric in first[:_MOST_COLUMNS] if metric]
    title = ""
    if len(runs) > _MOST_LINES:
        title = f"The worst {_MOST_LINES} of {len(runs):,} runs"
        reference = metrics[0].value or 1
        runs = sorted(
            runs, key=lambda run: run.score.share_of(reference) if run.score and not run.failed else -1
        )
    rounds = any(run.round for run in runs)
    rows = []
    for run in runs[:_MOST_LINES]:
        values = {metric.name: figure(metric.value) for metric in (*run.metrics, run.score) if metric}
        cells = [values.get(metric.name, "-") for metric in metrics]
        rows.append(
            [*[run.round or ""] * rounds, run.title, "failed" if run.failed else cells[0], *cells[1:]]
        )
    headers = [*["round"] * rounds, "pair" if rounds else "run"]
    figures = [f"{metric.name} ({metric.unit})" if metric.unit else metric.name for metric in metrics]
    screen.table([*headers, *figures], rows, title, right=range(len(headers), len(headers) + len(figures)))
    screen.line()


def _show_comparisons(screen: Screen, comparisons: Sequence[Comparison]) -> None:
    worst = sorted(comparisons, key=lambda item: item.change)[:_MOST_LINES]
    rows = [[item.run.title, item.now.name, item.before, item.now, f"{item.change:+.1f}%"] for item in worst]
    screen.table(
        ["run", "worst figure", "baseline", "now", "change"], rows, "Against the baseline", (2, 3, 4)
    )
    screen.line()
