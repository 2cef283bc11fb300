"""Time to load 10,000 hosts in each dialect, beside ansible-inventory where it reads the file too.

python benchmarks/inventory_speed.py [--hosts N] [--ansible]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hostsync.inventory.load import load_inventory

RACK = 40


def inventories(count):
    """Hosts are written out, in racks, with an address and slots where the dialect has them."""
    hosts = {
        f"gpu{number:05}": f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}" for number in range(count)
    }
    names = list(hosts)
    racks = {f"rack{start // RACK}": names[start : start + RACK] for start in range(0, count, RACK)}
    ini, yaml = (
        ["[all:vars]", "ansible_user=ubuntu"],
        ["all:", "  vars: {ansible_user: ubuntu}", "  children:"],
    )
    for rack, members in racks.items():
        ini += [f"[{rack}]", *(f"{name} ansible_host={hosts[name]} slots=8" for name in members)]
        yaml += [f"    {rack}:", "      hosts:"]
        yaml += [
            f"        {name}:\n          ansible_host: {hosts[name]}\n          slots: 8" for name in members
        ]
    hostvars = {name: {"ansible_host": hosts[name], "ansible_user": "ubuntu", "slots": 8} for name in names}
    return {
        "range.yaml": f"gpu:\n  vars: {{slots: 8}}\n  hosts:\n    gpu[00001:{count:05}]:",
        "hosts.yaml": "\n".join(yaml),
        "hosts.ini": "\n".join(ini),
        "list.json": json.dumps(
            {"_meta": {"hostvars": hostvars}} | {rack: {"hosts": racks[rack]} for rack in racks}
        ),
        "hostfile": "\n".join(f"{name} slots=8" for name in names),
        "pbs_nodefile": "".join(f"{name}\n" * 8 for name in names),
    }


def seconds(action, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.2f} s"


def run(program, *arguments, folder):
    command = [Path(sys.executable).with_name(program), *arguments]
    subprocess.run(command, cwd=folder, input=b"", capture_output=True, check=True)


def measure(path, options):
    if len(load_inventory(str(path)).hosts) != options.hosts:
        sys.exit(f"{path.name} gave the wrong number of hosts")
    row = [
        seconds(lambda: load_inventory(str(path)), options.repeats),
        seconds(
            lambda: run("hostsync", "hosts", "--hosts", path, "--json", folder=path.parent), options.repeats
        ),
    ]
    if options.ansible and path.suffix in (".yaml", ".ini"):
        row.append(seconds(lambda: run("ansible-inventory", "-i", path, "--list", folder=path.parent), 1))
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ansible", action="store_true", help="also time ansible-inventory --list, once")
    options = parser.parse_args()
    print(f"{'file':14}{'load':>10}{'hosts --json':>20}" + (f"{'ansible-inventory':>20}" * options.ansible))
    with tempfile.TemporaryDirectory() as folder:
        for name, text in inventories(options.hosts).items():
            path = Path(folder, name)
            path.write_text(text + "\n")
            load, *commands = measure(path, options)
            print(f"{name:14}{load:>10}" + "".join(f"{cell:>20}" for cell in commands), flush=True)


if __name__ == "__main__":
    main()
