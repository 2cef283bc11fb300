"""What a test needs from the machine. A lack is a skip with a reason, but in CI a failure."""

import os

import pytest

from hostsync.demo.scratch import find_program
from tests.rigs.namespaces import why_unavailable


def lacking(reason):
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"{reason}, and CI must run every test", pytrace=False)
    pytest.skip(reason)


def need(*programs):
    """Returns the path of the first program."""
    for program in programs:
        if not find_program(program):
            lacking(f"{program} is not installed")
    return find_program(programs[0])


def need_namespaces():
    if reason := why_unavailable():
        lacking(reason)
