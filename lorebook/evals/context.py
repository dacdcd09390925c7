"""The context score: how many of the facts that a task needs can be read in its context, and how much is noise."""

import re
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lorebook.book import Lorebook
from lorebook.context.candidates import STANDING
from lorebook.context.tokens import estimate_tokens
from lorebook.evals.dataset import FIXTURES
from lorebook.evals.runner import Setup
from lorebook.model.filter import Filter
from lorebook.model.record import Record
from lorebook.model.record_data import from_data
from lorebook.sources.corpus import read_jsonl
from lorebook.store.files import short_digest
from lorebook.text.display import one_line

_PROJECT = FIXTURES / "ticketing"
_CORPUS = _PROJECT / "corpus.jsonl"
_ITEM = re.compile(r"^- \[(\w+)\].*(?:\n  .*)*", re.MULTILINE)
BUDGET = 1000


@dataclass(frozen=True)
class ContextScore:
    """All of it is read off the contexts' text."""

    tasks: int
    memories: int
    budget: int
    needed: int
    held: float
    """The share of the needed memories that are in their task's context, if only by their title."""
    readable: float
    """The share that are there with their whole statement."""
    tokens: float
    """The mean size of a context."""
    noise: float
    """The share of the tokens that went to memories which the task does not need, and which do not always show."""


def score_context(setup: Setup, budget: int = BUDGET) -> ContextScore:
    """On the fixture project, whose memories are kept in the cache for as long as they do not change."""
    with setup.open_for(_PROJECT / short_digest(_CORPUS.read_text("utf-8"))) as book:
        return _score(book, _load_memories(book), _rows(_PROJECT / "tasks.jsonl"), budget)


def _score(book: Lorebook, memories: Collection[Record], tasks: Sequence[dict[str, Any]], budget: int) -> ContextScore:
    statements = {record.short_id: one_line(record.statement) for record in memories}
    standing = {record.short_id for record in memories if any(kind.covers(record) for kind in STANDING)}
    needed = held = readable = tokens = noise = 0
    for task in tasks:
        context = book.context(task["text"], tags=task.get("tags"), budget=budget)
        items = {match[1]: match[0] for match in _ITEM.finditer(context.text)}
        needs = {_id(key)[:8] for key in task["needs"]}
        needed += len(needs)
        held += len(needs & items.keys())
        readable += sum(statements[key] in items.get(key, "") for key in needs)
        tokens += context.tokens
        noise += sum(estimate_tokens(items[key]) for key in items.keys() - needs - standing)
    shares = (held / needed, readable / needed, tokens / len(tasks), noise / max(tokens, 1))
    return ContextScore(len(tasks), len(memories), budget, needed, *shares)


def _load_memories(book: Lorebook) -> list[Record]:
    with book.views.open() as view, view.change() as change:
        if not view.index.size():
            for row in _rows(_CORPUS):
                change.add(from_data(_fields(row)))
    book.index()
    with book.views.open() as view:
        return [stored.record for stored in view.select(Filter(kinds=["memory"]))]


def _rows(path: Path) -> list[dict[str, Any]]:
    return [row for _, row in read_jsonl(path)]


def _id(key: str) -> str:
    """A real UUID, since a short key would take less of the budget than a real memory's id does."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, key))


def _fields(row: dict[str, Any]) -> dict[str, Any]:
    about = row["metadata"]
    return {
        "id": _id(row["_id"]),
        "title": row["title"],
        "statement": row["text"],
        "created": about["created_at"],
        "links": [_id(key) for key in about.get("links", [])],
        "metadata": {"severity": about["severity"]} if "severity" in about else {},
        **{key: about[key] for key in ("type", "tags", "importance")},
    }
