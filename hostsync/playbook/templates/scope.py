"""The variables that one host sees at one step."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hostsync.playbook.errors import TemplateFailed, UndefinedName
from hostsync.playbook.templates.template import render
from hostsync.playbook.templates.values import Missing


@dataclass(frozen=True)
class Deferred:
    """A variable whose value is worked out on first use, among the variables of that moment."""

    evaluate: Callable[[Scope], Any]

    @classmethod
    def rendering(cls, value: Any) -> Deferred:
        return cls(lambda scope: render(value, scope))


class Scope(Mapping[str, Any]):
    """Layers of variables; the first that has a name wins.

    Templates reach scopes through `hostvars`, so every attribute but the mapping's own is private.
    """

    def __init__(self, *layers: Mapping[str, Any]) -> None:
        self._layers = layers
        self._known: dict[str, Any] = {}
        self._working_on: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        for layer in self._layers:
            if name in layer:
                value = layer[name]
                return self._evaluated(name, value) if isinstance(value, Deferred) else value
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return any(name in layer for layer in self._layers)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for layer in self._layers for name in layer))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _evaluated(self, name: str, variable: Deferred) -> Any:
        if name in self._working_on:
            raise TemplateFailed(
                f"the variable {name} is defined by itself", "give one of the two another name"
            )
        if name not in self._known:
            self._working_on.add(name)
            try:
                self._known[name] = variable.evaluate(self)
            except UndefinedName as error:
                self._known[name] = Missing(hint=f"{name} is undefined, because {error.message}")
            finally:
                self._working_on.discard(name)
        return self._known[name]
