"""Fresh logins with chosen keys and no others.

ssh's IdentityFile options add up and cannot be taken back, so such a login gets an ssh_config of
its own: the host's whole route, but for the keys.
"""

import dataclasses
import functools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hostsync.keys.keyring import Identity
from hostsync.remote.connection import Connection
from hostsync.remote.fleet import Fleet
from hostsync.remote.process import run_process
from hostsync.remote.refusals import Refused
from hostsync.remote.route import Route

KEY_ONLY = ("PreferredAuthentications=publickey", "PubkeyAuthentication=yes")
_NOT_COPIED = {"host", "identityfile", "identitiesonly", "userknownhostsfile"}
_NOT_COPIED |= {"localforward", "remoteforward", "dynamicforward", "remotecommand", "setenv", "controlpath"}
_ONE_PATH = {"certificatefile", "identityagent", "pkcs11provider", "revokedhostkeys"}


@functools.cache
def _defaults() -> frozenset[str]:
    """Spelling out a default can change it: ssh sorts HostKeyAlgorithms only while it is unset."""
    return frozenset(run_process(["ssh", "-G", "-F", "/dev/null", "host"], timeout=15).out.splitlines())


def _quoted(path: object) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _config(route: Route, key_files: Sequence[Path]) -> str:
    lines = [
        f"{name} {_quoted(value) if name in _ONE_PATH else value}"
        for name, values in route.options.items()
        for value in values
        if name not in _NOT_COPIED and f"{name} {value}" not in _defaults()
    ]
    lines += [f"IdentityFile {_quoted(path).replace('%', '%%')}" for path in key_files] or [
        "IdentityFile none"
    ]
    known_hosts = " ".join(map(_quoted, route.known_hosts_files)) or "none"
    return "\n".join([*lines, "IdentitiesOnly yes", f"UserKnownHostsFile {known_hosts}", ""])


def logs_in(fleet: Fleet, connection: Connection, identities: Sequence[Identity], *options: str) -> bool:
    """False if the host refuses. Any other failure to log in is raised."""
    with tempfile.TemporaryDirectory(prefix="hostsync-keys-") as folder:
        files = [identity.path or Path(folder, f"{number}.pub") for number, identity in enumerate(identities)]
        for identity, file in zip(identities, files, strict=True):
            if identity.path is None:
                file.write_text(identity.key.line + "\n", encoding="utf-8")
                file.chmod(0o600)
        config = Path(folder, "config")
        config.write_bytes(os.fsencode(_config(connection.route, files)))
        # The last -F wins. An identity that does not exist keeps --identity from being added.
        host = dataclasses.replace(connection.target, identity=f"{folder}/none", ssh_args=("-F", str(config)))
        try:
            fleet.connection(host).fresh_login(*options)
        except Refused:
            return False
    return True
