"""A real venv of a set size, filled offline with packages from the environment that runs this."""

import random
import subprocess
import sys
import sysconfig
from pathlib import Path

BYTES, ENTRIES = 141e6, 7300


def weigh(path):
    entries = [path, *path.rglob("*")]
    return sum(entry.lstat().st_size for entry in entries if not entry.is_dir()), len(entries)


def choose(packages):
    """The closest of many seeded draws. `packages` maps each to its bytes and entries."""

    def distance(chosen):
        size = sum(packages[package][0] for package in chosen)
        entries = sum(packages[package][1] for package in chosen)
        return abs(size / BYTES - 1) + abs(entries / ENTRIES - 1)

    dice = random.Random(0)
    return min(
        ([package for package in packages if dice.random() < 0.5] for _ in range(20_000)), key=distance
    )


def make_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    installed = Path(sysconfig.get_path("purelib"))
    chosen = choose({path: weigh(path) for path in sorted(installed.iterdir()) if path.suffix != ".pth"})
    subprocess.run(["cp", "-a", *chosen, next(folder.glob("lib/*/site-packages"))], check=True)
    size, entries = weigh(folder)
    print(f"The venv has {size / 1e6:.0f} MB in {entries:,} entries")
    return folder
