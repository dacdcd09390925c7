"""Which memory took the place of which. A replacement's entry also holds the words of those that it replaced."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from lorebook.index.changes import record_change
from lorebook.index.interface import Index
from lorebook.model.filter import Filter
from lorebook.model.record import Record

_MOST = 8
_SUPERSEDED = Filter(kinds=["memory"], statuses=["superseded"])


class Lineage:
    """As the index has it now. A link on either of the two records counts, since files are also edited by hand."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._earlier: dict[str, set[str]] = defaultdict(set)
        self._later: dict[str, set[str]] = defaultdict(set)
        self._superseded = {summary.id: summary.links for summary in index.summaries(_SUPERSEDED)}
        for key, links in self._superseded.items():
            for link in json.loads(links or "[]"):
                for old, new in ((key, link.get("superseded_by")), (link.get("supersedes"), key)):
                    if new and old in self._superseded:
                        self._earlier[new].add(old)
                        self._later[old].add(new)

    def heirs(self, ids: Collection[str]) -> set[str]:
        """Those of the records that may have replaced another, and those that stand for the superseded ones today."""
        if not (self._superseded and ids):
            return set()
        reached = set(_walk(ids, self._later))
        gone = reached & self._superseded.keys()
        linking = self._index.summaries(Filter(linked_to=gone)) if gone else []
        own = self._index.summaries(Filter(ids=reached - gone))
        return {s.id for s in (*own, *linking) if s.id in self._earlier or '"supersedes"' in (s.links or "")}

    def predecessors(self, record: Record) -> list[Record]:
        """The last few that it replaced, directly or down a chain, the latest first."""
        direct = self._earlier[record.id] | (self._superseded.keys() & record.linked("supersedes"))
        ids = _walk(sorted(direct), self._earlier)[:_MOST]
        found = self._index.records(replace(_SUPERSEDED, ids=ids), "created") if ids else []
        return [stored.record for stored, _ in found]

    def hand_down(self, ids: Collection[str]) -> None:
        """Make these records' entries again, with what they inherit."""
        units = {unit.record: unit for unit in self._index.units(holding=ids) if unit.outline}
        heirs = [stored for stored, _ in self._index.records(Filter(ids=ids, kinds=["memory"]))]
        changes = [
            record_change(self._index, units[s.record.id], s, replaced=self.predecessors(s.record)) for s in heirs
        ]
        self._index.apply([change for change in changes if change.added or change.removed])


def _walk(start: Iterable[str], steps: dict[str, set[str]]) -> list[str]:
    """All that can be reached, the nearest first. Links that were written by hand may go round in a circle."""
    found = list(start)
    seen = set(found)
    for key in found:
        new = sorted(steps.get(key, set()) - seen)
        seen.update(new)
        found.extend(new)
    return found
