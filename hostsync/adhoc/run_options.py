"""The options of `run`."""

from collections.abc import Mapping
from dataclasses import dataclass

from hostsync.options import option


@dataclass(frozen=True)
class RunOptions:
    command: str = option("", "The command line, run by bash (or sh) on every host.")
    env: Mapping[str, str] = option({}, "NAME=VALUE for the command's environment.")
    chdir: str | None = option(None, "Run in this folder on the host, not in the home.")
    stream: bool = option(False, "Print lines as they come, each labelled with its host.")
    diff: bool = option(False, "Show how the odd hosts' output differs from the majority's.")
