"""The keywords that plays, blocks and steps share."""

from collections.abc import Collection, Mapping

from hostsync.options import OptionSpec
from hostsync.playbook import keywords
from hostsync.playbook.arguments import Argument, convert
from hostsync.playbook.loading.node import Node
from hostsync.playbook.loading.unsupported import unknown_key
from hostsync.playbook.model import Inherited
from hostsync.playbook.steps.shell import ENVIRONMENT
from hostsync.playbook.templates.template import is_static, is_template

_ONLY_VALUE = {
    "become_user": ("root", "call sudo -u in a shell step"),
    "become_method": ("sudo", "remove it"),
    "strategy": ("linear", "remove it"),
}


def argument(spec: OptionSpec, node: Node) -> Argument:
    value = node.templated(as_typed=spec.kind in (str, tuple, dict))
    if is_static(value):
        return Argument(convert(spec, value, node.where), node.where)
    return Argument(value, node.where, spec)


def check_keys(entries: Mapping[str, Node], allowed: Collection[str], what: str) -> None:
    for key, node in entries.items():
        if key in allowed:
            continue
        if key in keywords.ON_STEP | keywords.ON_PLAY | keywords.ON_BLOCK:
            raise node.where.error(f"{what} cannot have {key}", "check the indentation, or move it")
        raise unknown_key(key, node.where, allowed, "key")


def inherit(outer: Inherited, entries: Mapping[str, Node]) -> Inherited:
    for key, (only, remedy) in _ONLY_VALUE.items():
        if key in entries and entries[key].text(key) != only:
            raise entries[key].where.error(f"only {key}: {only} is supported", remedy)
    own = {key: argument(spec, entries[key]) for key, spec in keywords.SPECS.items() if key in entries}
    when = entries["when"].expressions("when") if "when" in entries else ()
    variables = (entries["vars"].variables("vars"),) if "vars" in entries else ()
    environments = entries["environment"].one_or_more("environment") if "environment" in entries else []
    return Inherited(
        {**outer.keywords, **own},
        outer.when + when,
        outer.tags | _tags(entries["tags"]) if "tags" in entries else outer.tags,
        outer.environment + tuple(argument(ENVIRONMENT, node) for node in environments),
        variables + outer.variables,
    )


def _tags(node: Node) -> frozenset[str]:
    text = ",".join(item.text("a tag") for item in node.one_or_more("tags"))
    if is_template(text) or len(text) > 1000:
        raise node.where.error("tags must be a few plain words", "write them without {{ }}")
    return frozenset(filter(None, map(str.strip, text.split(","))))
