"""Set up, run jobs on, benchmark and clean GPU clusters. The Python API is `hostsync.api`."""
