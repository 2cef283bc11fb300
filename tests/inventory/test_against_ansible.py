"""Seeded random inventories, read by the real ansible-inventory and by hostsync."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from hostsync.inventory.load import load_inventory
from hostsync.inventory.select import matching
from tests.rigs.needs import lacking

FORMS = [
    "{}",
    "{}[1:3]",
    "{}[08:11].lab",
    "{}-[a:c]",
    "{}[1:9:4]",
    "{}[:2]",
    "{}[0:1]n[1:2]",
    "{}[1:2]:2222",
    "{}:23",
]
VALUES = [1, 0, 2.5, True, "text", "two words", "10.0.0.1", "{{ other }}", ["a", 1], {"k": "v"}]


def random_variables(rng):
    variables = {key: rng.choice(VALUES) for key in rng.sample("uvwxyz", rng.randrange(4))}
    logins = {
        "ansible_user": f"u{rng.randrange(99)}",
        "ansible_port": rng.randrange(1, 9999),
        "slots": rng.randrange(1, 9),
    }
    return variables | dict(rng.sample(sorted(logins.items()), rng.randrange(3)))


def random_groups(rng, prefix):
    """Children come later in a shuffled list, so there is no cycle and names say nothing of depth."""
    patterns = [rng.choice(FORMS).format(f"{prefix}h{letter}") for letter in "abcdef"]
    names = rng.sample([f"{prefix}g{number}" for number in range(6)], 6)
    groups = {}
    for index, name in enumerate(names):
        later = names[index + 1 :]
        groups[name] = {
            "hosts": {pattern: random_variables(rng) for pattern in rng.sample(patterns, rng.randrange(4))},
            "children": dict.fromkeys(rng.sample(later, min(len(later), rng.randrange(3)))),
            "vars": random_variables(rng)
            | ({"ansible_group_priority": rng.randrange(5)} if rng.random() < 0.3 else {}),
        }
    return groups


def as_ini(groups, rng):
    sections = []
    for name, group in groups.items():
        hosts = [
            " ".join([pattern, *(f'{key}="{value}"' for key, value in variables.items())])
            for pattern, variables in group["hosts"].items()
        ]
        sections.append([f"[{name}]", *hosts])
        sections.append([f"[{name}:children] # a comment", *group["children"]])
        sections.append([f"[{name}:vars]", *(f"{key} = {value!r}" for key, value in group["vars"].items())])
    rng.shuffle(sections)
    return "\n".join(line for section in sections for line in section)


def write_directory(folder, seed):
    """Many independent inventories in one directory, since Ansible takes a second to start."""
    rng = random.Random(seed)
    folder.mkdir()
    (folder / "base.yml").write_text(
        yaml.safe_dump({"all": {"hosts": {"alone": None}, "vars": random_variables(rng)}})
    )
    for number in range(24):
        groups = random_groups(rng, f"i{number}")
        if number % 2:
            (folder / f"part{number}").write_text(as_ini(groups, rng))
        else:
            nested = {"all": {"children": groups}} if number % 4 else groups
            (folder / f"part{number}.yml").write_text(yaml.safe_dump(nested, sort_keys=False))
    plain = load_inventory(str(folder))
    owners = {
        "group_vars": ["all", *rng.sample(sorted(plain.groups), 40)],
        "host_vars": rng.sample(plain.groups["all"], 40),
    }
    for kind, names in owners.items():
        for name in dict.fromkeys(names):
            for file in rng.choice(
                [[name], [f"{name}.yml"], [f"{name}.json"], [f"{name}/a.yaml", f"{name}/b/c"]]
            ):
                (folder / kind / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / kind / file).write_text(json.dumps(random_variables(rng)))


def ansible_inventory(folder, *arguments):
    program = Path(sys.executable).with_name("ansible-inventory")
    if not program.exists():
        lacking("ansible-core is not installed")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder.parent), "LC_ALL": "C.UTF-8"}
    environment |= {
        "ANSIBLE_HOME": str(folder.parent / "ansible"),
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1",
    }
    command = [program, "-i", folder, "--list", *arguments]
    done = subprocess.run(
        command, env=environment, cwd=folder.parent, input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def members(listing, group):
    queue = [group]
    for name in queue:
        queue += [child for child in listing.get(name, {}).get("children", ()) if child not in queue]
    return {host for name in queue for host in listing.get(name, {}).get("hosts", ())}


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.optional) for seed in range(2, 20))]
)
def test_hosts_groups_and_variables_agree(tmp_path, seed):
    folder = tmp_path / "inventory"
    write_directory(folder, seed)
    listing = ansible_inventory(folder)
    (tmp_path / "listed").write_text(json.dumps(listing))
    for inventory in (load_inventory(str(folder)), load_inventory(str(tmp_path / "listed"))):
        assert {group: set(hosts) for group, hosts in inventory.groups.items()} == {
            group: members(listing, group) for group in {*inventory.groups, *listing} - {"_meta"}
        }
        for host in inventory.hosts:
            expected = listing["_meta"]["hostvars"].get(host.name, {})
            assert dict(host.variables) == expected, host.name
            assert (host.user, host.port, host.slots) == tuple(
                map(expected.get, ("ansible_user", "ansible_port", "slots"))
            )


@pytest.mark.parametrize("pattern", ["i1*:i2g3:i3g1[0]:i4g0[1:2]:!i1g2:!i11*", "~i[0-9]g[0-3],&*g4,!*ha*"])
def test_limit_patterns_agree(tmp_path, pattern):
    folder = tmp_path / "inventory"
    write_directory(folder, 0)
    expected = members(ansible_inventory(folder, "--limit", pattern), "all")
    assert expected
    assert {host.name for host in matching(load_inventory(str(folder)), pattern)} == expected
