import inspect
import re
import shlex
import sys
from pathlib import Path

import pytest
from invoke import Collection

from hostsync import api, tasks

MANUAL = (Path(__file__).parents[1] / "docs/api.md").read_text()
*PROGRAMS, TASKS_FILE = re.findall(r"```python\n(.*?)```", MANUAL, re.S)
OPERATIONS = {
    name: getattr(api, name) for name in api.__all__ if isinstance(getattr(api, name), api.Operation)
}


@pytest.fixture(scope="module")
def hosts(make_module_loopback):
    cluster = make_module_loopback(2)
    (cluster.project / "hosts.yaml").write_text(cluster.inventory.read_text())
    return cluster


def invoke(cluster, *arguments):
    return cluster.run(sys.executable, "-m", "invoke", *arguments)


def test_every_task_that_works_on_hosts_is_an_operation_with_the_same_options():
    collected = Collection.from_module(tasks).tasks
    assert {name: operation.options for name, operation in OPERATIONS.items()} == {
        name: task.options_class for name, task in collected.items() if name not in ("hosts", "demo")
    }


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_leads_to_a_function_of_its_options(name):
    _, options, _ = inspect.signature(OPERATIONS[name].function).parameters.values()
    accepted = getattr(options.annotation, "__name__", options.annotation)
    assert accepted in [kind.__name__ for kind in OPERATIONS[name].options.__mro__]


EXPECTED = ["node2 ok Linux\n", "refused: fetch needs --src", "2 homes; 0 failures"]


@pytest.mark.parametrize(("program", "expected"), list(zip(PROGRAMS, EXPECTED, strict=True)), ids=EXPECTED)
def test_the_manuals_programs_run(hosts, program, expected):
    ran = hosts.run(sys.executable, "-c", program).expect(0)
    assert expected in ran.out
    assert ran.err == ""


def test_the_manuals_tasks_run_as_it_shows(hosts):
    (hosts.project / "tasks.py").write_text(TASKS_FILE)
    kernel, greet = (shlex.split(line)[1:] for line in re.findall(r"^invoke .*", MANUAL, re.M))
    assert "ok: node[1-2]" in invoke(hosts, *kernel).expect(0).out
    greeted = invoke(hosts, *greet).expect(0)
    assert greeted.statuses == {"node1": "ok", "node2": "ok"}
    assert "node2: hi\n" in greeted.err


def test_a_task_of_ones_own_is_retried_fails_host_by_host_and_sits_out_a_dry_run(hosts):
    (hosts.project / "mine.py").write_text("""
from hostsync.api import HostError
from hostsync.tasks import host_task

@host_task
def flaky(connection):
    def attempt():
        if connection.run("test -e tried || { touch tried; false; }", warn=True).failed:
            raise HostError("not yet", transient=True)
    connection.retrying(attempt)
    connection.run(f"test {connection.name} = node1")
""")
    flaky = ("--collection", "mine", "flaky", "--hosts", "hosts.yaml", "--json")
    assert set(invoke(hosts, *flaky, "--dry-run").expect(0).statuses.values()) == {"skipped"}
    ran = invoke(hosts, *flaky).expect(2)
    assert ran.statuses == {"node1": "ok", "node2": "failed"}
    assert "not yet" in ran.err


def test_operations_print_nothing_and_return_failures(hosts, capfd):
    with hosts.inside():
        outcomes = api.run(
            api.open_fleet(hosts.inventory, limit="node2", project=hosts.project), "echo x; false"
        )
    assert outcomes.bad_hosts == ["node2"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: api.open_fleet(Path("absent")), "does not exist"),
        (lambda: api.open_fleet("a,b", limit="c"), "not a host or group"),
        (lambda: api.open_fleet("a", settings=api.Settings(forks=0)), "at least 1"),
        (lambda: api.sync(api.open_fleet("a"), delte=True), "did you mean delete"),
        (lambda: api.run(api.open_fleet(), command="true"), "needs hosts"),
    ],
)
def test_bad_input_raises_a_usage_error(call, expected):
    with pytest.raises(api.UsageError, match=expected):
        call()


def test_cancelling_a_playbook_from_another_thread_runs_always_and_raises_cancelled(tmp_path):
    (tmp_path / "play.yaml").write_text(
        "- hosts: localhost\n"
        "  tasks: [{block: [{name: long, shell: sleep 600}], always: [shell: touch clean]}]"
    )

    def cancel(event):
        if isinstance(event, api.events.PhaseStarted) and event.name == "long":
            fleet.cancel.set()

    fleet = api.open_fleet(project=tmp_path, on_event=cancel)
    with pytest.raises(api.Cancelled):
        api.play(fleet, playbook=str(tmp_path / "play.yaml"))
    assert (tmp_path / "clean").exists()
