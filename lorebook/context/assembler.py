"""The context assembler: what an agent should know before a task, within a budget of tokens."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from lorebook import limits
from lorebook.context import alerts, sections
from lorebook.context.candidates import BLOCKING, STANDING, Candidate, Standing, judge, scored
from lorebook.context.forms import quoted, shrinking
from lorebook.context.packer import Group, Item, Need, Packed, Packer
from lorebook.context.tokens import estimate_tokens
from lorebook.errors import InvalidInput
from lorebook.memory.conflicts import Conflicts
from lorebook.model.filter import Filter
from lorebook.model.record import LIVE, normalise_tag, short_id
from lorebook.model.values import as_choice, as_names, as_text
from lorebook.retrieval.search import search
from lorebook.text.display import one_line
from lorebook.view import View, Views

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
class Choice:
    """What became of one candidate."""

    id: str
    title: str
    section: str
    shown: str
    """`full`, `short` or `line`; or, if left out, `no room`, `duplicate` or `irrelevant`."""
    score: float
    why: str

    @property
    def selected(self) -> bool:
        return self.shown in ("full", "short", "line")


@dataclass(frozen=True)
class Context:
    text: str
    tokens: int
    """The estimate for the whole text, which is at most the budget."""
    budget: int
    choices: tuple[Choice, ...] = ()
    """Best first. With `explain`, the hits that were judged irrelevant follow."""
    stale_ids: tuple[str, ...] = ()
    conflicts: tuple[dict[str, Any], ...] = ()
    warnings: tuple[str, ...] = ()
    explained: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def selected_ids(self) -> list[str]:
        return [choice.id for choice in self.choices if choice.selected]

    @property
    def omitted_ids(self) -> list[str]:
        """What belonged in the context and found no room."""
        return [choice.id for choice in self.choices if choice.shown == "no room"]

    def explanation(self) -> str:
        lines = [f"{self.tokens:,} of {self.budget:,} tokens used."]
        for choice in self.choices:
            lines.append(f"{choice.shown:10} {choice.score:.2f} [{one_line(short_id(choice.id))}] {choice.title}")
            lines.append(f"{'':15} {choice.why}")
        return "\n".join(lines)

    def report(self) -> str:
        """The text, followed by the explanation if one was asked for. That is outside the budget."""
        return f"{self.text}\n\n## WHY\n{self.explanation()}".lstrip() if self.explained else self.text

    def to_json(self) -> dict[str, Any]:
        data = {
            "context": self.text,
            "selectedIds": self.selected_ids,
            "omittedIds": self.omitted_ids,
            "conflicts": list(self.conflicts),
            "warnings": list(self.warnings),
            "staleIds": list(self.stale_ids),
            "budget": self.budget,
            "estimatedTokens": self.tokens,
        }
        return data | ({"choices": [asdict(choice) for choice in self.choices]} if self.explained else {})


@dataclass(frozen=True)
class _Request:
    task: str
    tags: tuple[str, ...]
    files: tuple[str, ...]
    types: tuple[str, ...]
    budget: int
    quiet: bool
    kinds: tuple[str, ...]

    @property
    def most(self) -> int:
        """How many items of one kind could be shown."""
        return min(max(self.budget // (3 * _LINE_TOKENS), 10), limits.HITS)


class ContextAssembler:
    def __init__(self, views: Views) -> None:
        self._views, self._conflicts = views, Conflicts(views)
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
        kinds: Sequence[str] = _KINDS,
        calls: Mapping[str, str] | None = None,
    ) -> Context:
        """The context for a task in plain words. `current_task`, as in totem, is more text about it.

        `tags` and `files` bring the memories that have them, and `types` leaves other types out.
        `kinds` are those of the entries that are searched.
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
            tuple(kinds),
        )
        with self._views.open() as view:
            return self._assemble(view, request, calls or {}, explain=explain)

    def _assemble(self, view: View, request: _Request, calls: Mapping[str, str], *, explain: bool) -> Context:
        budget, quiet = request.budget, request.quiet
        notes = alerts.Alerts(request.most)
        judged = _search(view, request, notes)
        hits = [candidate for candidate in judged if candidate.relevant]
        totals: Counter[Group] = Counter()
        listed, standing = ([], []) if quiet else (_listed(view, request), self._standing(view, request, totals))
        candidates = scored(view, [*hits, *standing, *listed], request.tags)
        leading = _leading(request, hits, listed)
        items = {_item(c, wanted=c.id in leading): c for c in candidates}
        if not quiet:
            near = [c for c in candidates if c.id in leading][: request.most]
            notes.add_conflicts(self._conflicts, near, others=True)
            notes.add_stale(candidates)
        if candidates or not quiet:
            notes.add_unreadable(view.problems())
        unlisted = totals - Counter(item.group for item in items) + notes.unlisted
        echo = [] if quiet else _echo(request, found=bool(hits or listed))
        leaders = max(budget // _TOKENS_PER_LEADER, 1)
        packer = Packer(sections.IN_ORDER, budget, estimate_tokens, leaders=leaders, calls=calls)
        packed = packer.pack([*items, *echo, *notes.items], unlisted)
        text = "" if quiet and not packed.shown else packed.text
        choices = [_choice(item, candidate, packed, request) for item, candidate in items.items()]
        return Context(
            text,
            estimate_tokens(text),
            budget,
            (*choices, *(_rejected(judged, candidates) if explain else ())),
            tuple(candidate.id for candidate in candidates if candidate.stale),
            tuple(notes.conflicts),
            tuple(notes.warnings),
            explain,
        )

    def _standing(self, view: View, request: _Request, totals: Counter[Group]) -> list[Candidate]:
        """The most important of each kind. `totals` gets the number of a kind that has more."""
        found, version = [], view.index.version()
        for kind in STANDING:
            if kind is BLOCKING or not request.types or kind.type in request.types:
                ids, totals[kind.group] = self._standing_ids(kind, request.most, version)
                covered = (stored for stored in view.by_id(ids).values() if kind.covers(stored.record))
                found += [Candidate.listed(stored, f"always shown: {kind.reason}") for stored in covered]
        return found

    def _find_standing(self, kind: Standing, most: int, version: object) -> tuple[list[str], int]:
        """This scans a whole type, so the answer is kept for each `version` of the index."""
        with self._views.open() as view:
            ids = [stored.record.id for stored in view.select(kind.filter, "importance", most)]
            return ids, view.count(kind.filter) if len(ids) == most else 0


def _search(view: View, request: _Request, notes: alerts.Alerts) -> list[Candidate]:
    if not (request.task or request.files):
        return []
    limit = min(max(request.budget // (2 * _LINE_TOKENS), _FEWEST_HITS), _MOST_HITS)
    query = " ".join((request.task, *request.tags))
    kinds = ("memory",) if request.types else request.kinds
    results = search(view, query, limit=limit, kinds=kinds, types=request.types, files=request.files, for_task=True)
    if results.about_vectors and not request.quiet:
        notes.add_notices([results.about_vectors])
    return judge(results, strict=request.quiet)


def _listed(view: View, request: _Request) -> list[Candidate]:
    """The memories with the given tags; or, where nothing at all is asked, the most important ones."""
    if not request.tags and (request.task or request.files):
        return []
    wanted = Filter(kinds=["memory"], types=request.types, statuses=LIVE, tags=request.tags)
    found = view.select(wanted, "importance", request.most * (1 if request.task else 3))
    reason = "has a given tag" if request.tags else "among the most important"
    return [Candidate.listed(stored, reason) for stored in found]


def _leading(request: _Request, hits: list[Candidate], listed: list[Candidate]) -> set[str]:
    """What was asked for. Other hits get only the room that is left over."""
    if request.task:
        hits = hits[: max(request.budget // _TOKENS_PER_HIT, 3)]
    return {candidate.id for candidate in (*hits, *listed)}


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


def _rejected(judged: Sequence[Candidate], candidates: Sequence[Candidate]) -> list[Choice]:
    taken = {candidate.id for candidate in candidates}
    return [Choice(c.id, one_line(c.title), "", "irrelevant", 0.0, c.reason) for c in judged if c.id not in taken]
