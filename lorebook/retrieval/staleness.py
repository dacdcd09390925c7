"""Memories whose evidence no longer holds are still found, but lower."""

from collections.abc import Collection

from lorebook.retrieval.candidate import Candidate
from lorebook.store.evidence import WorkingTree

_PENALTY = 0.25


def mark_stale(candidates: Collection[Candidate], tree: WorkingTree) -> None:
    cited = [
        (candidate, evidence)
        for candidate in candidates
        if candidate.row.has_evidence and (record := candidate.row.record())
        for evidence in record.evidence
    ]
    for (candidate, _), sighting in zip(cited, tree.check(evidence for _, evidence in cited), strict=True):
        candidate.stale |= sighting.stale
    for candidate in candidates:
        candidate.stale |= candidate.row.status == "potentially_stale"
        if candidate.stale:
            candidate.parts["stale"] = -_PENALTY * abs(candidate.score)
