"""One host's course through one step: `loop`, `when`, `until`, `changed_when` and `failed_when`.

It does no I/O. It yields each call that it wants made and is sent the result, so the same rules serve
steps that run host by host and operations that take all hosts at once.
"""

from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from hostsync.playbook.arguments import resolve_all
from hostsync.playbook.errors import TemplateFailed, UndefinedName, Undetermined
from hostsync.playbook.keywords import Keywords
from hostsync.playbook.model import Loop, Step
from hostsync.playbook.running.variables import Variables
from hostsync.playbook.steps.action import Call, Result
from hostsync.playbook.templates.filters import flatten, to_bool
from hostsync.playbook.templates.sandbox import OMIT
from hostsync.playbook.templates.scope import Deferred, Scope
from hostsync.playbook.templates.template import Template, holds

Calls = Generator[Call, Result, Result]

UNDETERMINED = Result(skipped=True, partial=True, message="undetermined: it needs the result of a real run")
_DEFAULT_RETRIES = 3


@dataclass(frozen=True)
class Ending:
    """How a step ended for a host. `keywords` are those of its last item."""

    result: Result
    keywords: Keywords

    @property
    def ignored(self) -> bool:
        result, keywords = self.result, self.keywords
        return (result.failed and keywords.ignore_errors) or (
            result.unreachable and keywords.ignore_unreachable
        )


class Course:
    def __init__(self, step: Step, host: str, variables: Variables) -> None:
        self._step = step
        self._host = host
        self._variables = variables
        self._assigned: dict[str, Any] = {}
        self._item: dict[str, Any] = {}
        self._keywords = Keywords()

    def calls(self) -> Generator[Call, Result, Ending]:
        self._keywords = keywords_for(self._step, self._scope())
        loop = self._step.loop
        result = yield from self._guarded(self._looped(loop) if loop else self._once())
        if self._step.register:
            self._assigned[self._step.register] = result.registered()
        if self._keywords.no_log and not result.unreachable:
            result = replace(result, message="hidden by no_log" if result.message else "", remedy="")
        # Output that nothing can ask for again is not worth keeping for thousands of hosts.
        data = result.data if result.failed else {}
        return Ending(replace(result, variables=self._assigned, data=data), self._keywords)

    def _scope(self) -> Scope:
        return self._variables.scope(self._host, self._step, self._item, self._assigned)

    def _all_hold(self, conditions: Iterable[Template]) -> bool:
        scope = self._scope()
        return all(holds(condition, scope) for condition in conditions)

    def _guarded(self, calls: Calls) -> Calls:
        try:
            return (yield from calls)
        except TemplateFailed as error:
            return Result.from_error(error)
        except Undetermined:
            if self._step.action.keys is None:
                self._assigned.update(dict.fromkeys(self._step.arguments, Deferred(_undetermined)))
            return UNDETERMINED

    def _looped(self, loop: Loop) -> Calls:
        try:
            items = loop.items.resolve(self._scope())
        except UndefinedName as error:
            try:
                if not self._all_hold(self._step.inherited.when):
                    return Result(skipped=True)
            except UndefinedName:
                pass
            raise error from None
        if loop.flatten:
            items = flatten(items if isinstance(items, list) else [items], 1)
        if not isinstance(items, list):
            remedy = "for a mapping add `| dict2items`; for --extra-vars give JSON"
            raise TemplateFailed(f"{loop.items.where}: loop needs a list", remedy)
        results, labels = [], []
        for index, item in enumerate(items):
            self._item = {
                loop.variable: item,
                **({loop.index_variable: index} if loop.index_variable else {}),
            }
            result = yield from self._guarded(self._once())
            results.append(replace(result, data={**result.data, **self._item}))
            labels.append(self._label(loop, item))
            if result.unreachable:
                return result
        return _combined(results, labels)

    def _label(self, loop: Loop, item: Any) -> str:
        try:
            return str(loop.label.resolve(self._scope()) if loop.label else item)[:60]
        except (TemplateFailed, Undetermined):
            return "an item"

    def _once(self) -> Calls:
        if not self._all_hold(self._step.inherited.when):
            return Result(skipped=True)
        call = self._call()
        keywords, until = self._keywords, self._step.until
        retries = (_DEFAULT_RETRIES if until else 0) if keywords.retries is None else keywords.retries
        for attempt in range(1, retries + 2):
            result = yield call
            behind = self._step.action.builds_on_earlier and self._host in self._variables.behind
            if result.partial and result.failed and behind:
                return replace(
                    UNDETERMINED, message=f"undetermined: without the steps above, {result.message}"
                )
            if result.final or result.skipped:
                return result
            self._assigned.update(result.variables)
            result = self._judged(
                replace(result, data={**result.data, "attempts": attempt}) if retries else result
            )
            if not retries or result.partial or (self._all_hold(until) if until else not result.failed):
                return result
            call = replace(call, pause=keywords.delay, attempt=attempt + 1)
        message = result.message if result.failed else "`until` is still false"
        data = {"msg": result.message, **result.data, "attempts": retries}
        return replace(result, failed=True, message=f"{message}, after {retries + 1} attempts", data=data)

    def _judged(self, result: Result) -> Result:
        step = self._step
        self._register(result)
        try:
            if step.changed_when:
                result = self._register(replace(result, changed=self._all_hold(step.changed_when)))
            if step.failed_when:
                failed = self._all_hold(step.failed_when)
                message = (
                    result.message if failed == result.failed else "failed_when is true" if failed else ""
                )
                data = {"msg": result.message, **result.data, "failed_when_result": failed}
                result = self._register(replace(result, failed=failed, message=message, data=data))
        except Undetermined:
            return result
        return result

    def _register(self, result: Result) -> Result:
        if self._step.register:
            self._assigned[self._step.register] = result.registered()
        return result

    def _call(self) -> Call:
        step, scope = self._step, self._scope()
        keywords = self._keywords = Keywords(**resolve_all(step.inherited.keywords, scope))
        arguments = resolve_all(step.arguments, scope)
        environment: dict[str, str] = {}
        for layer in step.inherited.environment if step.action.uses_environment else ():
            pairs = layer.resolve(scope)
            environment.update({} if pairs == OMIT else pairs)
        settings = {
            "sudo": _become(keywords, scope),
            "timeout": keywords.timeout or None,
            "dry_run": keywords.check_mode,
        }
        settings = {name: value for name, value in settings.items() if value is not None}
        return Call(arguments, scope, step.folder, environment, settings, keywords.delegate_to)


