"""Snapshots of file trees, taken with nothing of hostsync's."""

import contextlib
import hashlib
import os
import stat
from typing import NamedTuple


class Entry(NamedTuple):
    """Only files have a time: a directory's changes whenever something is put in it."""

    mode: int
    content: str = ""
    time: int = 0


def entry_at(path):
    status = os.lstat(path)
    if stat.S_ISREG(status.st_mode):
        with open(path, "rb") as file:
            return Entry(status.st_mode, hashlib.sha1(file.read()).hexdigest(), status.st_mtime_ns)
    return Entry(status.st_mode, os.readlink(path) if stat.S_ISLNK(status.st_mode) else "")


def snapshot(root, prefix="", without=()):
    """Every entry below `root`, by `prefix` and its relative path."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [
            name for name in folders if prefix + os.path.relpath(f"{folder}/{name}", root) not in without
        ]
        for name in folders + files:
            path = os.path.join(folder, name)
            with contextlib.suppress(FileNotFoundError):
                found[prefix + os.path.relpath(path, root)] = entry_at(path)
    return found


def differing(wanted, found):
    return sorted(path for path, entry in wanted.items() if found.get(path) != entry)
