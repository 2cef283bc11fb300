import os

import pytest


@pytest.fixture
def cluster(make_loopback):
    return make_loopback(3)


@pytest.fixture
def run(cluster, tmp_path):
    """Gives each host's home, and how many routes ssh was asked for."""
    calls = tmp_path / "calls"
    (tmp_path / "ssh").write_text(f'#!/bin/sh\necho "$*" >>{calls}\nexec /usr/bin/ssh "$@"\n')
    (tmp_path / "ssh").chmod(0o755)

    def run():
        calls.write_text("")
        ran = cluster.task("run", "--command", "pwd", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
        homes = [host["stdout"].strip() for host in ran.expect(0).json["hosts"].values()]
        asked = [line for line in calls.read_text().splitlines() if line.startswith("-G")]
        return homes, sum(" -v " not in line for line in asked)

    return run


def as_node3(cluster):
    return f"  HostName {cluster[2].address}\n  Port {cluster[2].port}\n"


def test_open_logins_are_found_without_a_route_and_teardown_leaves_no_shortcut(cluster, run):
    homes = [str(host.home) for host in cluster]
    assert (run(), run()) == ((homes, 3), (homes, 0))
    cluster.task("teardown").expect(0)
    assert list(cluster.sockets.iterdir()) == []
    assert run() == (homes, 3)


def test_an_edit_that_changes_no_route_keeps_the_logins(cluster, run):
    run()
    masters = sorted(cluster.masters())
    cluster.write_ssh_config(first="# a remark\n")
    assert (run()[1], run()[1]) == (3, 0)
    assert sorted(cluster.masters()) == masters


def test_a_file_that_is_newly_included_for_one_host_redirects_it(cluster, run, tmp_path):
    cluster.write_ssh_config(first=f"Host node2\n  Include {tmp_path}/*.conf\n")
    (tmp_path / "a.conf").write_text("Compression no\n")
    run()
    (tmp_path / "b.conf").write_text(as_node3(cluster))
    assert run()[0][1] == str(cluster[2].home)
    (tmp_path / "b.conf").write_text("")
    assert run()[0][1] == str(cluster[1].home)


def test_a_route_that_depends_on_a_command_is_asked_for_every_time(cluster, run, tmp_path):
    cluster.write_ssh_config(first=f'Match host node1 exec "test -e {tmp_path}/moved"\n{as_node3(cluster)}')
    assert run()[0][0] == str(cluster[0].home)
    (tmp_path / "moved").touch()
    assert run()[0][0] == str(cluster[2].home)
