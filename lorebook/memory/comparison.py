"""Which memories are the same, which look alike, and which contradict each other."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import combinations, groupby, pairwise
from typing import TypeVar

from lorebook.embedding.profiles import profile_of
from lorebook.index.interface import Changed, Filed, Pairs, Profile
from lorebook.memory.types import TYPES
from lorebook.model.record import (
    LIVE,
    Record,
    Stored,
)
from lorebook.store.files import digest, short_digest
from lorebook.store.history import wording
from lorebook.text.wording import differ_in_case, literals, plain, same_wording
from lorebook.view import View

T = TypeVar("T")
_CROWD = 12  # More claims than this in one mould are a series, such as a log or a table, and not a dispute.
_TITLE_CROWD = 100_000
_TITLE_RATIO = 90
_TITLE_WIDTH = 200
_MOST_SIMILAR = 3


def is_personal(stored: Stored | Changed) -> bool:
    """A project's memory overrides the user's own, so the two never conflict with or stand in for each other."""
    return stored.origin == "user"


def fingerprint(record: Record, *, personal: bool) -> str:
    """Equal for two memories that may be the same. `says_the_same` decides."""
    return short_digest(repr((personal, record.type, record.board, record.scope, plain(record.title), wording(record))))


def says_the_same(one: Record, other: Record) -> bool:
    """For two memories with one fingerprint: `git branch -D` is other advice than `git branch -d`."""
    said = same_wording(one.statement or one.title, other.statement or other.title)
    return said and not differ_in_case(one.title, other.title)


def ask_pairs(view: View, question: Callable[[Pairs], T]) -> T:
    """Compare the memories that have arrived or changed, however that happened, with the rest; then ask."""
    return view.pairs.read(partial(_compare, view.pairs), question)


def catch_up(view: View) -> None:
    """Call this before taking the lock, so that the work which a large pull left is not done under it."""
    ask_pairs(view, lambda pairs: None)


def identical(view: View, wanted: str) -> list[Stored]:
    """The memories with this fingerprint, the oldest first."""
    ids = ask_pairs(view, lambda pairs: pairs.with_fingerprint(wanted))
    return sorted(view.by_id(ids).values(), key=lambda s: s.record.created or s.updated)


def similar(view: View, stored: Stored, cosines: Mapping[str, float]) -> list[Stored]:
    """Memories with nearly its title or, by these cosines, its meaning."""
    from rapidfuzz.fuzz import token_sort_ratio

    title = plain(stored.record.title)[:_TITLE_WIDTH]
    least = profile_of(view.settings.model).calibration.same_meaning
    scores = {key: cosine for key, cosine in cosines.items() if cosine >= least}
    for key, other in ask_pairs(view, lambda pairs: pairs.titles_near(title, 8)).items():
        if (ratio := token_sort_ratio(title, other)) >= _TITLE_RATIO:
            scores[key] = max(scores.get(key, 0), ratio / 100)
    scores.pop(stored.record.id, None)
    best = sorted(scores, key=lambda key: (-scores[key], key))[:_MOST_SIMILAR]
    found = view.by_id(best)
    return [found[key] for key in best if key in found]


def _compare(pairs: Pairs, ids: list[str], changed: list[Changed]) -> None:
    live = [item for item in changed if item.record.current_status in LIVE]
    buckets = pairs.refile(ids, map(_profile, live), (claim for item in live for claim in _claims(item)))
    titles = {bucket for bucket in buckets if bucket < 0}
    found = [*_same_titles(pairs.members(titles, _TITLE_CROWD))]
    found += _contradictions(pairs.members(buckets - titles, _CROWD))
    pairs.replace_pairs(buckets, found)
    pairs.note_resolutions(ids, (row for item in changed for row in _resolutions(item)))


def _profile(item: Changed) -> Profile:
    record, kind = item.record, TYPES.get(item.record.type, TYPES["note"])
    same = fingerprint(record, personal=is_personal(item))
    exact = short_digest(repr(literals(record.statement or record.title)))
    return Profile(record.id, same, wording(record), exact, kind.exclusive, plain(record.title)[:_TITLE_WIDTH])


def _claims(item: Changed) -> Iterator[Filed]:
    """Titles go in buckets with negative numbers, and sentences in the others."""
    from lorebook.memory.claims import claims_of

    record, kind, whose = item.record, TYPES.get(item.record.type, TYPES["note"]), is_personal(item)
    if kind.exclusive:
        yield record.id, [-1 - abs(digest(f"{whose} {kind.name} {plain(record.title)}")) // 2], ""
    if kind.asserts:
        for claim in claims_of(record, with_title=kind.exclusive):
            yield record.id, [abs(digest(f"{whose} {key}")) // 2 for key in claim.buckets()], json.dumps(claim)


_Member = tuple[int, str, str]
_Found = tuple[int, str, str, str, str]


def _same_titles(members: list[_Member]) -> Iterator[_Found]:
    for bucket, group in groupby(members, key=lambda member: member[0]):
        ids = [member[1] for member in group]
        for a, b in combinations(ids, 2) if len(ids) <= _CROWD else pairwise(ids):
            yield bucket, a, b, "title", "same title, different statements"


def _contradictions(members: list[_Member]) -> Iterator[_Found]:
    from lorebook.memory.claims import Claim, disagreement

    read = cache(lambda data: Claim(*json.loads(data)))
    for bucket, group in groupby(members, key=lambda member: member[0]):
        for (_, a, one), (_, b, other) in combinations(group, 2):
            if a != b and (found := disagreement(read(one), read(other))):
                yield bucket, a, b, *found


def _resolutions(item: Changed) -> Iterator[tuple[str, str, str | None, str]]:
    """The last word on each of a memory's conflicts. Both histories have it; that of the lesser id counts."""
    key, latest = item.record.id, {}
    for event in item.verdicts:
        between = event.data.get("between")
        if event.action in ("resolve", "reopen") and isinstance(between, list) and between[:-1] == [key]:
            latest[str(between[1])] = event
    for other, event in latest.items():
        if event.action == "resolve":
            kept = None if event.data.get("winner") else str(event.data.get("wording"))
            yield key, other, kept, json.dumps(event.to_data())
