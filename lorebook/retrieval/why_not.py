"""The stage at which an expected entry fell out of a search."""

import math
import os

from lorebook.errors import NotFound
from lorebook.model.filter import Filter
from lorebook.model.record import RETIRED
from lorebook.names import paths_and_line
from lorebook.retrieval.inquiry import Inquiry
from lorebook.retrieval.pipeline import Ranked, fold
from lorebook.retrieval.report import part_name
from lorebook.sources.files import Code
from lorebook.store.access import glob_rules, open_paths
from lorebook.text.file_rules import judge_path
from lorebook.view import View


def why_not(name: str, view: View, ranked: Ranked) -> str:
    """One sentence that starts with the stage's name. A path stands for the best entry of that file."""
    pool, inquiry = ranked.pool, ranked.pool.inquiry
    if not (numbers := [entry.number for entry in view.entries(name)]):
        return _not_indexed(name, view)
    if not (allowed := set(filter(inquiry.reader.holds, numbers))):
        return f"filter: {name} is excluded by {_excluding(inquiry, numbers)}."
    for at in ranked.order:
        if pool.entries[at].number in allowed:
            return _placed(name, at, ranked)
    if scored := [pool.closeness.confidence.item(pool.places[entry]) for entry in allowed if entry in pool.places]:
        best = max(0.0 if math.isnan(confidence) else confidence for confidence in scored)
        return f"abstain: {name} holds no word of the query, and its closeness in meaning ({best:.2f}) is too low."
    fusion = pool.retrieved.fusion
    for rank, entry in enumerate(fusion.order(), 1):
        if entry in allowed:
            places = ", ".join(f"{signal} #{found.rank}" for signal, found in fusion.signals(entry).items())
            return f"fusion: {name} came #{rank} by fused rank ({places}), and {len(pool.entries)} go on."
    used = ", ".join(signal for signal in ("keyword", "vector", "graph") if signal in fusion.rankings)
    passages = inquiry.reader.passages(list(allowed), inquiry.meaning.vector).values() if inquiry.meaning else []
    cosine = f"its best cosine is {max(p[0].cosine for p in passages):.2f}" if passages else "it has no vector"
    return f"signals: {name} is not among the best matches of any signal ({used or 'all are off'}); {cosine}."


def _not_indexed(name: str, view: View) -> str:
    try:
        if (status := view.record(name).record.current_status) in RETIRED:
            return f"index: {name} is {status}, and such records are left out of every search."
    except NotFound:
        if problem := next((problem for problem in view.problems() if name in problem.path), None):
            return f"index: the file cannot be read. {problem}"
    for path in paths_and_line(view, name.partition("::")[0])[0]:
        if os.path.isfile(view.project.root / path) and (reason := _left_out(path, view)):  # noqa: PTH113 (any name)
            return f"index: {path} is {reason}."
    return f"index: nothing indexed has the id or path {name}. It may be ignored by git, or in no source."


def _left_out(path: str, view: View) -> str:
    """Why no source has read a file that exists."""
    settings, project = view.settings, view.project
    if path not in open_paths(project, [path]):
        return "ignored by git, a link, or outside the project"
    if reason := Code(project, settings, "code").why_empty(path):
        return f"left out, as it is {reason}"
    if glob_rules(settings.exclude).match_file(path):
        return "left out by the setting `exclude`"
    setting = "code" if judge_path(path).kind == "code" else "documents"
    return "" if getattr(settings, setting) else f"left out, as the setting `{setting}` is off"


def _excluding(inquiry: Inquiry, numbers: list[int]) -> str:
    given = inquiry.request.filter.conditions()
    readers = {name: inquiry.everything.within(Filter(**{name: value})) for name, value in given.items()}
    alone = [name for name, reader in readers.items() if not any(map(reader.holds, numbers))]
    return " and ".join(f"`{name}`" for name in alone or given)


def _placed(name: str, at: int, ranked: Ranked) -> str:
    entries, request = ranked.pool.entries, ranked.pool.inquiry.request
    files = ranked.files()
    listed, limit = fold(files, len(files)), request.limit
    rank, head = next((rank, head) for rank, head in enumerate(listed, 1) if at == head or at in listed[head])
    if rank <= limit and at == head:
        return f"found: {name} is hit #{rank}."
    if rank <= limit and entries[at].kind == "commit":
        return f"fold: {name} is folded under hit #{rank}, which is the same change in another commit."
    if rank <= limit:
        return f"fold: {name} is folded under hit #{rank}, a better match in its file. A `path` filter lists them all."
    if at != head:
        rank = ranked.order.index(at) + 1
    own, last = ranked.scores.parts(at), ranked.scores.parts(list(listed)[limit - 1])
    gaps = {part: last.get(part, 0.0) - own.get(part, 0.0) for part in (*last, *own)}
    worst = max(gaps, key=lambda part: gaps[part], default="score")
    return (
        f"{'time' if worst == 'time' else 'limit'}: {name} came #{rank} with {sum(own.values()):.3f}, past the limit "
        f"of {limit} (the last hit has {sum(last.values()):.3f}). "
        f"It lost most on `{part_name(worst)}` ({-gaps.get(worst, 0):+.3f})."
    )
