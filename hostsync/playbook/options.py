"""The flags of `play`."""

from dataclasses import dataclass

from hostsync.options import option


@dataclass(frozen=True)
class PlayOptions:
    playbook: str | None = option(None, "The playbook file to run.")
    extra_vars: tuple[str, ...] = option(
        (), "Variables that override all others: NAME=VALUE, a JSON or YAML mapping, or @FILE.", commas=False
    )
    tags: tuple[str, ...] = option((), "Run only the steps that have one of these tags.")
    skip_tags: tuple[str, ...] = option((), "Leave out the steps that have one of these tags.")
    syntax_check: bool = option(False, "Validate the playbook and list its steps; contact no host.")
