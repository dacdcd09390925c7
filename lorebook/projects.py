"""Search and status over every project that Lorebook has been used in. None of them is written to."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from lorebook.errors import InvalidInput, LorebookError
from lorebook.store.settings import known_projects
from lorebook.text.display import counted, one_line

if TYPE_CHECKING:
    from lorebook.board.status import Status
    from lorebook.book import Lorebook
    from lorebook.retrieval.results import Hit, Results

T = TypeVar("T")
_EMBEDDING_SECONDS = 3.0
_NOTICES = 5
_STATUS_CHARACTERS = 8000


@dataclass(frozen=True)
class Overview:
    statuses: list[Status]
    """Those with work under way first."""
    problems: list[str]

    def data(self) -> dict[str, Any]:
        return {"projects": [status.data() for status in self.statuses], "problems": self.problems}

    def text(self) -> str:
        from lorebook.board.report import bounded

        lines = bounded([status.line() for status in self.statuses], _STATUS_CHARACTERS)
        return "\n".join([f"{counted(len(self.statuses), 'project')}:", *lines, *self.problems[:_NOTICES]])


class AllProjects:
    """Each project keeps its own index and is opened in turn, so nothing of one is ever stored with another."""

    def __init__(self, book: Lorebook) -> None:
        if not book.project.reads_user_store:
            raise InvalidInput("other projects are not served here")
        self._book = book

    def search(self, query: str, limit: int = 10, **options: Any) -> Results:
        """As `Lorebook.search`. Each hit's `repository` names its project."""
        from lorebook.retrieval.searcher import verdict
        from lorebook.store.values import as_names

        if options.get("why_not"):
            raise InvalidInput("why_not explains one project's ranking; name that project instead of all")
        deadline = time.monotonic() + _EMBEDDING_SECONDS
        own = self._book.search(query, limit, **options)
        # The user store has been searched along with this project.
        origins = [name for name in as_names(options.get("origins") or "project, worktree, source") if name != "user"]
        options |= {"origins": origins, "log_as": None}

        def search(book: Lorebook) -> Results:
            book.searcher.embedding_seconds = max(deadline - time.monotonic(), 0)
            return book.search(query, limit, **options)

        problems: list[str] = []
        found = {self._book.project.root: own} | (dict(self._others(search, problems)) if origins else {})
        hits = [hit for root, results in found.items() for hit in _comparable(results, root)]
        best = tuple(sorted(hits, key=lambda hit: -hit.score)[:limit])
        pending = sum(results.pending for results in found.values())
        if pending:
            behind = counted(sum(bool(results.pending) for results in found.values()), "project")
            problems.insert(0, f"Vectors are pending for {counted(pending, 'entry', 'entries')} in {behind}.")
        notices = [*verdict(best), *problems[:_NOTICES]]
        return replace(own, hits=best, notices=tuple(notices), pending=pending)

    def status(self) -> Overview:
        problems: list[str] = []
        own = [] if self._book.project.is_user_store else [self._book.tasks.status()]
        statuses = own + [status for _, status in self._others(lambda book: book.tasks.status(), problems)]
        return Overview(sorted(statuses, key=lambda status: (not status.active, not status.next)), problems)

    def _others(self, work: Callable[[Lorebook], T], problems: list[str]) -> Iterator[tuple[Path, T]]:
        project, seen = self._book.project, {self._book.project.key}
        for root in sorted(filter(Path.is_dir, known_projects(project.folders).values())):
            try:
                with type(self._book)(root, folders=project.folders) as book:
                    if book.project.key not in seen:
                        seen.add(book.project.key)
                        book.catalog.read_only = True
                        yield root, work(book)
                        problems += [f"Not read in {root}: {problem}" for problem in book.catalog.problems()[:1]]
            except LorebookError as error:
                problems.append(f"Left out {root}: {one_line(str(error), 200)}")


def _comparable(results: Results, root: Path) -> Iterator[Hit]:
    """A project's best hit scores about 1 however poor it is, so its hits are scaled by how good that one is."""
    if not results:
        return
    scale = max(_strength(hit, results) for hit in results[:3]) / max(results[0].score, 1e-6)
    for hit in results:
        parts = {name: value * scale for name, value in hit.parts.items()}
        yield replace(hit, score=hit.score * scale, parts=parts, repository="" if hit.origin == "user" else str(root))


def _strength(hit: Hit, results: Results) -> float:
    """Closeness in meaning and share of the query's words, neither of which depends on the rest of a project."""
    from lorebook.retrieval.snippets import matching_spans

    stems = {term.stem for term in results.query.terms}
    held = len({span[2] for span in matching_spans(f"{hit.title} {hit.text}", stems)}) / max(len(stems), 1)
    closeness = held / 2 if hit.confidence is None else hit.confidence
    asked_for = hit.parts.get("literal", 0.0) + (hit.parts.get("time", 0.0) / 2 if results.query.period else 0.0)
    return max(1.5 * closeness + 0.25 * held + asked_for, 0.01)
