"""The demo's unprivileged cluster, with what tests need besides."""

import contextlib
from pathlib import Path

from hostsync.demo import loopback
from hostsync.demo.scratch import wait_for
from hostsync.demo.supervisor import descendants, kill
from tests.rigs.driver import Driver, is_sshd, read_process, run


class LoopbackHost(loopback.LoopbackHost):
    def path(self, path):
        """A path as the host names it (`~/x` or `x`), for the test to open."""
        return (
            self.home / str(path).removeprefix("~").lstrip("/") if str(path)[0] == "~" else self.home / path
        )

    def run(self, script, *, check=True, **options):
        ran = run(["sh", "-c", script], env=self.env, cwd=self.home, **options)
        return ran.expect(0) if check else ran

    def processes(self):
        """What logins have started and is still running."""
        found = []
        for pid in descendants(self.cluster.supervisor.pid):
            folder = Path(f"/proc/{pid}")
            with contextlib.suppress(OSError):
                if f"HOME={self.home}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                    found.append(read_process(folder))
        return list(filter(None, found))

    def stop_sshd(self):
        """Drop every connection, and refuse new ones."""
        listener = int(self.pid_file.read_text())
        kill([listener, *(pid for pid in descendants(listener) if is_sshd(Path(f"/proc/{pid}")))])
        wait_for(lambda: "sshd has ended" in self.log.read_text(), "sshd to end")
        self.pid_file.unlink()

    def start_sshd(self, **options):
        """Start sshd, or restart it with further sshd_config options."""
        if self.pid_file.exists():
            self.stop_sshd()
        self.sshd_options |= options
        self.launch_sshd()
        self.await_sshd()


class LoopbackCluster(Driver, loopback.LoopbackCluster):
    host_class = LoopbackHost
