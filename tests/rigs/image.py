"""A namespace host's files: a root of its own, with private layers over this machine's /usr and /etc."""

import os
import secrets
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
ROOT_HOME = "/home/root"
_EMPTY = "data dev etc home mnt opt proc root run/sshd run/lock srv sys tmp usr var/lib var/log var/tmp"


def write_common_etc(folder, addresses):
    """The layer that a cluster's hosts all have between their own /etc and this machine's."""
    accounts = [line.split(":") for line in Path("/etc/passwd").read_text().splitlines()]
    system = [fields for fields in accounts if 0 < int(fields[2]) < 1000 or fields[0] == "nobody"]
    accounts = [["root", "x", "0", "0", "root", ROOT_HOME, "/bin/bash"], *system]
    files = {
        "hosts": "127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in addresses.items()),
        "nsswitch.conf": "".join(f"{table}: files\n" for table in ("passwd", "group", "shadow", "hosts")),
        "passwd": "".join(":".join(fields) + "\n" for fields in accounts),
        "shadow": "".join(f"{fields[0]}:*:19000:0:99999:7:::\n" for fields in accounts),
    }
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "shadow").chmod(0o600)


def _visible_folders():
    """This Python and the checkout, so that hosts can run `sys.executable`."""
    folders = {Path(path) for path in (sys.base_prefix, sys.prefix, CHECKOUT)} | {Path("/usr")}
    return sorted(path for path in folders - {Path("/usr")} if not folders & set(path.parents))


def write_image(folder, common_etc):
    """Fill `folder` with what boot.sh needs."""
    root, layers = folder / "root", folder / "layers"
    layers.mkdir(parents=True)
    for name in _EMPTY.split():
        (root / name).mkdir(parents=True)
    for name in ("tmp", "var/tmp"):
        (root / name).chmod(0o1777)
    (root / "var/run").symlink_to("../run")

    def overlay(name, lower):
        return (
            "overlay",
            f"/{name}",
            "overlay",
            f"lowerdir={lower},upperdir={layers}/{name},workdir={layers}/{name}.work",
        )

    mounts = [
        overlay("usr", "/usr"),
        overlay("etc", f"{common_etc}:/etc"),
        ("proc", "/proc", "proc", "defaults"),
        ("sysfs", "/sys", "sysfs", "defaults"),
        ("/sys/fs/cgroup", "/sys/fs/cgroup", "none", "rbind"),
        ("dev", "/dev", "tmpfs", "mode=755"),
        ("devpts", "/dev/pts", "devpts", "newinstance,ptmxmode=666,mode=620,gid=5,X-mount.mkdir"),
        ("shm", "/dev/shm", "tmpfs", "X-mount.mkdir"),
    ]
    read_only = _visible_folders()
    for path in (*Path("/").glob("lib*"), Path("/bin"), Path("/sbin")):
        if path.is_symlink():
            (root / path.name).symlink_to(os.readlink(path))
        else:
            read_only.append(path)
    mounts += [(path, path, "none", "bind,ro,X-mount.mkdir") for path in read_only]
    lines = [(source, f"{root}{target}", kind, options) for source, target, kind, options in mounts]
    rows = (" ".join(str(field).replace(" ", r"\040") for field in line) for line in lines)
    (folder / "fstab").write_text("\n".join(rows) + "\n")


def personalise(host):
    """What a first boot does."""
    host.path("/etc/machine-id").write_text(secrets.token_hex(16) + "\n")
    host.authorized_keys.parent.mkdir(mode=0o700, parents=True)
    host.authorized_keys.write_text(host.cluster.public_key + "\n")
    host.authorized_keys.chmod(0o600)
