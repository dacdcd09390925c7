"""A brief as text within a budget, and as JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from lorebook.about.brief import Anchored, Brief, brief_named
from lorebook.about.history import Commit, History
from lorebook.about.subject import Subject
from lorebook.about.users import User
from lorebook.answer import Answer
from lorebook.context.forms import claim_of
from lorebook.context.tokens import estimate_tokens
from lorebook.errors import InvalidInput
from lorebook.memory.results import item_json
from lorebook.model.entry import UNTRUSTED, Entry
from lorebook.text.dates import format_day, format_time
from lorebook.text.display import counted, one_line
from lorebook.view import View

BUDGET = 1000
_LEAST_BUDGET = 200
_MOST_IN_JSON = 100
_LEFT_OUT = {"generated": "generated, so edits may be overwritten", "lock": "a lock file", "binary": "binary"}
_TEMPLATE = re.compile(r"(?:^|(?<=: ))(?:#+ |[-*] \[[ xX]\] ).*", re.MULTILINE)
_NO_REASON = re.compile(
    r"\W*(?:(?:fix(?:es)?|closes?|refs?|see|resolves)\W*)?(?:#\d+|https?://\S+)\W*|[\w-]+: \S+|[\w-]+-by: .*|\W*", re.I
)


@dataclass(frozen=True)
class _Part:
    heading: str
    lines: Sequence[str]
    share: int
    """How many of its lines it gets in each round, while there is room."""
    nothing: str = ""
    places: Sequence[int] = ()
    """Where each line goes, if the lines are not shown in the order in which they get their room."""


def about(view: View, name: str, budget: int = BUDGET) -> Answer:
    if budget < _LEAST_BUDGET:
        raise InvalidInput(f"the budget must be at least {_LEAST_BUDGET} tokens, not {budget}")
    found = brief_named(view, name)
    return Answer(_json(found), brief_text(found, budget), found)


def brief_text(found: Brief, budget: int = BUDGET) -> str:
    """The parts take turns, so each shows its first items. Stored text never starts a line."""
    subject, history = found.subject, found.history
    unused = "none found" if found.is_indexed else "unknown, since this code is not indexed"
    nothing = unused if subject.outline and subject.outline.symbols else ""
    general = [one_line(rule.path) for rule in found.rules if rule.reach == "project"]
    rules = [
        f"[{one_line(r.path)}:{r.line}] {one_line(r.text.lstrip('-*+ '), 240)}"
        for r in found.rules
        if r.reach != "project"
    ]
    parts = [
        _Part("Memories", [*map(_memory, found.memories)], 3),
        _Part("Rules", rules + [f"For the whole project: {', '.join(general[:5])}"] * bool(general), 2),
        _commits(history),
        _Part(f"Discussed in ({UNTRUSTED})", [*map(_discussion, found.discussions)], 1),
        _Part("Tests", [_user(user, subject) for user in found.tests], 1, nothing),
        _Part("Used by", [_user(user, subject) for user in found.users], 1, nothing),
        _Part(
            "Changes with", [f"{one_line(c.path)} ({c.together} of {c.commits} commits)" for c in found.companions], 1
        ),
    ]
    head = [*_heading(subject), *filter(None, [history.note])]
    shown = [0] * len(parts)

    def is_over() -> bool:
        return sum(estimate_tokens(f"{line}\n") for line in _lines(head, parts, shown)) > budget

    while is_over() and len(head[0]) > 20:
        head = head[:-1] or [one_line(head[0], len(head[0]) * 3 // 4)]
    for _ in range(max(5, budget // 200)):
        for at, part in enumerate(parts):
            for _ in range(min(part.share, len(part.lines) - shown[at])):
                shown[at] += 1
                shown[at] -= is_over()
    return "\n".join(_lines(head, parts, shown))


def _lines(head: list[str], parts: list[_Part], shown: list[int]) -> Iterator[str]:
    yield from head
    for part, count in zip(parts, shown, strict=True):
        if part.lines:
            yield f"{part.heading}{f' ({count} of {len(part.lines)})' if count < len(part.lines) else ''}:"
            placed = sorted(zip(part.places or range(count), part.lines[:count], strict=False))
            yield from (f"- {line}" for _, line in placed)
        elif part.nothing:
            yield f"{part.heading}: {part.nothing}"


def _heading(subject: Subject) -> Iterator[str]:
    names = list(dict.fromkeys(symbol.name for symbol in subject.symbols))
    if len(names) == 1:
        what = f"{subject.symbols[0].kind} {names[0]}"
    elif not subject.exists:
        what = "no longer exists"
    else:
        size = counted(subject.length, "line") if subject.length and not subject.spans else ""
        what = ", ".join(filter(None, (*names[:5], "…" * bool(names[5:]), size, _LEFT_OUT.get(subject.left_out))))
    yield one_line(f"About {subject.location}" + f" ({what})" * bool(what))
    if len(names) == 1 and (doc := next((symbol.doc for symbol in subject.symbols if symbol.doc), "")):
        yield f"  | {one_line(doc, 200)}"
    yield from (f"Note: {note}" for note in subject.notes)


def _memory(anchored: Anchored) -> str:
    memory, record = anchored.memory, anchored.memory.record
    troubles = [sighting.trouble for sighting in memory.sightings if sighting.stale]
    stale = f", STALE{': ' + troubles[0] if troubles else ''}" * (memory.status == "potentially_stale")
    day = f", {format_day(record.as_of)}" if record.as_of else ""
    places = [sighting.location for sighting in memory.sightings if not sighting.stale] or record.files
    where = f" ({', '.join(places[:2])})" if places and not troubles else ""
    return one_line(f"[{record.short_id}] ({record.type}{day}{stale}) {one_line(claim_of(record), 300)}{where}")


def reason_of(commit: Entry) -> str:
    """The first paragraph of the message's body that says more than its subject, a link or a trailer does."""
    for paragraph in re.split(r"\n\s*\n", commit.body[:3000]):
        lines = (line.strip().removeprefix("* ") for line in paragraph.split("\n"))
        said = [line for line in lines if not _NO_REASON.fullmatch(line[:300]) and line not in commit.title]
        if said:
            return one_line(" ".join(said), 200)
    return ""


