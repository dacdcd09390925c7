"""The context assembler: what an agent should know before a task, within a budget of tokens."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from lorebook import limits
from lorebook.context import alerts, sections
from lorebook.context.candidates import (
    BLOCKING,
    INVARIANTS,
    LAPSED,
    STANDING,
    Candidate,
    Standing,
    judge,
    listed,
    select,
)
from lorebook.context.files import likely_files
from lorebook.context.forms import is_title_line, quoted, shrinking
from lorebook.context.packer import UNCOUNTED, Group, Item, Need, Packed, Packer
from lorebook.context.passages import passages
from lorebook.context.tokens import estimate_tokens
from lorebook.errors import InvalidInput
from lorebook.memory.conflicts import Conflicts
from lorebook.model.filter import Filter
from lorebook.model.record import LIVE, Record, normalise_tag, short_id
from lorebook.model.values import as_choice, as_names, as_text
from lorebook.retrieval.search import search
from lorebook.sources.registry import KINDS
from lorebook.text.display import one_line
from lorebook.view import View, Views

if TYPE_CHECKING:
    from lorebook.model.values import Names

DEFAULT_BUDGET = 2000
_DEFAULT_KINDS = ("memory", "code", "document", "commit", "row", "conversation")
"""Named one by one, so that what strangers wrote, as in issues, comes only when it is asked for."""
_LINE_TOKENS = 25  # About what an item's title takes.
_FEWEST_HITS, _MOST_HITS = 60, 200
_TOKENS_PER_LEADER = 110  # A statement with its title and date takes about 65.
_TOKENS_PER_FILE = 600
_TOKENS_PER_INVARIANT = 400  # Those beyond one for so many, unless they bear on the task, wait for the hits.
_MORE = Group("more item", "raise the budget")


@dataclass(frozen=True)
class Choice:
    """What became of one candidate."""

    id: str
    title: str
    section: str
    shown: str
    """`full`, `short` or `line`; or, if left out, `no room`, `duplicate`, `temporary` or `irrelevant`."""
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
    files: tuple[str, ...] = ()
    """The paths that the task will probably touch."""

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
            "files": list(self.files),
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
    kinds: tuple[str, ...]
    budget: int
    quiet: bool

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
        kinds: Names = None,
        budget: int | None = None,
        current_task: str | None = None,
        explain: bool = False,
        quiet: bool = False,
        calls: Mapping[str, str] | None = None,
    ) -> Context:
        """The context for a task in plain words. `current_task`, as in totem, is more text about it.

        `tags` and `files` bring the memories that have them, and `types` leaves other types out.
        `kinds` are those of entry that are searched; by default, all but tasks and issues.
        A `quiet` context holds only strong hits and nothing that shows unasked, so it is often empty.
        Counts of what is left out name commands; `calls` gives others by noun, such as a tool for "conflict".
        """
        if (budget := DEFAULT_BUDGET if budget is None else budget) < 1:
            raise InvalidInput(
                f"a budget is a number of tokens from 1 up, not {budget}; the default is {DEFAULT_BUDGET}"
            )
        wanted = tuple(as_choice(name, [kind for kind in KINDS if kind != "task"]) for name in as_names(kinds))
        request = _Request(
            "\n".join(dict.fromkeys(filter(None, (as_text(text or "").strip() for text in (task, current_task))))),
            tuple(dict.fromkeys(map(normalise_tag, as_names(tags)))),
            as_names(files),
            tuple(as_choice(name, list(sections.OF_TYPE)) for name in as_names(types)),
            wanted or (("memory",) if as_names(types) else _DEFAULT_KINDS),
            budget,
            quiet,
        )
        with self._views.open() as view:
            return self._assemble(view, request, calls or {}, explain=explain)

    def _assemble(self, view: View, request: _Request, calls: Mapping[str, str], *, explain: bool) -> Context:
        budget, quiet = request.budget, request.quiet
        notes = alerts.Alerts(request.most)
        hits, irrelevant = _search(view, request, notes)
        totals: Counter[Group] = Counter()
        asked, standing = ([], []) if quiet else (_listed(view, request), self._standing(view, request, totals))
        with_files = "code" in request.kinds and not quiet
        files = (
            likely_files(view, request.task, request.files, max(budget // _TOKENS_PER_FILE, 2)) if with_files else []
        )
        kinds = [kind for kind in request.kinds if not (quiet and kind == "conversation")]
        found = passages(view, request.task, kinds, request.files, budget)
        anchored = [candidate for file in files for candidate in file.memories]
        chosen = select(view, [*hits, *anchored, *standing, *asked], request.tags, max(budget // _TOKENS_PER_LEADER, 3))
        candidates, problems = chosen.chosen, view.problems()
        answered = bool(chosen.leaders or found or files)
        if not quiet:
            near = [c.id for c in candidates if c.id in chosen.leaders][: request.most]
            notes.add_conflicts(self._conflicts, near, others=True)
            notes.add_stale(candidates)
            if request.task and request.kinds != ("memory",):
                notes.add_skipped([problem for problem in problems if problem.is_fault or not answered])
        if answered or not quiet:
            notes.add_unreadable(problems)
        items = {
            _item(c, leads=c.id in chosen.leaders, disputed=quiet or c.id in notes.disputed or c.id in chosen.newer): c
            for c in candidates
        }
        far = [item for item, c in items.items() if c.standing is INVARIANTS and not (c.similarity or c.asked)]
        waiting = set(far[max(budget // _TOKENS_PER_INVARIANT, 1) :])
        items = {replace(i, need=Need.SPARE, score=1 + i.score) if i in waiting else i: c for i, c in items.items()}
        unlisted = totals - Counter(item.group for item in items) + notes.unlisted + Counter({LAPSED: chosen.lapsed})
        echo = [] if quiet else _echo(request, found=answered)
        packer = Packer(sections.IN_ORDER, budget, estimate_tokens, calls=calls)
        packed = packer.pack([*items, *(file.item() for file in files), *found, *echo, *notes.items], unlisted)
        text = "" if quiet and not packed.shown else packed.text
        choices = [_choice(item, c.record.title, _why(c, request), packed, c.record) for item, c in items.items()]
        choices += [
            _choice(item, hit.title, f"a strong match of kind {hit.kind}", packed) for item, hit in found.items()
        ]
        taken = {choice.id for choice in choices} | {c.id for c, _, _ in chosen.left_out}
        left_out = [*chosen.left_out, *((c, "irrelevant", c.reason) for c in irrelevant if c.id not in taken)]
        choices += [
            Choice(c.id, one_line(c.record.title), "", fate, round(c.score, 4), why)
            for c, fate, why in left_out
            if explain or fate != "irrelevant"
        ]
        return Context(
            text,
            estimate_tokens(text),
            budget,
            tuple(choices),
            tuple(candidate.id for candidate in candidates if candidate.stale),
            tuple(notes.conflicts),
            tuple(notes.warnings),
            explain,
            tuple(file.path for file in files),
        )

    def _standing(self, view: View, request: _Request, totals: Counter[Group]) -> list[Candidate]:
        """The most important of each kind. `totals` gets the number of a kind that has more."""
        found, version = [], view.index.version()
        for kind in STANDING:
            if kind is BLOCKING or not request.types or kind.type in request.types:
                ids, totals[kind.group] = self._standing_ids(kind, request.most, version)
                covered = (stored for stored in view.by_id(ids).values() if kind.covers(stored.record))
                found += [listed(stored, f"always shown: {kind.reason}") for stored in covered]
        return found

    def _find_standing(self, kind: Standing, most: int, version: object) -> tuple[list[str], int]:
        """This scans a whole type, so the answer is kept for each `version` of the index."""
        with self._views.open() as view:
            ids = [stored.record.id for stored in view.select(kind.filter, "importance", most)]
            return ids, view.count(kind.filter) if len(ids) == most else 0


def _search(view: View, request: _Request, notes: alerts.Alerts) -> tuple[list[Candidate], list[Candidate]]:
    """Memories are searched by themselves, so that no number of commits or files can push one out."""
    if not (request.task or request.files) or "memory" not in request.kinds:
        return [], []
    limit = min(max(request.budget // (2 * _LINE_TOKENS), _FEWEST_HITS), _MOST_HITS)
    query = " ".join((request.task, *request.tags))
    results = search(view, query, limit=limit, kinds="memory", types=request.types, files=request.files, for_task=True)
    if results.about_vectors and not request.quiet:
        notes.add_notices([results.about_vectors])
    return judge(view, results, strict=request.quiet)


def _listed(view: View, request: _Request) -> list[Candidate]:
    """The memories with the given tags; or, where nothing at all is asked, the most important ones."""
    if not request.tags and (request.task or request.files):
        return []
    wanted = Filter(kinds=["memory"], types=request.types, statuses=LIVE, tags=request.tags)
    found = view.select(wanted, "importance", request.most * (1 if request.task else 3))
    reason = "has a given tag" if request.tags else "among the most important"
    return [listed(stored, reason, asked=True) for stored in found]


def _item(candidate: Candidate, *, leads: bool, disputed: bool) -> Item:
    kind = candidate.standing
    section = sections.OF_TYPE.get(candidate.record.type, sections.NOTES)
    item = candidate.item(section, kind.group if kind else _MORE, leads=leads, disputed=disputed)
    if kind is BLOCKING:
        return replace(item, section=sections.BLOCKING_AMBIGUITIES, score=alerts.URGENT + item.score)
    return item


def _echo(request: _Request, *, found: bool) -> list[Item]:
    """The task, and a word if nothing bears on it."""
    forms = shrinking(quoted(request.task, 300), quoted(one_line(request.task, 60)))
    items = [Item("", sections.TASK, forms, UNCOUNTED, alerts.URGENT - 0.1, Need.ALWAYS)] if request.task else []
    return items if found else [*items, Item("", alerts.NOTICES, ("- Nothing relevant is stored.",), UNCOUNTED)]


def _why(candidate: Candidate, request: _Request) -> str:
    record, reasons = candidate.record, [candidate.reason]
    reasons += [f"always shown: {kind.reason}"] if (kind := candidate.standing) else []
    reasons += [f"tag {tag}" for tag in request.tags if tag in record.tags]
    reasons.append(f"importance {record.importance:g}")
    reasons += ["stale, which halves its score"] * candidate.stale
    return "; ".join(dict.fromkeys(reasons))


def _choice(item: Item, title: str, why: str, packed: Packed, record: Record | None = None) -> Choice:
    if (form := packed.shown.get(item)) is None:
        shown = "no room"
    elif record and is_title_line(record, form):
        shown = "line"
    else:
        shown = "full" if form == item.forms[0] else "short"
    return Choice(item.key, one_line(title), item.section.heading, shown, round(item.score, 4), one_line(why))
