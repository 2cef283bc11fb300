import os

import pytest

from tests.jobs.helpers import assert_clean, outputs, run

ALL_REDUCE = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
print(total.item())
dist.destroy_process_group()
"""


@pytest.mark.optional
def test_pytorch_finds_its_peers_from_the_variables_alone(make_cluster):
    venv = os.environ.get("HOSTSYNC_TEST_TORCH_VENV") or pytest.skip("HOSTSYNC_TEST_TORCH_VENV is not set")
    cluster = make_cluster(2)
    cluster.share(venv, venv, read_only=True)
    assert outputs(run(cluster, f"python -c '{ALL_REDUCE}'", slots=2, venv=venv)) == ["10"] * 4
    assert_clean(*cluster)