def _commits(history: History) -> _Part:
    commits, places = history.most_telling, {commit.entry.key: at for at, commit in enumerate(history.commits)}
    lines, order = [*map(_commit, commits)], [places[commit.entry.key] for commit in commits]
    if runs := ", ".join(f"{a}-{b}" if b > a else str(a) for a, b in history.uncommitted):
        lines, order = [one_line(f"Not committed: lines {runs}", 200), *lines], [-1, *order]
    return _Part("Commits", lines, 1, places=order)


def _commit(commit: Commit) -> str:
    entry, reason = commit.entry, reason_of(commit.entry)
    facts = filter(None, (entry.time and format_day(entry.time), commit.lines and counted(commit.lines, "line")))
    return f"[{entry.short_id}] ({', '.join(map(str, facts))}) {one_line(entry.title, 120)}" + f" | {reason}" * bool(
        reason
    )


def _discussion(entry: Entry) -> str:
    day = f"({format_day(entry.time)}) " if entry.time else ""
    said = filter(None, (one_line(entry.title, 120), _opening(entry)))
    return one_line(f"[{entry.key}] {day}{' | '.join(said)}")


def _opening(entry: Entry) -> str:
    """Without the headings and check boxes of a template."""
    return one_line(_TEMPLATE.sub(" ", entry.body[:3000]), 200)


def _user(user: User, subject: Subject) -> str:
    if subject.symbols and user.places:
        within = [name for _, name in user.places if name]
        # A test's class or outer titles mostly repeat its file's name.
        short = [name.rpartition(" > " if " " in name else ".")[2] if user.is_test else name for name in within]
        said = ", ".join(one_line(name, 60) for name in short[:2]) + f" +{len(within) - 2}" * (len(within) > 2)
        first = next((line for line, name in user.places if name), user.places[0][0])
        return one_line(f"{user.path}:{first} {said}" + " (may be a namesake)" * user.is_doubtful)
    if subject.symbols:
        return one_line(f"{user.path} (tests its file)")
    names = ", ".join(user.names[:3]) + f" +{len(user.names) - 3}" * (len(user.names) > 3)
    return one_line(user.path + f" ({names})" * bool(names))


def _json(found: Brief) -> dict[str, Any]:
    subject, history = found.subject, found.history
    lists = {
        "memories": [item_json(it.memory.stored, it.memory.sightings) | {"by": it.by} for it in found.memories],
        "rules": [asdict(rule) | {"text": rule.text[:1000]} for rule in found.rules],
        "commits": [
            _entry_json(c.entry) | {"reason": reason_of(c.entry), "lines": c.lines or None} for c in history.commits
        ],
        "discussions": [_entry_json(it) | {"text": _opening(it), "untrusted": True} for it in found.discussions],
        "tests": [*map(_user_json, found.tests)],
        "users": [*map(_user_json, found.users)],
        "changesWith": [*map(asdict, found.companions)],
    }
    return {
        "path": subject.path,
        "location": subject.location,
        "kind": "folder" if subject.is_folder else "file",
        "exists": subject.exists,
        "lines": [*map(list, subject.spans)],
        "symbols": [{"name": s.name, "kind": s.kind, "startLine": s.start, "endLine": s.end} for s in subject.symbols],
        "uncommitted": [*map(list, history.uncommitted)],
        "notes": [*subject.notes, *filter(None, [history.note])],
        **{name: items[:_MOST_IN_JSON] for name, items in lists.items()},
        "omitted": {name: len(items) - _MOST_IN_JSON for name, items in lists.items() if items[_MOST_IN_JSON:]},
    }


def _entry_json(entry: Entry) -> dict[str, Any]:
    return {"id": entry.key, "time": format_time(entry.time) if entry.time else None, "title": entry.title}


def _user_json(user: User) -> dict[str, Any]:
    places = [{"line": line, "symbol": name or None} for line, name in user.places[:10]]
    return {
        "path": user.path,
        "imports": user.imports,
        "names": user.names,
        "places": places,
        "sure": not user.is_doubtful,
    }
