"""Places in playbook files, and the errors that point at them."""

from dataclasses import dataclass

from hostsync.errors import HostError, UsageError


@dataclass(frozen=True)
class Where:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file

    def error(self, message: str, remedy: str = "") -> UsageError:
        return UsageError(f"{self}: {message}", remedy)


class TemplateFailed(HostError):
    """A template could not be rendered with one host's variables."""


class UndefinedName(TemplateFailed):
    """Kept apart because `default` and `is defined` may catch it in an outer template."""


class Undetermined(Exception):
    """A dry run needs the result of a step that it did not carry out."""
