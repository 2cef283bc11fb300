"""The steps that change nothing on a host: `debug`, `set_fact`, `assert`, `fail` and `ping`."""

import json
from typing import Any

from hostsync.playbook.arguments import anything
from hostsync.playbook.errors import UndefinedName
from hostsync.playbook.steps.action import Action, Call, Result
from hostsync.playbook.templates.template import holds
from hostsync.remote.connection import Connection


def _debug(connection: Connection, call: Call) -> Result:
    if "var" not in call.arguments:
        message = call.arguments.get("msg", "Hello world!")
        return Result(message=_shown(message), data={"msg": message})
    values = {}
    for variable in call.arguments["var"]:
        try:
            values[variable.source] = variable.render(call.scope)
        except UndefinedName:
            values[variable.source] = "(undefined)"
    return Result(
        message="\n".join(f"{name}: {_shown(value)}" for name, value in values.items()), data=values
    )


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return value
    flat = json.dumps(value, ensure_ascii=False)
    return flat if len(flat) <= 60 else json.dumps(value, ensure_ascii=False, indent=2)


def _set_fact(connection: Connection, call: Call) -> Result:
    variables = {name: value for name, value in call.arguments.items() if name != "cacheable"}
    return Result(variables=variables, data={"ansible_facts": variables})


def _assert(connection: Connection, call: Call) -> Result:
    for condition in call.arguments["that"]:
        if not holds(condition, call.scope):
            message = call.arguments.get("fail_msg", f"not true: {condition.source}")
            return Result(failed=True, message=_shown(message), data={"assertion": condition.source})
    return Result(message=_shown(call.arguments.get("success_msg", "")))


def _fail(connection: Connection, call: Call) -> Result:
    return Result(failed=True, message=_shown(call.arguments.get("msg", "Failed as requested from task")))


def _ping(connection: Connection, call: Call) -> Result:
    connection.probe(":", sudo=connection.become)
    return Result(data={"ping": "pong"})


def _keys(*names: str) -> dict[str, Any]:
    return {name: anything(name) for name in names}


DEBUG = Action("debug", _keys("msg", "var"), _debug, expressions=("var",))
SET_FACT = Action("set_fact", None, _set_fact)
ASSERT = Action(
    "assert",
    _keys("that", "fail_msg", "success_msg", "quiet"),
    _assert,
    needs=(("that",),),
    expressions=("that",),
    aliases={"msg": "fail_msg"},
)
FAIL = Action("fail", _keys("msg"), _fail)
PING = Action("ping", {}, _ping)
