"""The plot of copy time against host count."""

import matplotlib
from matplotlib.figure import Figure

OURS, THEIRS = "#0b62a4", "#b4500f"


def draw(hostsync, rsync, path):
    """Both map a host count to seconds. rsync's line goes on, dashed, at its last time per host."""
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    last, most = max(rsync), max(hostsync)
    axes.plot(list(rsync), list(rsync.values()), "s-", color=THEIRS, label="parallel rsync")
    if last < most:
        projected = [rsync[last], rsync[last] / last * most]
        axes.plot([last, most], projected, "--", color=THEIRS, label="parallel rsync, projected")
    axes.plot(list(hostsync), list(hostsync.values()), "o-", color=OURS, label="hostsync setup")
    for count, seconds in hostsync.items():
        place = {"xytext": (0, -15), "textcoords": "offset points", "ha": "center"}
        axes.annotate(f"{seconds:.1f}", (count, seconds), color=OURS, **place)
    axes.set(xlabel="hosts", ylabel="seconds", xticks=sorted(hostsync))
    axes.set_ylim(0, 1.5 * max(*rsync.values(), *hostsync.values()))
    axes.set_title("Copying 16 MiB over 8 Mbit/s links", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.legend(frameon=False, loc="upper right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hostsync"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
