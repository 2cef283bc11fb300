from hostsync.tasks import keys as keys
from hostsync.tasks import run as run
