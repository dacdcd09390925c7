"""The sets of tools that a server can offer. No two operations have the same name."""

from collections.abc import Iterable

from lorebook.compat import agendum, totem
from lorebook.operations.operation import Operation
from lorebook.operations.table import OPERATIONS

_TOOL_SETS = {"native": OPERATIONS, "totem": totem.TABLE, "agendum": agendum.TABLE}
BY_NAME = {operation.name: operation for operations in _TOOL_SETS.values() for operation in operations}


def tools_in(sets: Iterable[str]) -> dict[str, Operation]:
    return {operation.name: operation for name in sets for operation in _TOOL_SETS[name] if operation.tool}
