"""Staying within the controller's limit on open files."""

import resource

# Three pipes for a command, and as many again for a moment while it is being started.
_FILES_PER_FORK = 8
_FILES_RESERVED = 64


def affordable_forks(wanted: int) -> int:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return wanted
    return max(1, min(wanted, (limit - _FILES_RESERVED) // _FILES_PER_FORK))
