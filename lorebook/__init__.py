"""Project memory, tasks and hybrid search for coding agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Hit", "Lorebook", "LorebookError", "Record", "Results", "examine", "set_up", "undo_set_up"]

if TYPE_CHECKING:
    from lorebook.admin.doctor import examine
    from lorebook.admin.setup import set_up, undo_set_up
    from lorebook.book import Lorebook
    from lorebook.errors import LorebookError
    from lorebook.model.record import Record
    from lorebook.retrieval.results import Hit, Results

_HOMES = {
    "Hit": "retrieval.results",
    "Lorebook": "book",
    "LorebookError": "errors",
    "Record": "model.record",
    "Results": "retrieval.results",
    "examine": "admin.doctor",
    "set_up": "admin.setup",
    "undo_set_up": "admin.setup",
}


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used, so that `lorebook --help` loads none of them."""
    if name not in _HOMES:
        raise AttributeError(f"module 'lorebook' has no attribute {name!r}")
    return getattr(import_module(f"lorebook.{_HOMES[name]}"), name)
