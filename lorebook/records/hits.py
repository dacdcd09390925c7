"""Search results as JSON, in which a hit on a memory is also that memory in totem's shape."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.memory.listing import sighted
from lorebook.memory.shapes import item_json
from lorebook.retrieval.report import account_json, hit_json
from lorebook.workspace import Workspace

if TYPE_CHECKING:
    from lorebook import Lorebook, Results


def search_json(book: Lorebook, results: Results, *, explain: bool = False) -> Any:
    """An array of hits. When an explanation was asked for, an object with that array under `hits`."""
    own = [hit.id for hit in results if hit.kind == "memory" and hit.repository in ("", str(book.project.root))]
    memories = sighted(Workspace(book.views), list(book.catalog.by_id(own).values()))
    items = {memory.stored.record.id: item_json(memory.stored, memory.sightings) for memory in memories}
    hits = [items.get(hit.id, {}) | hit_json(hit, explain=explain) for hit in results]
    return account_json(results) | {"hits": hits} if explain or results.why_not else hits
