"""The Jinja environment: sandboxed, strict about undefined names, and otherwise set up as Ansible's."""

import functools
import os
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import jinja2
from jinja2.nativetypes import NativeCodeGenerator
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import missing

from hostsync.playbook.templates.filters import FILTERS, TESTS
from hostsync.playbook.templates.values import MAX_SIZE, Missing, join_output, plain

# No template can spell this key, under which a context carries the host's variables.
SCOPE = "<scope>"
# Random, so that no host's output can pass for it.
OMIT = f"omit-{secrets.token_hex(16)}"


class _LazyContext(Context):
    """Variables may be templates themselves, so each is worked out only when it is named."""

    def resolve_or_missing(self, key: str) -> Any:
        value = super().resolve_or_missing(key)
        if value is missing and key in self.parent.get(SCOPE, ()):
            return self.parent[SCOPE][key]
        return self.environment.globals.get(key, missing) if value is missing else value


class _Sandbox(SandboxedEnvironment):
    code_generator_class = NativeCodeGenerator
    context_class = _LazyContext
    concat = staticmethod(join_output)
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        for thing, times in ((left, right), (right, left)) if operator == "*" else ():
            if (
                isinstance(thing, str | list | tuple)
                and isinstance(times, int)
                and len(thing) * times > MAX_SIZE
            ):
                raise OverflowError("the result is too large")
        if operator == "**" and isinstance(left, int) and left.bit_length() * right > 10_000:
            raise OverflowError("the result is too large")
        return super().call_binop(context, operator, left, right)


@jinja2.pass_context  # Asking for the context also keeps Jinja from evaluating anything while it compiles.
def _finalize(context: Context, value: Any) -> Any:
    return plain(value)


def _lookup(kind: str, name: str, default: str = "") -> str:
    if kind.removeprefix("ansible.builtin.") != "env":
        raise ValueError(f"lookup({kind!r}) is not supported, only lookup('env', NAME)")
    return os.environ.get(name, default)


def _listed(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ansible turns generators into lists, so that `x | select | length` works."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        return list(result) if isinstance(result, Iterator) else result

    return call


def _build() -> SandboxedEnvironment:
    sandbox = _Sandbox(
        undefined=Missing, finalize=_finalize, optimized=False, trim_blocks=True, keep_trailing_newline=True
    )
    for name in (
        "map",
        "select",
        "reject",
        "selectattr",
        "rejectattr",
        "unique",
        "reverse",
        "batch",
        "slice",
    ):
        sandbox.filters[name] = _listed(sandbox.filters[name])
    for prefix in ("", "ansible.builtin."):
        sandbox.filters.update({prefix + name: function for name, function in FILTERS.items()})
        sandbox.tests.update({prefix + name: function for name, function in TESTS.items()})
    del sandbox.globals["lipsum"]
    sandbox.globals.update(lookup=_lookup, omit=OMIT)
    return sandbox


SANDBOX = _build()
