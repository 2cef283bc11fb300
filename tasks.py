from hostsync.tasks import hostfile as hostfile
from hostsync.tasks import keys as keys
from hostsync.tasks import run as run
from hostsync.tasks import torsets as torsets
