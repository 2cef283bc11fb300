"""Other tests lean on these properties, and would pass for the wrong reason without them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hostsync.demo.scratch import wait_for
from tests.rigs.image import CHECKOUT
from tests.rigs.needs import need, need_namespaces


def reaches(host, peer):
    return host.run(f"timeout 1 bash -c ': </dev/tcp/{peer.name}/22'", check=False).code == 0


def test_loopback_hosts_start_in_homes_of_their_own(loopback):
    for host in loopback:
        assert loopback.ssh(host.name, "echo $HOME").out == f"{host.home}\n"
    host.stop_sshd()
    assert "refused" in loopback.ssh(host.name, "true").err
    host.start_sshd()
    loopback.ssh(host.name, "sleep 99 >/dev/null 2>&1 &").expect(0)
    wait_for(lambda: [process.command for process in host.processes()] == ["sleep 99"], "sleep")


def test_namespace_hosts_share_only_what_is_mounted(cluster, tmp_path):
    one, two, _ = cluster
    shared = cluster.share("/data", hosts=[one, two])
    one.mount(tmp_path, "/srv/source", read_only=True)
    one.uninstall("rsync")
    cluster.ssh("node1", "hostname | tee /opt/x /tmp/x /etc/x ~/x /data/x").expect(0)
    assert [two.path(path).exists() for path in ("/opt/x", "/tmp/x", "/etc/x", "~/x")] == [False] * 4
    assert two.path("/data/x").read_text() == (shared / "x").read_text() == "node1\n"
    assert "Read-only" in one.run("touch /srv/source/x", check=False).err
    assert [host.run("command -v rsync", check=False).code == 0 for host in (one, two)] == [False, True]
    assert two.run(f"{sys.executable} -c 'import hostsync; print(1)'").out == "1\n"


def test_links_are_counted_cut_and_mended(cluster):
    one, two, three = cluster
    cluster.shape("100mbit")
    cluster.ssh("node1", "head -c 300000 /dev/zero").expect(0)
    assert 300_000 < one.tx_bytes < 400_000
    one.cut(two, reset=True)
    assert (reaches(one, two), reaches(one, three)) == (False, True)
    three.cut()
    assert not reaches(two, three)
    cluster.mend()
    cluster.shape(None)
    three.lose(1)
    wait_for(lambda: reaches(one, two) and reaches(two, three), "the links")


def test_a_host_can_be_frozen_stopped_and_reimaged(make_cluster):
    cluster = make_cluster(1)
    host = cluster[0]
    host.freeze()
    assert "timed out" in cluster.ssh("node1", "true", "-o", "ConnectTimeout=1").err
    host.thaw()
    host.stop_sshd()
    assert "refused" in cluster.ssh("node1", "true").err
    host.path("/opt/x").touch()
    host.reimage()
    assert not host.path("/opt/x").exists()
    assert "HAS CHANGED" in cluster.ssh("node1", "true").err


def test_users_disks_and_adapters_can_be_added(make_cluster):
    need("sudo")
    cluster = make_cluster(1)
    host = cluster[0]
    host.add_user("ada", sudo="nopasswd", password="secret")
    host.small_disk("/data", "64k")
    host.fake_sys_class({"infiniband/mlx5_0/node_type": "1: CA"})
    script = "sudo id -u; cat /sys/class/infiniband/*/node_type /sys/class/net/eth0/mtu"
    assert cluster.ssh("node1", script, "-l", "ada").out == "0\n1: CA\n1500\n"
    assert "No space" in host.run("head -c 99999 /dev/zero >/data/x", check=False).err


def mentioning(text):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            command = Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            continue
        if text.encode() in command:
            found.append(command)
    return found


@pytest.mark.parametrize("rig", ["loopback.LoopbackCluster", "namespaces.NamespaceCluster"])
def test_nothing_is_left_when_the_owner_is_killed(rig):
    need_namespaces() if "Namespace" in rig else need("sshd", "rsync")
    program = f"""from tests.rigs import loopback, namespaces
cluster = {rig}(1)
cluster.ssh("node1", f"setsid sh -c 'sleep 99; :' {{cluster.folder}} >/dev/null 2>&1 &").expect(0)
print(cluster.folder, flush=True)
input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], cwd=CHECKOUT, **pipes) as owner:
        folder = owner.stdout.readline().strip()
        assert any(b"sleep 99" in command for command in mentioning(folder))
        owner.kill()
    wait_for(lambda: not mentioning(folder) and not os.path.exists(folder), "the cluster to go")
