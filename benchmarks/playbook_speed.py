"""Time one playbook of ten shell steps under `hostsync play` and ansible-playbook, on the same sshd hosts.

    .venv/bin/python benchmarks/playbook_speed.py [--hosts 32] [--rounds 3]

Needs the `benchmarks` extra. Ansible gets pipelining, shared logins, a fork for each host, no fact
gathering and no search for Python. Every run starts with no login open. Exits 1 if the target is missed.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from hostsync.demo.scratch import find_program, wait_for
from tests.rigs.loopback import LoopbackCluster
from tests.rigs.namespaces import NamespaceCluster, why_unavailable

STEPS, SPEEDUP_AT_LEAST = 10, 8
PLAYBOOK = "- hosts: all\n  gather_facts: false\n  tasks:\n" + "".join(
    f"    - shell: echo {step} {{{{ inventory_hostname }}}} >> ~/steps\n" for step in range(STEPS)
)


def contenders(cluster):
    playbook = cluster.project / "ten_steps.yaml"
    playbook.write_text(PLAYBOOK)
    python = "/usr/bin/python3" if os.path.exists("/usr/bin/python3") else sys.executable
    inventory, forks = cluster.write_inventory(ansible_python_interpreter=python), len(cluster)
    ansible = [
        "env",
        "LC_ALL=C.UTF-8",
        "ANSIBLE_PIPELINING=1",
        f"ANSIBLE_SSH_ARGS=-F {cluster.ssh_config} -o ControlMaster=auto -o ControlPersist=60s",
        f"ANSIBLE_SSH_CONTROL_PATH_DIR={cluster.sockets}",
        find_program("ansible-playbook"),
    ]
    hostsync = [find_program("hostsync"), "play"]
    return {
        "ansible-playbook": [*ansible, "--inventory", inventory, "--forks", forks, playbook],
        "hostsync play": [*hostsync, "--hosts", inventory, "--forks", forks, "--playbook", playbook],
    }


def timed(cluster, argv):
    cluster.end_masters()
    wait_for(lambda: not cluster.masters(), "the logins to end")
    started = time.perf_counter()
    cluster.run(*argv, timeout=3600).expect(0)
    seconds = time.perf_counter() - started
    for host in cluster:
        record = host.path("~/steps")
        if record.read_text() != "".join(f"{step} {host.name}\n" for step in range(STEPS)):
            sys.exit(f"{host.name} did not run each step once, in order, under {argv}")
        record.unlink()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hosts", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not find_program("ansible-playbook"):
        sys.exit("install ansible-core first")
    rig = LoopbackCluster if why_unavailable() else NamespaceCluster
    print(
        f"{rig.__name__} of {arguments.hosts}, {os.cpu_count()} cores, medians of {arguments.rounds} rounds"
    )
    seconds = {}
    with rig(arguments.hosts) as cluster:
        tools = contenders(cluster)
        for _ in range(arguments.rounds):  # The tools take turns, so that a drifting machine favours none.
            for name, argv in tools.items():
                seconds.setdefault(name, []).append(timed(cluster, argv))
    for name, times in seconds.items():
        print(f"{name:18}{statistics.median(times):6.2f} s  ({min(times):.2f} to {max(times):.2f})")
    theirs, ours = map(statistics.median, seconds.values())
    print(f"hostsync is {theirs / ours:.1f} times as fast (target: at least {SPEEDUP_AT_LEAST}).")
    sys.exit(0 if theirs / ours >= SPEEDUP_AT_LEAST else 1)


if __name__ == "__main__":
    main()
