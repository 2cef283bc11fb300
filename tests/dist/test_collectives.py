import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hostsync import dist
from hostsync.demo.scratch import wait_for
from hostsync.dist.client import meet
from hostsync.dist.hub import Hub
from hostsync.dist.wire import HubAddress
from tests.jobs.helpers import assert_clean, outputs, run

PROGRAM = """
from hostsync import dist
for root in range(dist.size()):
    assert dist.broadcast(bytes([dist.rank()]) * 300000, root) == bytes([root]) * 300000
    dist.barrier(60)
print(dist.broadcast(b"id" if dist.rank() == 0 else None))
"""


@pytest.fixture(scope="module")
def port():
    with socket.create_server(("127.0.0.1", 0)) as trial:
        free = trial.getsockname()[1]
    Hub(HubAddress("127.0.0.1", free, "token")).start()
    return free


@pytest.fixture
def together(port, monkeypatch):
    """Runs each (rank, call, payload, timeout, domain) in a thread, and gives its result or error."""
    monkeypatch.setenv("HOSTSYNC_HUB", f"127.0.0.1:{port}")
    monkeypatch.setenv("HOSTSYNC_TOKEN", "token")

    def attend(size, rank, call="barrier", payload=b"", timeout=60, domain=""):
        try:
            return meet(dist.Info("torchrun", rank, size, 0, 1, 0), call, payload, timeout, domain)
        except dist.DistError as error:
            return error

    def run_all(size, *calls):
        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(lambda call: attend(size, *call), calls))

    return run_all


def test_a_timeout_names_the_missing_ranks_and_the_next_call_works(together):
    errors = together(6, (1, "barrier", b"", 1), (2, "barrier", b"", 1))
    assert [error.missing for error in errors] == [(0, 3, 4, 5)] * 2
    assert str(errors[0]) == "barrier timed out; missing ranks: 0, 3-5"
    assert together(6, *((rank,) for rank in range(6))) == [b""] * 6


def test_domains_do_not_mix(together):
    calls = [
        (rank, "broadcast", b"" if rank else name.encode(), 60, name) for rank in (1, 0) for name in "ab"
    ]
    assert together(2, *calls) == [b"a", b"b", b"a", b"b"]


def test_ranks_that_disagree_about_the_call_all_hear_of_it(together):
    errors = together(3, (0, "barrier"), (1, "broadcast from rank 1", b"x"))
    assert all("called barrier" in str(error) and "called broadcast" in str(error) for error in errors)


def test_a_rank_of_another_job_is_turned_away(together, monkeypatch):
    monkeypatch.setenv("HOSTSYNC_TOKEN", "another")
    assert "belongs to another job" in str(together(2, (1,))[0])


def test_a_stray_connection_does_no_harm(together, port):
    with socket.create_connection(("127.0.0.1", port)) as stray:
        stray.sendall(b"GET / HTTP/1.0\r\n\r\n" * 5)
        assert together(2, (0,), (1,)) == [b"", b""]


def test_alone_a_rank_needs_no_job_but_several_do(monkeypatch):
    assert (dist.broadcast(bytearray(b"id")), dist.barrier()) == (b"id", None)
    with pytest.raises(TypeError, match="not str"):
        dist.broadcast("id")
    with pytest.raises(ValueError, match="root must be a rank from 0 to 0"):
        dist.broadcast(b"id", root=1)
    monkeypatch.setattr(os, "environ", {"RANK": "0", "WORLD_SIZE": "2"})
    with pytest.raises(dist.DistError, match="hostsync launch"):
        dist.barrier()


def test_ranks_meet_across_hosts_with_the_controller_gone(cluster):
    command = f"until [ -e ~/go-on ]; do sleep 0.05; done; python3 -c '{PROGRAM}' >~/got"
    run(cluster, command, detach=True)
    cluster.controller.cut()
    cluster.each(lambda host: host.path("~/go-on").touch())
    wait_for(lambda: not any(host.processes() for host in cluster), "the job to end")
    assert [host.path("~/got").read_text() for host in cluster] == ["b'id'\n"] * 3


def test_rank_0_holds_the_hub_where_only_the_ranks_have_a_python(make_cluster):
    cluster = make_cluster(2)
    cluster.each(lambda host: host.install("python3", "exit 127"))
    cluster.each(lambda host: host.install("python", "exit 127"))
    assert outputs(run(cluster, f"{sys.executable} -Sc '{PROGRAM}'")) == ["b'id'"] * 2
    assert_clean(*cluster)
