"""Search results as compact text and as JSON, for every interface."""

from collections.abc import Callable
from typing import Any

from lorebook.model.entry import UNTRUSTED
from lorebook.model.record import Record
from lorebook.retrieval.query import Query
from lorebook.retrieval.results import Hit, Results
from lorebook.text.dates import format_day, format_time, now
from lorebook.text.display import counted, numbered, one_line, printable

Paint = Callable[[str, str], str]
"""Styles a piece of text by its role: `title`, `match`, `dim` or `warning`."""
_FILES_NAMED = 4


def plain(text: str, role: str) -> str:
    return text


def results_text(results: Results, *, explain: bool = False, paint: Paint = plain, most: int | None = None) -> str:
    """Hits that would take the text past `most` characters are only counted."""
    lines = [paint(line, "dim") for line in _reading(results.query)] if explain else []
    if results.query.corrections and not explain:
        lines.append(paint(f"Searched for: {one_line(results.query.meaning, 200)}", "dim"))
    ending = []
    if explain:
        laps = ", ".join(f"{stage} {spent:.1f}" for stage, spent in results.timings.items())
        ending.append(paint(f"time (ms): {laps}; total {sum(results.timings.values()):.1f}", "dim"))
    notes = [*results.notices, *([f"Why not? {results.why_not}"] if results.why_not else [])]
    ending += [paint(one_line(note), "warning") for note in notes]
    size = len("\n".join([*lines, _left_out(len(results)), *ending]))
    for rank, hit in enumerate(results, 1):
        own = [*_hit_lines(rank, hit, paint), *(f"   {line}" for line in _matter(hit, paint))]
        own += [paint(f"   {line}", "dim") for line in _account(hit)] if explain else []
        if (size := size + len("\n".join(own)) + 1) > (most or size) and rank > 1:
            lines.append(paint(_left_out(len(results) - rank + 1), "warning"))
            break
        lines += own
    return "\n".join(lines + ending)


def _left_out(hits: int) -> str:
    return f"… and {counted(hits, 'more hit')}, which would not fit. Narrow the query or add a filter."


def _hit_lines(rank: int, hit: Hit, paint: Paint) -> list[str]:
    record = hit.record
    labels = (
        hit.type if hit.kind == "memory" else hit.kind,
        hit.type if hit.kind in ("code", "conversation") else "",
        UNTRUSTED if hit.untrusted else "",
        record.handle if record else "",
        hit.entry.status if hit.entry.status != "active" else "",
        hit.origin if record and hit.origin != "project" else "",
        format_day(hit.time) if hit.time else "",
        f"confirmed {format_day(record.verified_at)}" if record and record.verified_at else "",
        f"expires {format_day(record.expires)}" if record and record.expires else "",
        f"in {hit.repository}" if hit.repository else "",
    )
    # The id of a section or of code is its path and its title, which the location and the title already show.
    where = ["" if hit.kind in ("document", "code") else hit.short_id, hit.location if hit.origin != "user" else ""]
    flags = "".join(paint(f" [{flag}]", "warning") for flag in ("weak", "stale") if getattr(hit, flag))
    flags += paint(" [temporary, may have ended]", "warning") if hit.lapsed else ""
    title = paint(one_line(hit.entry.heading, 160) or one_line(hit.short_id), "title")
    about = one_line(f"{' '.join(filter(None, where))} ({', '.join(filter(None, labels))}) score {hit.score:.2f}")
    return [f"{rank}. {title}{flags}", f"   {paint(about, 'dim')}"]


def _matter(hit: Hit, paint: Paint) -> list[str]:
    """Its snippet, a commit's files, and the matches that are folded under it."""
    snippet, lines = hit.snippet, []
    if hit.kind == "code":
        lines = numbered(snippet.text, snippet.numbers)
    elif snippet.text and snippet.text.rstrip(".") != hit.title.rstrip("."):
        lines = _painted_snippet(hit, paint).split("\n")
    if hit.kind == "commit" and (files := hit.files):
        rest = f" and {len(files) - _FILES_NAMED} more" if files[_FILES_NAMED:] else ""
        lines.append(paint(one_line(f"files: {', '.join(files[:_FILES_NAMED])}", 400) + rest, "dim"))
    if hit.also and hit.kind == "conversation":
        lines.append(paint(f"also in this conversation: {', '.join(other.id for other in hit.also)}", "dim"))
    elif hit.also and hit.kind == "commit":
        lines.append(paint(f"also committed as: {', '.join(other.short_id for other in hit.also)}", "dim"))
    elif hit.also:
        places = (f"{one_line(other.title, 60)} {other.location.removeprefix(hit.path)}" for other in hit.also)
        lines.append(paint(one_line(f"also in this file: {'; '.join(places)}"), "dim"))
    return lines + _age(hit, paint)


def _age(hit: Hit, paint: Paint) -> list[str]:
    lines = [paint(f"newer: {_dated(hit.newer)} {one_line(hit.newer.title, 100)}", "warning")] if hit.newer else []
    for old in hit.replaced[:1]:
        more = f" and {len(hit.replaced) - 1} more" if len(hit.replaced) > 1 else ""
        lines.append(paint(f'replaced {_dated(old)}{more}, which no longer holds: "{one_line(old.title, 80)}"', "dim"))
    return lines


