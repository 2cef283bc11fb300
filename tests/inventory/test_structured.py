import json

import pytest


def test_names_and_passwords_are_kept_as_typed(hosts):
    found = hosts(
        "all:\n  vars: {ansible_password: 000000, ansible_user: no}\n"
        "  hosts:\n    010:\n    no:\n    10.10:\n"
    )
    assert list(found) == ["010", "no", "10.10"]
    assert (found["no"].password, found["no"].user, found["no"].variables["ansible_password"]) == (
        "000000",
        "no",
        "000000",
    )


@pytest.mark.parametrize(
    "text",
    [
        "- a\n- b",
        "[a, b]",
        '["a","b"]',
        "---\nhosts:\n- a\n- b",
        "hosts: [a, b]",
        "hosts: a, b",
        "hosts:\n  a:\n  b:",
        "hosts:\n  - name: a\n  - host: b",
        "hosts:\n  - a:\n  - b",
        "hosts:\n  hosts:\n    a:\n    b:",
        "gpu: [a, b]",
        '"all":\n  hosts: [a, b]',
        "all :\n\thosts:\n\t\ta:\n\t\tb:",
    ],
)
def test_the_yaml_that_a_newcomer_would_type_works(hosts, text):
    assert list(hosts(text)) == ["a", "b"]


def test_a_simple_list_takes_plain_words_and_shared_settings(hosts):
    found = hosts("""
        user: u
        slots: 8
        hosts:
          - a
          - {name: b, ip: 10.0.0.2, port: 2222, user: v, slots: 4}
          - c: {address: c.invalid}
          - d:4
        """)
    assert [(host.address, host.port, host.user, host.slots) for host in found.values()] == [
        (None, None, "u", 8),
        ("10.0.0.2", 2222, "v", 4),
        ("c.invalid", None, "u", 8),
        (None, None, "u", 4),
    ]


def test_plain_words_are_ordinary_variables_in_ansibles_format(hosts):
    host = hosts("all:\n  hosts:\n    a: {ip: 10.0.0.1, user: www, port: 80}")["a"]
    assert (host.address, host.user, host.port) == (None, None, None)


def test_the_json_of_a_dynamic_inventory_is_read(load):
    hostvars = {
        "b": {"ansible_host": {"__ansible_unsafe": "10.0.0.2"}},
        "a": {"ansible_password": {"__ansible_vault": "x"}},
    }
    inventory = load(
        json.dumps(
            {
                "_meta": {"hostvars": hostvars},
                "all": {"children": ["z", "y"]},
                "y": ["a"],
                "z": {"hosts": ["b"], "vars": {"slots": 2}},
            }
        )
    )
    b, a = inventory.hosts
    assert (b.name, b.address, b.slots, inventory.groups["y"]) == ("b", "10.0.0.2", 2, ("a",))
    assert "Vault" in a.problem


def test_a_key_that_ansible_would_skip_is_a_warning(load):
    inventory = load("all:\n  hosts:\n    a:\n  ansible_user: u\n")
    assert "line 4: group 'all' has the unknown key 'ansible_user'" in inventory.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("all:\n  hosts:\n    a:\n    a:", "line 4: duplicate key 'a'"),
        ('{"g": ["a"],\n"g": ["b"]}', "line 2: duplicate key 'g'"),
        ('{"g": ["a"', "not valid YAML"),
        ("all:\n  host:\n    a:", "line 2: group 'all' has the unknown key 'host' (did you mean hosts?)"),
        ("all:\n  hosts:\n    a: 10.0.0.1", "line 3: 'a' must hold variables"),
        ("all:\n  hosts:\n    -oProxyCommand=x:", "line 3: '-oProxyCommand=x' is not a valid host name"),
        ("a:\n  hosts: {h: }\n  children:\n    b:\n      children:\n        a:", "groups contain each other"),
        ("all:\n  hosts:\n", "has no hosts"),
        ("hosts: []", "has no hosts"),
        ("hosts:\n  - {user: u, port: 22}", "line 2: this host has no name"),
        ("hosts:\n  - user: u", "line 2"),
        ("hosts:\n  - a\n    - b", "line 2"),
        ("- hosts: all\n  tasks: []", "looks like a playbook"),
        ("plugin: aws_ec2", "ansible-inventory -i"),
        ("#!/bin/sh\necho {}", "is a script"),
        ("$ANSIBLE_VAULT;1.1;AES256\n00", "encrypted with Ansible Vault"),
    ],
)
def test_a_mistake_is_refused_with_its_line(refusal, text, cause):
    assert cause in refusal(text)
