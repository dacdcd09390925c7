"""The stage at which an expected entry fell out of a search."""

from dataclasses import fields

from lorebook.errors import NotFound
from lorebook.index.catalog import Catalog
from lorebook.index.filters import Filters
from lorebook.retrieval.candidate import Candidate
from lorebook.retrieval.pipeline import Pipeline
from lorebook.store.record import RETIRED


def why_not(name: str, catalog: Catalog, pipeline: Pipeline, ranked: list[Candidate]) -> str:
    """One sentence that starts with the stage's name. A path stands for the best section of that file."""
    entries = pipeline.reader.named(name)
    if not entries:
        try:
            record = catalog.get(name).record
        except NotFound:
            return _not_indexed(name, catalog)
        if record.status in RETIRED:
            return f"index: {name} is {record.status}, and such records are left out of every search."
        entries = pipeline.reader.named(record.id)
    if not (allowed := [entry for entry in entries if pipeline.allowed[entry]]):
        return f"filter: {name} is excluded by {_excluding(pipeline, entries)}."
    for rank, candidate in enumerate(ranked, 1):
        if candidate.row.id in allowed:
            return _placed(name, rank, ranked, pipeline.request.limit)
    if scored := [pipeline.candidates[entry] for entry in allowed if entry in pipeline.candidates]:
        best = max(candidate.confidence or 0.0 for candidate in scored)
        return f"abstain: {name} holds no word of the query, and its closeness in meaning ({best:.2f}) is too low."
    for rank, entry in enumerate(pipeline.fusion.order(), 1):
        if entry in allowed:
            places = ", ".join(f"{signal} #{found.rank}" for signal, found in pipeline.fusion.signals(entry).items())
            return f"fusion: {name} came #{rank} by fused rank ({places}), and {len(pipeline.candidates)} go on."
    used = ", ".join(signal for signal in ("keyword", "vector", "graph") if signal in pipeline.fusion.rankings)
    passages = pipeline.vectors.passages(allowed).values() if pipeline.vectors else []
    cosine = f"its best cosine is {max(p[0][0] for p in passages):.2f}" if passages else "it has no vector"
    return f"signals: {name} is not in the top {pipeline.depth} of any signal ({used or 'all are off'}); {cosine}."


def _not_indexed(name: str, catalog: Catalog) -> str:
    if problem := next((problem for problem in catalog.problems() if name in problem.path), None):
        return f"index: the file cannot be read. {problem}"
    return f"index: nothing indexed has the id or path {name}. It may be ignored by git, excluded, or in no source."


def _excluding(pipeline: Pipeline, entries: list[int]) -> str:
    filters = pipeline.request.filters
    given = {field.name: value for field in fields(filters) if (value := getattr(filters, field.name))}
    alone = [
        name for name, value in given.items() if not pipeline.reader.allowed(Filters(**{name: value}))[entries].any()
    ]
    return " and ".join(f"`{name}`" for name in alone or given)


def _placed(name: str, rank: int, ranked: list[Candidate], limit: int) -> str:
    own = ranked[rank - 1]
    if rank <= limit:
        return f"found: {name} is hit #{rank}."
    last = ranked[limit - 1]
    gaps = {part: last.parts.get(part, 0.0) - own.parts.get(part, 0.0) for part in (*last.parts, *own.parts)}
    worst = max(gaps, key=lambda part: gaps[part], default="score")
    return (
        f"{'time' if worst == 'time' else 'rescore'}: {name} came #{rank} with {own.score:.3f}, past the limit of "
        f"{limit} (the last hit has {last.score:.3f}). It lost most on `{worst}` ({-gaps.get(worst, 0.0):+.3f})."
    )
