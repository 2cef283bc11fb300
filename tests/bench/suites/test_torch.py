import os

import pytest


@pytest.mark.optional
def test_the_torch_suite_all_reduces_across_hosts_on_gloo(make_cluster):
    venv = os.environ.get("HOSTSYNC_TEST_TORCH_VENV") or pytest.skip("HOSTSYNC_TEST_TORCH_VENV is not set")
    cluster = make_cluster(2)
    cluster.share(venv, venv, read_only=True)
    flags = ["--suite", "torch", "--venv", venv, "--max-size", "1M", "--iterations", "3"]
    (run,) = cluster.task("bench", *flags).expect(0).json["runs"]
    assert (run["ranks"], run["complete"], run["warnings"]) == (2, True, [])
    assert run["peak_busbw"] > 0


def test_a_python_without_torch_is_named(make_loopback):
    cluster = make_loopback(1)
    cluster[0].path("~/lacking").mkdir()
    cluster[0].path("~/lacking/torch.py").write_text("raise ImportError('not here')")
    ran = cluster.task("bench", "--suite", "torch", "--env", f"PYTHONPATH={cluster[0].home}/lacking").expect(
        2
    )
    assert "cannot import torch: not here" in ran.json["hosts"]["node1"]["message"]
