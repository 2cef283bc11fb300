import pytest


def test_a_number_after_a_colon_is_a_port(hosts):
    found = hosts("[gpu]\ngpu[01:02].lab:2222\nn1:8\n")
    assert {name: (host.port, host.slots) for name, host in found.items()} == {
        "gpu01.lab": (2222, None),
        "gpu02.lab": (2222, None),
        "n1": (8, None),
    }


def test_a_second_port_for_one_host_is_ignored_as_in_ansible_but_not_silently(load):
    inventory = load("[a]\nh:22\nh:23")
    assert [host.port for host in inventory.hosts] == [22]
    assert "line 3: port 23 is ignored" in inventory.warnings[0]


@pytest.mark.parametrize("key", ["ANSIBLE_USER", "ansible_username"])
def test_a_misspelt_login_variable_is_pointed_out(load, key):
    [warning] = load(f"h\n[all:vars]\n{key}=u").warnings
    assert warning.endswith(f"line 3: {key} has no effect; write ansible_user")


def test_a_range_of_addresses_is_paired_with_the_names(hosts):
    found = hosts("n[1:2] ansible_host=10.0.0.[1:2]")
    assert {name: host.address for name, host in found.items()} == {"n1": "10.0.0.1", "n2": "10.0.0.2"}


@pytest.mark.parametrize(
    ("typed", "password"),
    [
        ("000000", "000000"),
        ("ab#cd", "ab#cd"),
        ("#cd", "#cd"),
        ("1e3", "1e3"),
        ("None", "None"),
        ("[1,2]", "[1,2]"),
        ("a=b\\c", "a=b\\c"),
        ("'a b # c'", "a b # c"),
        ('"it\'s"', "it's"),
    ],
)
def test_a_password_is_the_text_as_typed(hosts, typed, password):
    on_the_line = hosts(f"a ansible_password={typed} ansible_user=u # a comment")["a"]
    in_a_section = hosts(f"a\n[all:vars]\nansible_password = {typed}\nansible_user=u # a comment")["a"]
    assert (
        (on_the_line.password, on_the_line.user)
        == (in_a_section.password, in_a_section.user)
        == (password, "u")
    )


def test_other_values_are_python_literals_as_in_ansible(hosts):
    variables = hosts("a n=1 f=1.5 t=True s=true l=\"[1, ('x',)]\" ip=10.0.0.1 j={{x}}")["a"].variables
    assert variables == {
        "n": 1,
        "f": 1.5,
        "t": True,
        "s": "true",
        "l": [1, ["x"]],
        "ip": "10.0.0.1",
        "j": "{{x}}",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[a]\nh\n[a:children]\nb\n[b:children]\na", "groups contain each other"),
        ("[a]\nh\n[a:children]\nall", "contains 'all'"),
        ("[gpu]\nh\n[gpus:vars]\nx=1", "line 3: the group 'gpus' is not defined"),
        ("[a]\nh\n[b:children]\nc", "line 4: the group 'c' is not defined"),
        ("[a:var]\n", "did you mean vars?"),
        ("[a]\nh\n[my group]\n", "line 3: a group name cannot have spaces"),
        ("[a]\nh\n[a:vars]\nh2", "line 4: expected NAME=VALUE"),
        ("[a]\nansible_user=u", "under [GROUP:vars]"),
        ("[a]\nh x='open", "a quote is not closed"),
        ("n[1:3] ansible_host=10.0.0.[1:2]", "2 addresses for 3 hosts"),
        (
            "n[1:2]\n[all:vars]\nansible_host=10.0.0.[1:2]",
            "line 3: ansible_host: '10.0.0.[1:2]' holds a range",
        ),
        ("h ansible_host=-oProxyCommand=x", "not a valid host name"),
        ("h ansible_user='a;b'", "not a valid user name"),
        ("h ansible_ssh_common_args=bastion", "does not start with an option"),
        ("h sync_dirs={sdk:/opt/sdk}", "not a valid mapping"),
        ("h ansible_port=ssh", "not a whole number"),
    ],
)
def test_a_mistake_is_refused_with_its_line(refusal, text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(
    "line",
    [
        "a;b ansible_password=hunter2",
        "a ansible_become_pass='hunter2",
        "u:hunter2@a",
        "a ansible_password=x hunter2",
    ],
)
def test_an_error_does_not_quote_a_password(refusal, line):
    assert "hunter2" not in refusal(f"[g]\n{line}")
