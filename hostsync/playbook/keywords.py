"""Ansible's keywords that hold one value, and where each may stand."""

from dataclasses import dataclass

from hostsync.options import option, specs


@dataclass(frozen=True)
class Keywords:
    become: bool | None = option(None, "Run as root, through sudo.")
    run_once: bool = option(False, "Run on the first host of the batch, and give all hosts its result.")
    ignore_errors: bool = option(False, "Go on after a failure.")
    ignore_unreachable: bool = option(False, "Go on when the host cannot be reached.")
    any_errors_fatal: bool = option(False, "One host's failure stops all hosts.")
    timeout: float = option(0, "Seconds for one attempt; 0 for no limit.", minimum=0)
    no_log: bool = option(False, "Keep the step's messages out of the output.")
    check_mode: bool | None = option(None, "True: never make changes. False: run even in a dry run.")
    delegate_to: str | None = option(None, "Run on this host, with each play host's variables.")
    retries: int | None = option(None, "Further attempts until `until` holds.", minimum=0)
    delay: float = option(5, "Seconds between attempts.", minimum=0)


SPECS = specs(Keywords)

_INHERITED = {*SPECS, "name", "vars", "tags", "environment", "become_user", "become_method"}
_INHERITED -= {"retries", "delay"}

ON_PLAY = _INHERITED - {"delegate_to"} | {
    *("hosts", "pre_tasks", "tasks", "post_tasks", "handlers", "vars_files"),
    *("serial", "max_fail_percentage", "gather_facts", "connection", "strategy"),
}
ON_BLOCK = _INHERITED | {"when", "block", "rescue", "always"}
ON_IMPORT = {"name", "vars", "tags", "when"}
ON_STEP = _INHERITED | {
    *("when", "args", "register", "loop", "with_items", "loop_control", "notify", "creates", "removes"),
    *("changed_when", "failed_when", "until", "retries", "delay"),
}
