"""A simulated InfiniBand fabric that the real ibnetdiscover can walk."""

import glob
import secrets
import shlex
import subprocess

from hostsync.demo.scratch import wait_for
from tests.rigs.needs import lacking, need


class Simulator:
    """ibsim, loaded with a MadeUpFabric. It listens on a Unix socket of this network namespace."""

    def __init__(self, fabric, folder):
        self.fabric = fabric
        self.folder = folder
        self.socket = f"hostsync-{secrets.token_hex(6)}"
        self.log = folder / "ibsim.log"
        self.ibnetdiscover = need("ibnetdiscover", "ibsim", "setpriv")
        self.preload = next(iter(glob.glob("/usr/lib*/**/umad2sim/libumad2sim.so")), None)
        if not self.preload:
            lacking("libumad2sim is not installed")

    def __enter__(self):
        (self.folder / "fabric.net").write_text(self.fabric.ibnetdiscover())
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", "stdbuf", "-o0", "ibsim", "-s", "fabric.net"],
                cwd=self.folder,
                env={"IBSIM_SOCKNAME": self.socket, "PATH": "/usr/bin:/usr/sbin:/bin"},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
            )
        wait_for(self._prompts, "ibsim to start")
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.communicate()

    def install_on(self, host):
        """The simulator shows a client one adapter, chosen by SIM_HOST, so that takes the place of -C."""
        host.install(
            "ibnetdiscover",
            f'echo "{host.name} $2" >>{shlex.quote(str(self.folder / "runs"))}\n'
            f"cd {shlex.quote(str(self.folder))}\n"
            f'SIM_HOST="{host.name} $2" IBSIM_SOCKNAME={self.socket} LD_PRELOAD={self.preload} '
            f"exec {self.ibnetdiscover}\n",
        )

    def discover(self, adapter, *flags):
        env = {"SIM_HOST": adapter, "IBSIM_SOCKNAME": self.socket, "LD_PRELOAD": self.preload}
        return subprocess.check_output([self.ibnetdiscover, *flags], cwd=self.folder, env=env, text=True)

    @property
    def runs(self):
        return (self.folder / "runs").read_text().splitlines()

    def pull(self, host, rail):
        self._console(f"Unlink {self._port(host, rail)}")
        self.fabric.pull(host, rail)

    def move(self, host, rail, to_torset):
        """To the last port of the other torset's leaf, which the made-up fabric leaves free."""
        self.pull(host, rail)
        self.fabric.move(host, rail, to_torset)
        leaf = self.fabric.cables[host][rail].leaf
        lines = (self.folder / "fabric.net").read_text().splitlines()
        _, ports, switch, *_ = next(x for x in lines if x.startswith("Switch") and f'"{leaf}"' in x).split()
        self._console(f"Link {self._port(host, rail)} {switch}[{ports}]")

    def _port(self, host, rail):
        return f'"H-{self.fabric.cables[host][rail].guid - 1:016x}"[1]'

    def _prompts(self):
        return self.log.read_text().count("sim>")

    def _console(self, command):
        before = self._prompts()
        self.process.stdin.write(command + "\n")
        self.process.stdin.flush()
        wait_for(lambda: self._prompts() > before, f"ibsim to obey {command}")