def _dated(record: Record) -> str:
    return f"{record.short_id} ({format_day(record.event_at or record.created or now())})"


def _related_json(record: Record) -> dict[str, Any]:
    return {"id": record.id, "title": record.title, "time": format_time(record.event_at or record.created or now())}


def _painted_snippet(hit: Hit, paint: Paint) -> str:
    text, pieces, done = hit.snippet.text, [], 0
    for start, end in hit.snippet.highlights:
        pieces += [text[done:start], paint(text[start:end], "match")]
        done = end
    return "".join(pieces) + text[done:]


def _reading(query: Query) -> list[str]:
    lines = [f"query: {one_line(query.text, 300)}"]
    lines.append("  terms: " + (", ".join(f"{t.word} (in {t.entries})" for t in query.terms) or "none"))
    if query.literals:
        lines.append("  literals: " + ", ".join(repr(literal.text) for literal in query.literals))
    if query.corrections:
        lines.append("  corrected: " + ", ".join(f"{wrong} → {right}" for wrong, right in query.corrections.items()))
    if period := query.period:
        span = " to ".join(f"{bound:%Y-%m-%d %H:%M}" if bound else "any time" for bound in (period.start, period.end))
        lines.append(f"  period: {period.phrase!r} = {'newest first' if period.latest else span}")
    if query.meaning != query.text:
        lines.append(f"  embedded as: {one_line(query.meaning, 300)}")
    return [printable(line) for line in lines]


def part_name(key: str) -> str:
    """What a part of a score is called in text. The JSON key `scope` has nothing to do with a memory's scope."""
    return "named-tag" if key == "scope" else key


def _account(hit: Hit) -> list[str]:
    signals = "; ".join(f"{name} #{s.rank} ({s.score:.3f}, RRF {s.share:.4f})" for name, s in hit.signals.items())
    lines = [f"id: {hit.id}", f"signals: {signals or 'none; it is among the closest records'}"]
    if hit.pairs:
        lines.append("paired: " + ", ".join(f"{ours}~{theirs} {cosine:.2f}" for ours, theirs, cosine in hit.pairs))
    if hit.via:
        lines.append(f"graph: {hit.via}")
    parts = " ".join(f"{value:+.3f} {part_name(name)}" for name, value in hit.parts.items() if name != "time")
    closeness = "" if hit.confidence is None else f" (confidence {hit.confidence:.2f})"
    lines.append(f"score: {hit.score:.3f} = {parts.removeprefix('+')} {hit.parts.get('time', 0):+.3f} time{closeness}")
    return [one_line(line) for line in lines]


def hit_json(hit: Hit, *, explain: bool = False) -> dict[str, Any]:
    start, end = hit.lines or (None, None)
    data = {
        "id": hit.id,
        "kind": hit.kind,
        "type": hit.type or None,
        "title": hit.title,
        "heading": hit.entry.heading,
        "score": hit.score,
        "weak": hit.weak,
        "stale": hit.stale,
        **({"untrusted": True} if hit.untrusted else {}),
        "lapsed": hit.lapsed,
        "newer": hit.newer and _related_json(hit.newer),
        "replaced": [*map(_related_json, hit.replaced)],
        "origin": hit.origin,
        **({"repository": hit.repository} if hit.repository else {}),
        "location": hit.location or None,
        "path": hit.path or None,
        "startLine": start,
        "endLine": end,
        "tags": hit.tags,
        "time": format_time(hit.time) if hit.time else None,
        "snippet": hit.snippet.text,
        "highlights": hit.snippet.highlights,
        **({"symbol": hit.symbol or None, "snippetLines": hit.snippet.numbers} if hit.kind == "code" else {}),
        **({"files": hit.files} if hit.kind == "commit" else {}),
        "also": [{"id": h.id, "title": h.title, "location": h.location, "score": h.score} for h in hit.also],
    }
    explanation = {
        "parts": hit.parts,
        "signals": {name: signal._asdict() for name, signal in hit.signals.items()},
        "pairs": [{"query": ours, "entry": theirs, "cosine": cosine} for ours, theirs, cosine in hit.pairs],
        "graphPath": hit.via or None,
        "confidence": hit.confidence,
    }
    return data | ({"explanation": explanation} if explain else {})


def account_json(results: Results) -> dict[str, Any]:
    """All about a search but its hits."""
    query, period = results.query, results.query.period
    bounds = {"start": period.start, "end": period.end} if period else {}
    reading = {
        "text": query.text,
        "embedded": query.meaning,
        "terms": [{"word": term.word, "stem": term.stem, "entries": term.entries} for term in query.terms],
        "literals": [literal.text for literal in query.literals],
        "corrections": query.corrections,
        "period": period and {"phrase": period.phrase} | {k: v and format_time(v) for k, v in bounds.items()},
    }
    about = {"notices": results.notices, "pending": results.pending, "whyNot": results.why_not}
    return {"query": reading, "timings": results.timings, **about}
