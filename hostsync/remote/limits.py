"""Staying within the controller's limit on open files."""

import resource

# Three pipes for a command, and as many again for a moment while it is being started.
_FILES_PER_FORK = 8
_FILES_RESERVED = 64

# A bastion's ssh holds three for each host behind it, and its sshd one, of the usual 1,024.
_FILES_PER_HOST_BEHIND = 4
_MOST_HOSTS_BEHIND = 800
BASTION_FILES = 4096


def affordable_forks(wanted: int) -> int:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return wanted
    return max(1, min(wanted, (limit - _FILES_RESERVED) // _FILES_PER_FORK))


def bastion_logins(hosts: int) -> int:
    """How many logins to a bastion it takes to carry so many hosts."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    roomy = hard == resource.RLIM_INFINITY or hard >= BASTION_FILES
    each = (
        _MOST_HOSTS_BEHIND
        if roomy
        else min(_MOST_HOSTS_BEHIND, (soft - _FILES_RESERVED) // _FILES_PER_HOST_BEHIND)
    )
    return max(1, -(-hosts // max(1, each)))
