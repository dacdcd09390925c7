"""The code that a piece of evidence points to, for the inspector."""

from contextlib import suppress
from typing import Any

from lorebook.errors import InvalidInput
from lorebook.store.evidence import Sighting, WorkingTree
from lorebook.store.evidence_changes import successor, what_changed

_LINES, _WIDTH = 80, 500


def cited_code(tree: WorkingTree, sighting: Sighting) -> dict[str, Any]:
    """Today's lines and, if they changed, the diff. `today` is the range that confirming would cite, if any."""
    today, lines = None, []
    with suppress(InvalidInput):  # The code is gone.
        place = successor(tree, sighting)
        if code := tree.code(place.path):
            today = {"path": place.path, "startLine": place.start, "endLine": place.end, "kind": place.kind}
            lines = code.lines[place.start - 1 : place.end]
    return {
        "location": sighting.location,
        "state": sighting.state,
        "stale": sighting.stale,
        "today": today,
        "lines": [line.rstrip("\n")[:_WIDTH] for line in lines[:_LINES]],
        "omitted": len(lines[_LINES:]),
        "diff": [line[:_WIDTH] for line in what_changed(tree, sighting).splitlines()] if sighting.stale else [],
    }
