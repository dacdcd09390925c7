"""Whether a hit is worth showing. Scaled scores make the best of nothing look perfect, so raw ones decide."""

from lorebook.retrieval.candidate import Candidate

WEAK = 0.36
FLOOR = 0.17


def is_weak(candidate: Candidate) -> bool:
    return candidate.confidence is not None and candidate.confidence < WEAK and candidate.literal < 0.5


def _stands_alone(candidate: Candidate) -> bool:
    asked_for = any(name.startswith(("keyword", "files")) for name in candidate.signals)
    return asked_for or candidate.confidence is None or candidate.confidence >= FLOOR or candidate.literal > 0


def worth_showing(candidates: dict[int, Candidate]) -> dict[int, Candidate]:
    """Those that hold a word of the query or are close in meaning, and those that the graph reached from them."""
    kept = {entry for entry, candidate in candidates.items() if _stands_alone(candidate)}
    return {entry: c for entry, c in candidates.items() if entry in kept or (c.via and c.via.source in kept)}
