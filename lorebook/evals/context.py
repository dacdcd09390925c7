"""The context score: the share of the memories that a task needs which its context holds."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lorebook.book import Lorebook
from lorebook.context.assembler import Context
from lorebook.context.candidates import Candidate, totem_score
from lorebook.context.packer import Group, Packer
from lorebook.context.sections import IN_ORDER, OF_TYPE
from lorebook.context.tokens import estimate_tokens
from lorebook.evals.dataset import FIXTURES
from lorebook.evals.runner import Setup
from lorebook.model.filter import Filter
from lorebook.model.record import Stored
from lorebook.model.record_data import from_data
from lorebook.sources.corpus import read_jsonl
from lorebook.store.files import short_digest

_PROJECT = FIXTURES / "ticketing"
_CORPUS = _PROJECT / "corpus.jsonl"
BUDGET = 1000


@dataclass(frozen=True)
class ContextScore:
    tasks: int
    memories: int
    budget: int
    needed: int
    held: float
    """The share of the needed memories that are in their task's context, if only as a line."""
    held_in_full: float
    baseline: float
    baseline_in_full: float
    """The same for totem's formula alone, with word overlap as its similarity, through the same packer."""


def score_context(setup: Setup, budget: int = BUDGET) -> ContextScore:
    """On the fixture project, whose memories are kept in the cache for as long as they do not change."""
    with setup.open_for(_PROJECT / short_digest(_CORPUS.read_text("utf-8"))) as book:
        return _score(book, _load_memories(book), _rows(_PROJECT / "tasks.jsonl"), budget)


def _score(book: Lorebook, memories: Sequence[Stored], tasks: Sequence[dict[str, Any]], budget: int) -> ContextScore:
    needs = [{_id(key) for key in task["needs"]} for task in tasks]
    ours = [_shown(book.context(task["text"], tags=task.get("tags"), budget=budget)) for task in tasks]
    totems = [_by_word_overlap(memories, task["text"], task.get("tags", []), budget) for task in tasks]
    shares = (*_shares(needs, ours), *_shares(needs, totems))
    return ContextScore(len(tasks), len(memories), budget, sum(map(len, needs)), *shares)


def _load_memories(book: Lorebook) -> list[Stored]:
    with book.views.open() as view, view.change() as change:
        if not view.index.size():
            for row in _rows(_CORPUS):
                change.add(from_data(_fields(row)))
    book.index()
    with book.views.open() as view:
        return view.select(Filter(kinds=["memory"]))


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


def _shown(context: Context) -> dict[str, bool]:
    """For each memory in a context, whether it is there in full."""
    return {choice.id: choice.shown == "full" for choice in context.choices if choice.selected}


def _by_word_overlap(memories: Iterable[Stored], task: str, tags: Sequence[str], budget: int) -> dict[str, bool]:
    wanted, scores = set(task.lower().split()), []
    for stored in memories:
        record = stored.record
        overlap = len(wanted & set(f"{record.title} {record.statement} {record.details}".lower().split()))
        scores.append((totem_score(record, overlap / len(wanted), tags, None), record.id, stored))
    items = [
        replace(Candidate.listed(stored, ""), score=score).item(OF_TYPE[stored.record.type], Group("", ""))
        for score, _, stored in sorted(scores, reverse=True)[: budget // 10]
    ]
    packed = Packer(IN_ORDER, budget, estimate_tokens).pack(items)
    return {item.key: form == item.forms[0] for item, form in packed.shown.items()}


def _shares(needs: Sequence[set[str]], contexts: Sequence[dict[str, bool]]) -> tuple[float, float]:
    held = [shown.get(key) for needed, shown in zip(needs, contexts, strict=True) for key in needed]
    return (len(held) - held.count(None)) / len(held), held.count(True) / len(held)
