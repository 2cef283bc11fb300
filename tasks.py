from hostsync.tasks import check as check
from hostsync.tasks import demo as demo
from hostsync.tasks import fetch as fetch
from hostsync.tasks import hostfile as hostfile
from hostsync.tasks import hosts as hosts
from hostsync.tasks import keys as keys
from hostsync.tasks import run as run
from hostsync.tasks import torsets as torsets
