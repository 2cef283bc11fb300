"""A cluster of hosts in anonymous namespaces, as root. The controller has a network of its own too.

Every namespace is held by a process that reads one pipe, so all go when this process does.
"""

import contextlib
import functools
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hostsync.demo.scratch import Scratch, find_program, wait_for
from hostsync.demo.supervisor import kill
from tests.rigs import image, network
from tests.rigs.driver import Driver, run
from tests.rigs.kernel import in_network_of
from tests.rigs.namespace_host import NamespaceHost


@functools.cache
def why_unavailable():
    if os.geteuid() != 0:
        return "namespace hosts need root"
    for program in ("unshare", "nsenter", "ip", "tc", "nft", "sshd", "rsync"):
        if not find_program(program):
            return f"namespace hosts need {program}"
    trial = run(["unshare", "--mount", "--net", "--pid", "--fork", "true"])
    return f"namespaces cannot be made here: {trial.err.strip()}" if trial.code else None


class NamespaceCluster(Driver, Scratch):
    """A context manager. `hosts` is a count or the names; `sshd` adds to every sshd_config."""

    user = "root"

    def __init__(self, hosts=3, *, sshd=None):
        if reason := why_unavailable():
            raise RuntimeError(reason)
        super().__init__()
        self.hosts, self._holders, self.controller = [], [], None
        self._lifeline, self._lifeline_end = os.pipe()
        try:
            names = [f"node{number + 1}" for number in range(hosts)] if isinstance(hosts, int) else hosts
            self._start(names, sshd or {})
        except BaseException:
            self.close()
            raise

    def _start(self, names, sshd):
        # The switch's holder also clears up after an owner that was killed.
        janitor = 'echo $$; exec >&- 2>&-; cat >/dev/null; [ ! -d "$0" ] || { sleep 1; rm -rf "$0"; }'
        _, self.switch_pid = self.hold("unshare", "--net", "sh", "-c", janitor, self.folder)
        network.build_switch(self.switch_pid)
        controller = network.Linked(self.switch_pid, 0)
        _, controller.pid = self.hold("unshare", "--net", "sh", "-c", "echo $$; exec cat >/dev/null 2>&1")
        self.controller = controller
        controller.plug_in()
        self.prefix = ("nsenter", f"--net=/proc/{controller.pid}/ns/net")
        self.hosts = [NamespaceHost(self, name, number, sshd) for number, name in enumerate(names, 1)]
        image.write_common_etc(self.folder / "etc", {host.name: host.address for host in self})
        self.each(NamespaceHost.boot)
        for host in self:
            self.routes[host.name] = {"HostName": host.address}
            self.trust(host.address, host.host_key)
        self.write_ssh_config()
        self.write_inventory()

    def hold(self, *argv):
        """Start a process that prints a pid when it is ready, and lives as long as the cluster."""
        holder = subprocess.Popen(
            list(map(str, argv)),
            stdin=self._lifeline,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/",
            text=True,
            start_new_session=True,
        )
        self._holders.append(holder)
        with holder.stdout:
            said = holder.stdout.readline()
            assert said.strip().isdigit(), said
        return holder, int(said)

    def __iter__(self):
        return iter(self.hosts)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def each(self, action):
        """Do something to every host, several at a time."""
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(action, self.hosts))

    def network(self):
        return in_network_of(self.controller.pid)

    def share(self, path, source=None, *, hosts=None, read_only=False):
        """Mount one directory at `path` on several hosts, as NFS would, and return the controller's path.

        Without a `source` it starts with what the first host has there, so a shared home keeps its keys.
        """
        hosts = self.hosts if hosts is None else [self[h] if isinstance(h, str) else h for h in hosts]
        if source is None:
            source = Path(tempfile.mkdtemp(prefix="shared-", dir=self.folder))
            source.chmod(0o755)
            if hosts[0].path(path).exists():
                run(["cp", "-a", f"{hosts[0].path(path)}/.", source]).expect(0)
        for host in hosts:
            host.mount(source, path, read_only=read_only)
        return source

    def shape(self, rate, **options):
        """Limit every link, the controller's too."""
        self.controller.shape(rate, **options)
        self.each(lambda host: host.shape(rate, **options))

    def mend(self):
        self.controller.mend()
        self.each(NamespaceHost.mend)

    def controller_processes(self):
        """The pids of what was started through this cluster on the controller: ssh masters, say."""
        ours, found = os.readlink(f"/proc/{self.controller.pid}/ns/net"), []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/net") == ours:
                    found.append(pid)
        return [pid for pid in found if pid not in (os.getpid(), self.controller.pid)]

    def close(self):
        def controller_idle():
            kill(left := self.controller_processes())
            return not left

        if self._lifeline is None:
            return
        try:
            if self.controller:
                wait_for(controller_idle, "the controller's processes to end")
            self.each(NamespaceHost.power_off)
            shutil.rmtree(self.folder, ignore_errors=True)
        finally:
            os.close(self._lifeline_end)
            os.close(self._lifeline)
            self._lifeline = None
            for holder in self._holders:
                holder.wait()