def keywords_for(step: Step, scope: Mapping[str, Any]) -> Keywords:
    """Those that can be worked out before the step starts. One that cannot fails it later, if it runs."""
    values = {}
    for name, argument in step.inherited.keywords.items():
        try:
            values.update(resolve_all({name: argument}, scope))
        except (TemplateFailed, Undetermined):
            if name == "no_log":
                values[name] = True
    return Keywords(**values)


def _become(keywords: Keywords, scope: Scope) -> bool | None:
    """In Ansible the variable outranks the keyword."""
    if keywords.delegate_to or scope.get("ansible_become") is None:
        return keywords.become
    try:
        return to_bool(scope["ansible_become"])
    except Exception as error:
        raise TemplateFailed(f"ansible_become: {error}") from None


def _undetermined(scope: Scope) -> Any:
    raise Undetermined


def _combined(results: list[Result], labels: list[str]) -> Result:
    """A loop's result. If items failed, only they are quoted."""
    failures = [result for result in results if result.failed]
    skipped = all(result.skipped for result in results)
    return Result(
        changed=any(result.changed for result in results),
        failed=bool(failures),
        skipped=skipped,
        message="\n".join(
            f"({label}) {result.message}"
            for result, label in zip(results, labels, strict=True)
            if result.message and result.failed == bool(failures)
        ),
        remedy=failures[0].remedy if failures else "",
        data={
            "results": [result.registered() for result in results],
            "skipped": skipped,
            "msg": "One or more items failed" if failures else "All items completed",
        },
    )
