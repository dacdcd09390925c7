"""What a client who is not the user may do. All of it follows from the operations' declarations."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.model.values import as_names, as_word
from lorebook.operations.operation import Operation
from lorebook.store.access import open_paths
from lorebook.store.project import Project
from lorebook.text.display import one_line


class Refused(InvalidInput):
    """A call that this client may not make."""


@dataclass(frozen=True)
class Access:
    """To one project, and to the user store only if that project was opened with it."""

    project: Project
    read_only: bool = False

    def offers(self, operation: Operation) -> bool:
        can_look = operation.read_only or any(argument.only_looks for argument in operation.arguments.values())
        return can_look or not self.read_only

    def admit(self, operation: Operation, arguments: Mapping[str, Any]) -> tuple[Operation, dict[str, Any]]:
        """The call as it may run. Raises `Refused`."""
        if self.read_only and not operation.read_only:
            _require_looking(operation, arguments)
        reached = operation.reached(arguments)
        if name := reached.get("other projects"):
            raise Refused(f"this server serves one project; leave out `{name}`")
        if (name := reached.get("user store")) and not self.project.reads_user_store:
            raise Refused(f"this server does not serve the user store; leave out `{name}`")
        admitted = dict(arguments)
        for name, value in arguments.items():
            if (argument := operation.accepted[name]).path:
                several = argument.kind == "array"
                admitted[name] = [*map(self._readable, as_names(value))] if several else self._readable(value)
        return replace(operation, run=operation.when_shared or operation.run), admitted

    def _readable(self, name: str) -> str:
        """The file's real place, so that the operation cannot take the name for another."""
        if not name:
            return name
        if (path := open_paths(self.project, [name]).get(name)) is None:
            raise Refused(f"{one_line(name, 200)} is outside the served project, or ignored by git")
        return str(path)


def _require_looking(operation: Operation, arguments: Mapping[str, Any]) -> None:
    ways = {name: argument.only_looks for name, argument in operation.arguments.items() if argument.only_looks}
    if not any(as_word(arguments.get(name, "")) in values for name, values in ways.items()):
        needed = ", or ".join(f"`{name}` must be {' or '.join(values) or 'left out'}" for name, values in ways.items())
        raise Refused(f"this server is read-only; {needed or 'nothing was changed'}")
