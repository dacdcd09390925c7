"""The context assembler: what an agent should know before a task, within a budget of tokens."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from lorebook import limits
from lorebook.catalog import Selection
from lorebook.context import alerts, sections
from lorebook.context.candidates import BLOCKING, STANDING, Candidate, Standing, scored
from lorebook.context.packer import Group, Item, Need, Packed, Packer
from lorebook.context.quoting import quoted, shrinking
from lorebook.context.relevance import Verdict, judge
from lorebook.context.result import Choice, Context
from lorebook.context.tokens import estimate_tokens
from lorebook.errors import InvalidInput
from lorebook.memory.conflicts import Conflicts
from lorebook.memory.lifecycle import LIVE
from lorebook.model.record import normalise_tag, short_id
from lorebook.model.values import as_choice, as_names, as_text
from lorebook.text.display import one_line
from lorebook.view import Views
from lorebook.workspace import Workspace

if TYPE_CHECKING:
    from lorebook.model.values import Names

DEFAULT_BUDGET = 2000
_KINDS = ("memory", "document", "commit", "row")
_LINE_TOKENS = 25  # About what an item's shortest form takes.
_FEWEST_HITS, _MOST_HITS = 60, 200
_TOKENS_PER_HIT = 32  # The hits beyond one for so many tokens get only the room that is left over.
_TOKENS_PER_LEADER = 500  # The best hits show their statement, since a title may name a subject and not the fact.
_MORE = Group("more item", "raise the budget")
_ECHO = Group("", "")


@dataclass(frozen=True)
class _Request:
    task: str
    tags: tuple[str, ...]
    files: tuple[str, ...]
    types: tuple[str, ...]
    budget: int
    quiet: bool

    @property
    def most(self) -> int:
        """How many items of one kind could be shown."""
        return min(max(self.budget // (3 * _LINE_TOKENS), 10), limits.HITS)


class ContextAssembler:
    def __init__(self, views: Views) -> None:
        workspace = Workspace(views)
        conflicts = Conflicts(views)
        self._workspace, self._catalog, self._conflicts = workspace, workspace.catalog, conflicts
        self._standing_ids = lru_cache(maxsize=16)(self._find_standing)

    def __call__(
        self,
        task: str | None = None,
        *,
        tags: Names = None,
        files: Names = None,
        types: Names = None,
        budget: int | None = None,
        current_task: str | None = None,
        explain: bool = False,
        quiet: bool = False,
        calls: Mapping[str, str] | None = None,
    ) -> Context:
        """The context for a task in plain words. `current_task`, as in totem, is more text about it.

        `tags` and `files` bring the memories that have them, and `types` leaves other types out.
        A `quiet` context holds only strong hits and nothing that shows unasked, so it is often empty.
        Counts of what is left out name commands; `calls` gives others by noun, such as a tool for "conflict".
        """
        if (budget := DEFAULT_BUDGET if budget is None else budget) < 1:
            raise InvalidInput(
                f"a budget is a number of tokens from 1 up, not {budget}; the default is {DEFAULT_BUDGET}"
            )
        request = _Request(
            "\n".join(dict.fromkeys(filter(None, (as_text(text or "").strip() for text in (task, current_task))))),
            tuple(dict.fromkeys(map(normalise_tag, as_names(tags)))),
            as_names(files),
            tuple(as_choice(name, list(sections.OF_TYPE)) for name in as_names(types)),
            budget,
            quiet,
        )
        self._catalog.refresh()
        notes = alerts.Alerts(request.most)
        verdicts = self._search(request, notes)
        hits = [Candidate.found(verdict) for verdict in verdicts if verdict.relevant]
        totals: Counter[Group] = Counter()
        listed, standing = ([], []) if quiet else (self._listed(request), self._standing(request, totals))
        candidates = scored([*hits, *standing, *listed], self._workspace, request.tags)
        leading = _leading(request, hits, listed)
        items = {_item(c, wanted=c.id in leading): c for c in candidates}
        if not quiet:
            near = [c for c in candidates if c.id in leading][: request.most]
            notes.add_conflicts(self._conflicts, near, others=True)
            notes.add_stale(candidates)
        if candidates or not quiet:
            notes.add_unreadable(self._catalog.problems())
        unlisted = totals - Counter(item.group for item in items) + notes.unlisted
        echo = [] if quiet else _echo(request, found=bool(hits or listed))
        leaders = max(budget // _TOKENS_PER_LEADER, 1)
        packer = Packer(sections.IN_ORDER, budget, estimate_tokens, leaders=leaders, calls=calls or {})
        packed = packer.pack([*items, *echo, *notes.items], unlisted)
        text = "" if quiet and not packed.shown else packed.text
        choices = [_choice(item, candidate, packed, request) for item, candidate in items.items()]
        return Context(
            text,
            estimate_tokens(text),
            budget,
            (*choices, *(_rejected(verdicts, candidates) if explain else ())),
            tuple(candidate.id for candidate in candidates if candidate.stale),
            tuple(notes.conflicts),
            tuple(notes.warnings),
            explain,
        )

    def _search(self, request: _Request, notes: alerts.Alerts) -> list[Verdict]:
        if not (request.task or request.files):
            return []
        limit = min(max(request.budget // (2 * _LINE_TOKENS), _FEWEST_HITS), _MOST_HITS)
        query = " ".join((request.task, *request.tags))
        kinds = ("memory",) if request.types else _KINDS
        results = self._workspace.search(query, limit, kinds=kinds, types=request.types, files=request.files)
        if not request.quiet:
            notes.add_notices(alerts.about_vectors(results))
        return judge(results, strict=request.quiet)

    def _standing(self, request: _Request, totals: Counter[Group]) -> list[Candidate]:
        """The most important of each kind. `totals` gets the number of a kind that has more."""
        found, version = [], self._catalog.view.index.version()
        for kind in _standing_kinds(request):
            ids, totals[kind.group] = self._standing_ids(kind, request.most, version)
            records = self._catalog.by_id(ids).values() if ids else ()
            found += [Candidate.listed(s, f"always shown: {kind.reason}") for s in records if kind.covers(s.record)]
        return found

    def _find_standing(self, kind: Standing, most: int, version: object) -> tuple[list[str], int]:
        """This scans a whole type, so the answer is kept for each `version` of the index."""
        selection = kind.selection(most)
        ids = [stored.record.id for stored in self._catalog.select(selection)]
        total = self._catalog.count(replace(selection, limit=None))[0][0] if len(ids) == most else 0
        return ids, total

    def _listed(self, request: _Request) -> list[Candidate]:
        """The memories with the given tags; or, where nothing at all is asked, the most important ones."""
        if not request.tags and (request.task or request.files):
            return []
        most = request.most * (1 if request.task else 3)
        selection = Selection(
            kind="memory", types=request.types, statuses=LIVE, tags=request.tags, order="importance", limit=most
        )
        reason = "has a given tag" if request.tags else "among the most important"
        return [Candidate.listed(stored, reason) for stored in self._catalog.select(selection)]


def _leading(request: _Request, hits: list[Candidate], listed: list[Candidate]) -> set[str]:
    """What was asked for. Other hits get only the room that is left over."""
    if request.task:
        hits = hits[: max(request.budget // _TOKENS_PER_HIT, 3)]
    return {candidate.id for candidate in (*hits, *listed)}


def _standing_kinds(request: _Request) -> list[Standing]:
    return [kind for kind in STANDING if kind is BLOCKING or not request.types or kind.type in request.types]


def _item(candidate: Candidate, *, wanted: bool) -> Item:
    record = candidate.record
    section = sections.OF_TYPE.get(record.type, sections.NOTES) if record else sections.SOURCES
    if BLOCKING.covers(record):
        item = candidate.item(sections.BLOCKING_AMBIGUITIES, BLOCKING.group, Need.ALWAYS)
        return replace(item, score=alerts.URGENT + item.score, relevant=wanted)
    if kind := next((kind for kind in STANDING if kind.covers(record)), None):
        return replace(candidate.item(section, kind.group, Need.ALWAYS), relevant=wanted)
    return candidate.item(section, _MORE, Need.WANTED if wanted else Need.SPARE)


def _echo(request: _Request, *, found: bool) -> list[Item]:
    """The task, and a word if nothing bears on it."""
    forms = shrinking(quoted(request.task, 300), quoted(one_line(request.task, 60)))
    items = [Item("", sections.TASK, forms, _ECHO, alerts.URGENT - 0.1, Need.ALWAYS)] if request.task else []
    return items if found else [*items, Item("", alerts.NOTICES, ("- Nothing relevant is stored.",), _ECHO)]


def _choice(item: Item, candidate: Candidate, packed: Packed, request: _Request) -> Choice:
    reasons = [candidate.reason]
    if record := candidate.record:
        reasons += [f"always shown: {kind.reason}" for kind in STANDING if kind.covers(record)]
        reasons += [f"tag {tag}" for tag in request.tags if tag in record.tags]
        reasons.append(f"importance {record.importance:g}")
    if candidate.stale:
        reasons.append("stale, which halves its score")
    if twin := packed.duplicates.get(item):
        shown, reasons = "duplicate", [f"says the same as {short_id(twin.key)}"]
    elif (form := packed.shown.get(item)) is None:
        shown = "no room"
    elif form == item.forms[0]:
        shown = "full"
    else:
        shown = "line" if form == item.forms[-1] else "short"
    why = one_line("; ".join(dict.fromkeys(reasons)))
    return Choice(candidate.id, one_line(candidate.title), item.section.heading, shown, round(candidate.score, 4), why)


def _rejected(verdicts: Sequence[Verdict], candidates: Sequence[Candidate]) -> list[Choice]:
    taken = {candidate.id for candidate in candidates}
    left = (verdict for verdict in verdicts if verdict.hit.id not in taken)
    return [Choice(v.hit.id, one_line(v.hit.title), "", "irrelevant", 0.0, v.reason) for v in left]
