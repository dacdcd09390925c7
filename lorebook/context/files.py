"""The files that a task will probably touch, each with the gist of its brief."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lorebook.about.brief import Brief
from lorebook.about.history import commits_to
from lorebook.about.subject import Subject
from lorebook.context import sections
from lorebook.context.candidates import Candidate, is_weak, shares
from lorebook.context.forms import day, lines, reference, shrinking
from lorebook.context.packer import UNCOUNTED, Item, Need
from lorebook.context.passages import indexed
from lorebook.graph.repository import files_named
from lorebook.model.entry import Entry
from lorebook.retrieval.results import Hit
from lorebook.retrieval.search import search
from lorebook.store.access import relative_name
from lorebook.text.display import one_line
from lorebook.view import View

_HITS = 12
_SHARE = 0.6  # Of the best hit's score, which a file needs.
_FEWEST_TERMS = 2
_LISTED = 3
_USUAL = 0.3  # The share of a file's commits in which another must change, to be worth naming.
_SWEEPING = 5  # A commit to more files than this says little about one of them.
_ANCHORED = 0.6  # What being anchored in a likely file is worth, as a share of the best match.


@dataclass(frozen=True)
class LikelyFile:
    path: str
    hits: tuple[Hit, ...]
    """Its definitions that match the task, best first."""
    score: float
    brief: Brief | None
    """None for a test, of which the matching cases say enough."""
    commits: Sequence[Entry] = ()
    """The latest to it."""

    @property
    def memories(self) -> list[Candidate]:
        """The nearest of those that are anchored in it. They are shown among the other memories."""
        found = [anchored.memory for anchored in self.brief.memories[:_LISTED]] if self.brief else []
        reason = f"anchored in {self.path}, a likely file"
        return [Candidate(m.record, m.stored.origin, reason, similarity=_ANCHORED * self.score) for m in found]

    def item(self, told: Collection[str] = ()) -> Item:
        """`told` are the files of rules that the reader gets anyway."""
        places = list({f"{hit.title} ({hit.lines[0]}-{hit.lines[1]})": None for hit in self.hits if hit.lines})
        heads = [f"{reference(self.path)} {one_line(', '.join(places[:n]), 300)}".rstrip() for n in (_LISTED, 2, 1)]
        if not (found := self.brief):
            return Item("", sections.FILES, shrinking(*heads), UNCOUNTED, self.score, Need.SPARE)
        rules = [rule for rule in found.rules if rule.reach != "project" and rule.path not in told]
        said = [f"{one_line(r.text.lstrip('-*+ '), 200)} ({r.path}:{r.line})" for r in rules]
        tests, users = [user.path for user in found.tests], [user.path for user in found.users]
        usual = [c.path for c in found.companions if c.together >= max(_USUAL * c.commits, 3) and c.path not in tests]
        commits = [f"{c.short_id} ({day(c.time)}) {c.title}" for c in self.commits if len(c.files) <= _SWEEPING]
        short = lines(heads[1], _part("Rule", said, 1), _part("Tests", tests, 1))
        full = lines(
            *(heads[0], _part("Rule", said, 2), _part("Tests", tests, 2), _part("Used by", users, _LISTED)),
            *(_part("Changes with", usual, _LISTED), _part("Recent commit", commits[:1], 1)),
        )
        return Item("", sections.FILES, shrinking(full, short, heads[2]), UNCOUNTED, self.score, Need.SPARE)


def _part(label: str, items: Sequence[str], most: int) -> str:
    more = f" and {len(items) - most} more" if items[most:] else ""
    return f"  {label}: {one_line(', '.join(items[:most]), 500)}{more}" if items else ""


def likely_files(view: View, task: str, given: Sequence[str], most: int) -> list[LikelyFile]:
    """Those that are given or that the task names, then those whose code matches it well. Often there are none."""
    if not ((task or given) and indexed(view, ["code"])):
        return []
    results = search(view, task, limit=_HITS, kinds="code")
    matches: dict[str, list[Hit]] = {}
    for hit, share in shares(results):
        if share >= _SHARE:
            matches.setdefault(hit.path, []).extend([hit, *hit.also])
    strong = [path for path, hits in matches.items() if not all(map(is_weak, hits))]
    # The ranker knows more than closeness in meaning, so its first file counts if any is close.
    found = [*list(matches)[:1], *strong] if strong and len(results.query.terms) >= _FEWEST_TERMS else []
    own = [relative_name(view.project, re.sub(r":\d+(-\d+)?$", "", path)) for path in given]
    known, named = view.index.read(lambda r: (r.cards_at(own), files_named(r, results.query.files)), None)
    turn = {path: at for at, path in enumerate(matches)}
    tests = {path for path, hits in matches.items() if hits[0].type == "test"}
    guessed = sorted(found, key=lambda path: path in tests)
    asked = [path for path in own if path in known]
    paths = dict.fromkeys((*asked, *sorted(named, key=lambda path: turn.get(path, _HITS)), *guessed))
    files = []
    for at, path in enumerate(list(paths)[:most]):
        # The subject has no outline, since parsing the file would double the time that a context takes.
        brief = None if path in tests and path not in asked else Brief(view, Subject(path))
        commits = commits_to(view, brief.subject) if brief else ()
        files.append(LikelyFile(path, tuple(matches.get(path, ())), 1 - at / (4 * most), brief, commits))
    return files
