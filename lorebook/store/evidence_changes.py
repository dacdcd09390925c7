"""What became of cited lines that changed: where their successors are, and how they differ."""

from dataclasses import replace
from difflib import SequenceMatcher, unified_diff

from lorebook.errors import InvalidInput
from lorebook.model.record import Evidence
from lorebook.store.evidence import Sighting, WorkingTree

_DIFF_LINES = 40


def successor(tree: WorkingTree, sighting: Sighting) -> Evidence:
    """The range that stands today where the cited code stood. Without its commit, that is the same line numbers."""
    if not sighting.stale:
        return sighting.today
    start, end = _compared(tree, sighting)[1]
    if start > end:
        raise InvalidInput(f"the code at {sighting.location} is gone; give the memory new `evidence` instead")
    return replace(sighting.today, start=start, end=end)


def what_changed(tree: WorkingTree, sighting: Sighting) -> str:
    """The cited lines against today's, as a short diff. Empty if git no longer has, or never had, the cited ones."""
    old, (start, end) = _compared(tree, sighting)
    if old is None:
        return ""
    new = (tree.lines(sighting.path) or [])[start - 1 : end]
    lines = [line.rstrip("\n") for line in list(unified_diff(old, new, n=1))[3:]]
    lines = ["…" if line.startswith("@@") else line for line in lines]
    return "\n".join(lines[:_DIFF_LINES] + ["…"] * (len(lines) > _DIFF_LINES))


def _compared(tree: WorkingTree, sighting: Sighting) -> tuple[list[str] | None, tuple[int, int]]:
    """The cited lines, and the first and last line of today's range, which may be empty."""
    evidence, lines = sighting.evidence, tree.lines(sighting.path) or []
    if not (then := tree.committed(evidence)) or not (start := then.find(evidence)):
        return None, (sighting.start, min(sighting.end, len(lines)))
    first, last = start - 1, start + evidence.end - evidence.start
    covered: list[int] = []
    for tag, a, a_end, b, b_end in SequenceMatcher(None, then.lines, lines).get_opcodes():
        if tag in ("equal", "replace") and a < last and first < a_end:
            # Lines of the block that lie outside the cited range are left out on both sides.
            low, high = b + max(0, first - a), b_end - max(0, a_end - last)
            covered += [low, high] if low < high else [b, b_end]
    return then.lines[first:last], (min(covered) + 1, max(covered)) if covered else (1, 0)
