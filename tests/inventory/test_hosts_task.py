import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

INVENTORY = """
    [gpu]
    b.invalid ansible_port=2222 ansible_password=hunter2 slots=8
    a[1:2].invalid ansible_user=u
    c.invalid ansible_host={{later}}
    """


@pytest.fixture
def hosts_task(write, tmp_path):
    write("cluster", INVENTORY)

    def run(*arguments, stdin=""):
        command = [Path(sys.executable).with_name("hostsync"), "hosts", *arguments]
        environment = {"PATH": os.defpath, "HOME": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, input=stdin, capture_output=True, text=True
        )

    return run


def test_json_has_the_chosen_hosts_in_order_and_no_password(hosts_task, tmp_path):
    done = hosts_task("--hosts", "cluster", "--limit", "a1*,b*", "--json")
    found = json.loads(done.stdout)
    assert list(found["hosts"].items()) == [
        ("b.invalid", {"address": None, "port": 2222, "user": None, "slots": 8, "has_password": True}),
        ("a1.invalid", {"address": None, "port": None, "user": "u", "slots": None}),
    ]
    assert found["groups"] == {
        "all": ["b.invalid", "a1.invalid"],
        "gpu": ["b.invalid", "a1.invalid"],
        "ungrouped": [],
    }
    assert os.listdir(tmp_path) == ["cluster"]


def test_the_table_folds_alike_hosts_and_names_a_problem(hosts_task):
    done = hosts_task("--hosts", "cluster")
    assert done.returncode == 0
    assert ["a[1-2].invalid", "u"] in map(str.split, done.stdout.splitlines())
    assert "c.invalid cannot be contacted: ansible_host is a Jinja template" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


def test_an_inventory_can_come_through_a_pipe(hosts_task):
    assert hosts_task("--hosts", "/dev/stdin", "--names", stdin='{"g": ["x", "y"]}').stdout == "x\ny\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--hosts", "./clustr"], "did you mean cluster?"), (["--hosts", "cluster", "--limit", ""], "empty")],
)
def test_bad_input_is_exit_1_with_the_cause(hosts_task, arguments, cause):
    done = hosts_task(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr
