"""The options of `check`."""

from collections.abc import Mapping
from dataclasses import dataclass

from hostsync.options import option


@dataclass(frozen=True)
class CheckOptions:
    expect: Mapping[str, str] = option({}, "FACT=VALUE that every host must meet, such as gpus=8.")
    strict: bool = option(False, "Also fail hosts that differ from the majority or have busy GPUs.")
    paths: tuple[str, ...] = option((), "Measure free disk here too, besides the home and the sync_dirs.")
