"""The flags that all tasks share."""

import os
from dataclasses import dataclass

from hostsync.options import option


@dataclass(frozen=True)
class Settings:
    """How hosts are reached, and how patiently."""

    user: str | None = option(None, "Log in as this user where the inventory names none.")
    identity: str | None = option(None, "Private key to log in with where the inventory names none.")
    ssh_config: str | None = option(None, "Use this ssh_config file in place of ~/.ssh/config.")
    sudo: bool = option(False, "Run commands, copies and removals as root, through sudo.", dangerous=True)
    trust_new_key: str | None = option(
        None, "Forget the recorded host keys of these reimaged hosts (names or ranges).", dangerous=True
    )
    forks: int = option(64, "Logins and short commands to run at once.", minimum=1)
    retries: int = option(3, "Further attempts after a transient fault.", minimum=0)
    timeout: float | None = option(None, "Seconds for one host's command, or a whole job.", minimum=0.001)
    connect_timeout: float = option(15, "Seconds to wait for a login.", minimum=0.001)
    probe_timeout: float = option(30, "Seconds to wait for a host to answer a probe.", minimum=0.001)
    stall_timeout: float = option(120, "Seconds that a transfer may stand still.", minimum=0.001)
    dry_run: bool = option(False, "Connect and read, show the plan, and change nothing.")

    @property
    def ssh_config_path(self) -> str | None:
        path = self.ssh_config or os.environ.get("HOSTSYNC_SSH_CONFIG")
        return os.path.abspath(os.path.expanduser(path)) if path else None
