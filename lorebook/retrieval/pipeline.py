"""One query's way through the stages: retrievers, then features, then the ranker, then abstention."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from lorebook.embedding.profiles import Calibration
from lorebook.model.entry import CONVERSATION, ISSUE, Entry
from lorebook.retrieval import abstain
from lorebook.retrieval.features import measure
from lorebook.retrieval.inquiry import Inquiry
from lorebook.retrieval.meaning import Closeness, Column
from lorebook.retrieval.pool import Pool
from lorebook.retrieval.ranker import Scores, score, shipped_weights
from lorebook.retrieval.results import Hit
from lorebook.retrieval.retrievers import retrieve

_PER_FILE = 2
_SPOKEN = "\0"  # Marks a conversation, which is listed once: it says the same thing in many turns.
_CHANGE = "\1"  # Marks a change, which is listed once however often it was cherry-picked.
_PICKED = re.compile(r"\(cherry picked from commit \w+\)")
_FURTHER = 3


@dataclass(frozen=True)
class Ranked:
    """What each stage left, for hits and explanations."""

    pool: Pool
    features: dict[str, Column]
    scores: Scores
    levels: abstain.Levels
    order: list[int]
    """The places in the pool of the candidates that are worth showing, best first."""

    def files(self) -> dict[int, str]:
        """What each candidate in `order` folds by. A filter by path asks for all the matches of a file."""
        entries, by_file = self.pool.entries, not self.pool.inquiry.request.filter.paths
        return {at: file_of(entries[at]) if by_file or entries[at].kind == "commit" else "" for at in self.order}

    def hits(self) -> list[Hit]:
        folded = fold(self.files(), self.pool.inquiry.request.limit)
        return [self.hit(at, tuple(map(self.hit, further[:_FURTHER]))) for at, further in folded.items()]

    def hit(self, at: int, also: tuple[Hit, ...] = ()) -> Hit:
        pool, inquiry = self.pool, self.pool.inquiry
        entry, passage, parts = pool.entries[at], pool.closeness.passages[at], self.scores.parts(at)
        confidence = pool.closeness.confidence.item(at)
        paired = inquiry.meaning if inquiry.request.explain and "late" in parts and passage is not None else None
        return Hit(
            entry=entry,
            score=self.scores.total.item(at),
            weak=inquiry.uses("abstain") and abstain.is_weak(pool, at, self.levels),
            stale=pool.stale[at],
            parts=parts,
            signals=pool.retrieved.fusion.signals(entry.number),
            confidence=None if math.isnan(confidence) else confidence,
            via=self._graph_path(entry),
            pairs=paired.pairs(entry.passage(passage or 0)) if paired else (),
            passage=passage,
            stems=inquiry.query.stems,
            also=also,
            repository=entry.repository,
        )

    def _graph_path(self, entry: Entry) -> str:
        pool = self.pool
        if (edge := pool.retrieved.via.get(entry.number)) is None:
            return ""
        at = pool.places.get(edge.source)
        source = pool.inquiry.reader.fetch([edge.source])[edge.source] if at is None else pool.entries[at]
        step = f"topic {edge.topic}, on {edge.members} entries" if edge.topic else edge.kind
        return f"{source.short_id} → {step} → {entry.short_id}"


def file_of(entry: Entry) -> str:
    """The file that an entry folds by. Records and rows do not fold."""
    if entry.kind == CONVERSATION:
        return f"{_SPOKEN}{entry.path}"
    if entry.kind == ISSUE:
        return entry.thread
    if entry.kind == "commit":
        # A cherry-pick keeps the author's date and the message.
        said = _PICKED.sub("", entry.body).strip()
        return f"{_CHANGE}{entry.repository} {entry.time} {entry.files} {entry.title} {said}"
    return f"{entry.repository}:{entry.file}" if entry.kind in ("code", "document") else ""


def fold(files: Mapping[int, str], limit: int) -> dict[int, list[int]]:
    """The first candidates, each with those that fold under it, so that no file fills the list. Takes their files."""
    folds = len(set(files.values())) > 1
    folded: dict[int, list[int]] = {}
    shown: dict[str, list[int]] = {}
    for at, file in files.items():
        most = 1 if file.startswith((_SPOKEN, _CHANGE)) else _PER_FILE
        if file and (folds or file.startswith(_CHANGE)) and len(shown.get(file, ())) == most:
            folded[shown[file][0]].append(at)
        elif len(folded) < limit:
            folded[at] = []
            shown.setdefault(file, []).append(at)
    return folded


def rank(inquiry: Inquiry, calibration: Calibration, stale: Callable[[Sequence[Entry]], list[bool]]) -> Ranked:
    """`stale` tells of which entries the cited code has changed."""
    reader, meaning, watch = inquiry.reader, inquiry.meaning, inquiry.watch
    retrieved = retrieve(inquiry)
    entries = list(reader.fetch(retrieved.candidates).values())
    watch.lap("fuse")
    numbers = [entry.number for entry in entries]
    bodies = ["" if entry.inherited else entry.body for entry in entries]
    closeness = meaning.compare(reader, numbers, bodies) if meaning else Closeness.unknown(len(entries))
    pool = Pool(inquiry, retrieved, entries, closeness, stale(entries))
    features = measure(pool)
    scores = score(features, pool.kinds, inquiry.query.form, shipped_weights())
    watch.lap("rescore")
    levels = abstain.levels(reader.size, len(inquiry.query.terms), calibration)
    shown = abstain.worth_showing(pool, levels) if inquiry.uses("abstain") else range(len(entries))
    totals = scores.total.round(6).tolist()
    order = sorted(shown, key=lambda at: (-totals[at], entries[at].origin != "project", entries[at].key))
    watch.lap("abstain")
    return Ranked(pool, features, scores, levels, order)
