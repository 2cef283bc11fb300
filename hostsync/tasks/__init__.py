"""The Invoke tasks. A tasks.py of your own can import any of them, or all with `*`."""

from hostsync.tasks.keys import keys as keys
from hostsync.tasks.run import run as run
from hostsync.tasks.topology import hostfile as hostfile
from hostsync.tasks.topology import torsets as torsets
