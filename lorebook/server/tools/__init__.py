"""The MCP tools: Lorebook's own, and totem's and agendum's as adapters over the same library."""

from collections.abc import Iterable
from importlib import import_module

from lorebook.server.tool import Tool

# Each module has a list, `TOOLS`. It imports little, so that the handshake stays quick.
_MODULES = {"native": ("search", "context", "records", "board"), "totem": ("totem",), "agendum": ("agendum",)}


def tools_in(sets: Iterable[str]) -> dict[str, Tool]:
    modules = [import_module(f"{__name__}.{module}") for name in sets for module in _MODULES[name]]
    return {tool.name: tool for module in modules for tool in module.TOOLS}
