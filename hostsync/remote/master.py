"""Shared logins: one ssh ControlMaster per host and per bastion."""

import contextlib
import copy
import hashlib
import shlex
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from hostsync.errors import HostError, Unreachable
from hostsync.remote.askpass import Askpass
from hostsync.remote.credentials import Credentials
from hostsync.remote.login import log_in
from hostsync.remote.process import run_process
from hostsync.remote.refusals import Refused, TooManyKeys
from hostsync.remote.route import Destination, Route, resolve
from hostsync.remote.settings import Settings
from hostsync.remote.sockets import exclusively, is_listening, socket_folder
from hostsync.remote.throttle import Throttle

PERSIST_SECONDS = 300
_MOST_JUMPS = 8
# The first value given wins, so these come before the user's own flags.
_ALWAYS: tuple[str, ...] = (
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "ForwardAgent=no",
    "LogLevel=INFO",
)
# Many ssh processes rewriting known_hosts at once lose each other's lines.
_ALWAYS += ("UpdateHostKeys=no",)


class Masters:
    """All the logins of one run."""

    def __init__(self, scope: str, settings: Settings, credentials: Credentials) -> None:
        self.scope = scope
        self.settings = settings
        self.credentials = credentials
        self.throttles: dict[str, Throttle] = {}
        self._masters: dict[tuple[Destination, str], Master] = {}
        self._known_hosts = threading.Lock()

    def get(
        self, name: str, destination: Destination, password: str | None = None, jumps: int = 0
    ) -> "Master":
        key = (destination, name if jumps == 0 else "")
        return self._masters.setdefault(key, Master(self, name, destination, password, jumps))

    def bastions(self) -> list["Master"]:
        return [master for master in self._masters.values() if master.jumps]

    def forget_host_key(self, name: str, route: Route) -> None:
        """Drop the recorded key of a host that --trust-new-key names."""
        if not self.settings.trust_new_key or self.settings.dry_run:
            return
        from hostsync.inventory.ranges import expand

        if name in expand(self.settings.trust_new_key):
            with self._known_hosts:
                for path in filter(Path.is_file, map(Path, route.known_hosts_files)):
                    run_process(["ssh-keygen", "-R", route.known_as, "-f", str(path)], timeout=30)


class Master:
    """`jumps` is 0 for a host, 1 for its bastion, and so on."""

    def __init__(
        self, masters: Masters, name: str, destination: Destination, password: str | None, jumps: int
    ):
        self._masters = masters
        self._name = name
        self._destination = destination
        self._password = password
        self.jumps = jumps
        self._route: Route | None = None
        self._socket: Path | None = None
        self._failure: tuple[float, Unreachable] | None = None
        self._key_renewed = False
        self._resolving = threading.Lock()

    def route(self, cancel: threading.Event) -> Route:
        with self._resolving:
            if self._route is None:
                self._route = resolve(self._destination, self._masters.settings, (cancel,))
            return self._route

    def socket(self, cancel: threading.Event) -> Path:
        """Named for the whole route: ssh's own %C would confuse one address behind two bastions."""
        if self._socket is None:
            bastion = self._bastion(cancel)
            identity = (
                self._masters.scope,
                self._name,
                self.route(cancel),
                bastion and bastion.socket(cancel),
            )
            self._socket = socket_folder() / hashlib.sha256(ascii(identity).encode()).hexdigest()[:20]
        return self._socket

    def client(self, cancel: threading.Event) -> list[str]:
        """ssh through the master. It fails, rather than log in afresh, if the master is gone."""
        return ["ssh", "-F", "/dev/null", "-S", str(self.socket(cancel)), "-o", "ProxyCommand=false", "-T"]

    def open(self, cancel: threading.Event) -> None:
        socket, asked = self.socket(cancel), time.monotonic()
        if is_listening(socket):
            return
        with exclusively(socket, cancel):
            if is_listening(socket):
                return
            # Those who queued behind a failed login share its failure.
            if self._failure and (self._failure[0] > asked or isinstance(self._failure[1], Refused)):
                raise copy.copy(self._failure[1])
            socket.unlink(missing_ok=True)
            shared = ["-N", "-f", "-S", str(socket), "-o", "ControlMaster=yes"]
            try:
                self._log_in([*shared, "-o", f"ControlPersist={PERSIST_SECONDS}"], [], cancel)
            except Unreachable as error:
                self._failure = (time.monotonic(), copy.copy(error))
                raise

    def fresh_login(self, options: Sequence[str], cancel: threading.Event) -> None:
        flags = [word for option in options for word in ("-o", option)]
        self._log_in(["-S", "none", *flags], ["exit 0"], cancel)

    def control(self, request: str) -> None:
        """`exit` ends the master; `stop` lets its present commands finish first."""
        with contextlib.suppress(HostError):
            never = threading.Event()
            if is_listening(self.socket(never)):
                run_process([*self.client(never), "-O", request, "host"], timeout=5)

    def _bastion(self, cancel: threading.Event) -> "Master | None":
        destination = self.route(cancel).bastion(self._masters.settings)
        if destination is None:
            return None
        bastion = self._masters.get(destination.name, destination, jumps=self.jumps + 1)
        if bastion is self or self.jumps >= _MOST_JUMPS:
            raise Refused("its jump hosts form a loop", "exclude the bastion from its own ProxyJump")
        return bastion

    def _log_in(self, flags: list[str], command: list[str], cancel: threading.Event) -> None:
        route, credentials = self.route(cancel), self._masters.credentials
        options = [*_ALWAYS, *self._through_bastion(cancel)]
        if not self._key_renewed:
            self._key_renewed = True
            self._masters.forget_host_key(self._name, route)
        if route.get("stricthostkeychecking") != "true":
            options.append("StrictHostKeyChecking=accept-new")
        if route.get("serveraliveinterval") == "0":
            options += ["ServerAliveInterval=15", "ServerAliveCountMax=4"]
        prompts = self._password is not None or credentials.can_ask
        if self._password is not None or not prompts:
            options.append(f"BatchMode={'no' if prompts else 'yes'}")

        def attempt() -> None:
            argv = ["ssh", "-T", *flags, *(word for option in options for word in ("-o", option))]
            argv += [*self._destination.flags, "--", self._destination.name, *command]
            askpass = (
                Askpass(self._name, self._password, credentials, cancel, self.jumps > 0) if prompts else None
            )
            log_in(argv, self._name, askpass, self._masters.settings.connect_timeout, cancel)

        opaque_proxy = "" if self._bastion(cancel) else route.get("proxycommand")
        throttle = self._masters.throttles.setdefault(
            opaque_proxy or f"{route.hostname} {route.port}", Throttle()
        )
        try:
            throttle.run(attempt, cancel)
        except TooManyKeys:
            if self._password is None:
                raise
            options.append("PubkeyAuthentication=no")
            throttle.run(attempt, cancel)

    def _through_bastion(self, cancel: threading.Event) -> list[str]:
        bastion = self._bastion(cancel)
        if bastion is None:
            return []
        try:
            bastion.open(cancel)
        except Unreachable as error:
            message = f"bastion {bastion._name}: {error.message}"
            raise type(error)(message, error.remedy, transient=error.transient) from error
        return ["ProxyCommand=" + shlex.join([*bastion.client(cancel), "-W", "[%h]:%p", "bastion"])]
