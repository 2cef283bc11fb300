import os

import pytest

from tests.sync.copying import SDK, Site, first, names, snapshot, write


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "sdk", SDK)


def test_each_host_that_cannot_take_the_copy_is_refused_beforehand_and_the_rest_go_on(make_cluster, source):
    cluster = make_cluster(["well", "small", "inodes", "readonly", "bare", "dead"])
    write(source, {"big": bytes(2_000_000)})
    cluster["small"].small_disk("/data", "1m")
    cluster["inodes"].small_disk("/data", "9m", inodes=5)
    cluster.share("/data", hosts=["readonly"], read_only=True)
    cluster["bare"].uninstall("rsync")
    cluster["dead"].stop_sshd()

    outcomes = Site(cluster, source, "/data/sdk").sync(expect=["changed", *["failed"] * 4, "unreachable"])
    assert outcomes["small"].message == "not enough space for /data/sdk: 2.0 MB needed, 1.0 MB free"
    assert "not enough inodes" in outcomes["inodes"].message
    assert outcomes["readonly"].message == "cannot write in /data: Read-only file system"
    assert outcomes["bare"].message == "rsync is not installed"
    assert [names(host.path("/data")) for host in cluster.hosts[1:]] == [[]] * 5


def test_the_source_is_skipped_however_a_host_comes_to_see_it(make_cluster, source):
    cluster = make_cluster(["same", "readonly", "inside", "above", "apart"])
    cluster.share("/opt/sdk", source, hosts=["same"])
    cluster.share("/opt/sdk", source, hosts=["readonly"], read_only=True)
    cluster.share("/opt", source / "lib/deep", hosts=["inside"])
    cluster.share("/opt/sdk", source.parent, hosts=["above"])
    itself = {"ansible_connection": "local", "sync_dirs": [str(source)]}
    site = Site(cluster, source, "/opt/sdk", {**{name: {} for name in cluster.names}, "me": itself})
    before = snapshot(source.parent, folder_times=False), source.stat().st_mtime_ns

    outcomes = site.sync(expect=[*["skipped"] * 4, "changed", "skipped"])
    assert outcomes["same"].message == "/opt/sdk is the source: not copied"
    assert "is inside the source" in outcomes["inside"].message
    assert "holds the source" in outcomes["above"].message
    site.remove(force=True, expect=[*["ok"] * 4, "changed", "ok"])
    assert (snapshot(source.parent, folder_times=False), source.stat().st_mtime_ns) == before


def test_a_host_named_localhost_that_is_another_machine_gets_a_copy(make_cluster, source):
    cluster = make_cluster(1)
    cluster.write_ssh_config(first=f"Host localhost\n HostName {cluster[0].address}")
    site = Site(cluster, source, str(source), ["localhost"])
    site.sync(expect="changed")
    assert snapshot(site.copy()) == snapshot(source)


def test_shared_storage_is_written_once(cluster, source):
    shared = cluster.share("/data", hosts=["node2", "node3"])
    site = Site(cluster, source, "/data/sdk")
    outcomes = site.sync(expect="changed")
    assert [one.data["dirs"][0]["written_by"] for one in outcomes.values()] == ["node1", "node2", "node2"]
    assert outcomes.data["bytes_delivered"] == 2 * sum(map(len, SDK.values()))
    (shared / "sdk/bin/tool").unlink()
    assert site.sync(expect=["ok", "changed", "changed"]).data["bytes_delivered"] == len(SDK["bin/tool"])
    assert os.listdir(shared) == ["sdk"]
    assert snapshot(shared / "sdk") == snapshot(source)


def test_when_the_writer_of_shared_storage_is_lost_another_host_takes_over(make_cluster, source):
    shared = (cluster := make_cluster(2)).share("/data")
    cluster[0].install("rsync", "exit 255")
    site = Site(cluster, source, "/data/sdk")
    site.sync(expect=["unreachable", "changed"])
    assert snapshot(shared / "sdk") == snapshot(source)


def test_a_destination_that_was_there_keeps_its_mode_and_owner(make_cluster, source):
    site = Site(make_cluster(1), source, "/opt/sdk")
    site.cluster[0].run("mkdir -m 2770 /opt/sdk && chown 1234:99 /opt/sdk")
    source.chmod(0o700)
    site.sync(delete=True, expect="changed")
    assert site.cluster[0].run("stat -c '%a %u %g' /opt/sdk").out == "2770 1234 99\n"
    site.verify(expect="ok")


def test_delete_never_mirrors_what_is_protected_and_crosses_no_mount(make_cluster, source):
    host = (cluster := make_cluster(1))[0]
    host.small_disk("/data/disk")
    host.small_disk("/opt/sdk/mounted")
    host.run("echo 1 | tee /data/disk/x /opt/sdk/mounted/x /srv/x ~/x; ln -s /srv /data/link")
    for dest in ("~", "/srv", "/data/disk", "/data/link"):
        outcome = first(Site(cluster, source, dest).sync(delete=True, expect="failed"))
        assert "never mirrors" in outcome.message or "symbolic link" in outcome.message
        assert host.run(f"ls -A {dest}/ | grep -v -x -e .ssh").out == "x\n"
    Site(cluster, source, "/opt/sdk").sync(delete=True, expect="changed")
    assert host.path("/opt/sdk/mounted/x").exists()
