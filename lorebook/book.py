"""The library's front door. It wires the parts together and holds no rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.errors import ModelUnavailable
from lorebook.store.settings import needs_model
from lorebook.workspace import AnyPath, Workspace

if TYPE_CHECKING:
    from lorebook.board.tasks import Tasks
    from lorebook.context.assembler import ContextAssembler
    from lorebook.context.work_package import WorkPackages
    from lorebook.exchange.exchange import Exchange
    from lorebook.index.source_list import SourceList
    from lorebook.index.source_sync import Progress
    from lorebook.index.vectors import Vectors
    from lorebook.memory.conflicts import Conflicts
    from lorebook.memory.learnings import Learnings
    from lorebook.memory.memories import Memories
    from lorebook.memory.upkeep import Upkeep
    from lorebook.projects import AllProjects
    from lorebook.retrieval.searcher import Searcher


@dataclass(frozen=True)
class IndexReport:
    written: int
    """Entries of sources that were new or had changed."""
    entries: int
    pending: int
    problems: tuple[str, ...]


class Lorebook(Workspace):
    """A project's memories, tasks and sources.

    `project` defaults to the git checkout or store around the working directory; `home` opens the user store
    instead. With `user_store=False` nothing of the user's own is read. `off` and `model` override the settings.
    """

    def index(self, *paths: AnyPath, git_log: bool = False, progress: Progress | None = None) -> IndexReport:
        """Add folders, text files or JSONL corpora as sources; read what changed, and finish the vectors."""
        written = self.sources.add(map(Path, paths), git_log=git_log, progress=progress)
        problems = [str(problem) for problem in self.catalog.problems()]
        try:
            pending = self.vectors.fill(self.vectors.model(retry=True), wait=True, progress=progress)
        except ModelUnavailable as error:
            pending, problems = self.vectors.pending(), [f"Vectors are missing: {error}", *problems]
        return IndexReport(written, self.catalog.size(), pending, tuple(problems))

    def expect(self, query: str, answers: Iterable[str], now: datetime | str | None = None) -> Path:
        """Save a question with the ids of its right answers as a case for `lorebook eval`."""
        from lorebook.retrieval.query_log import save_case
        from lorebook.text import dates

        return save_case(self.catalog, query, dates.parse_moment(now or dates.now()), list(answers))

    def catch_up(self, stop: Callable[[], bool]) -> None:
        """Take in edits and fill in vectors, for a server's background thread. Other calls need not wait for it."""
        vectors = self._background
        vectors.catalog.refresh(sources=True)
        if needs_model(self.catalog.settings.off) and (model := vectors.model_if_available()):
            vectors.fill(model, stop=stop)

    def close(self) -> None:
        super().close()
        if "_background" in vars(self):
            self._background.catalog.close()

    @cached_property
    def _background(self) -> Vectors:
        from lorebook.index.vectors import Vectors

        return Vectors(self.catalog.twin())

    @cached_property
    def searcher(self) -> Searcher:
        from lorebook.board.view import View

        searcher = super().searcher
        searcher.update_tasks = lambda: View(self.catalog).inform_search()
        return searcher

    @cached_property
    def sources(self) -> SourceList:
        """List, remove and rebuild sources."""
        from lorebook.index.source_list import SourceList

        return SourceList(self.catalog)

    @cached_property
    def memories(self) -> Memories:
        """Create, read and change memories."""
        from lorebook.memory.memories import Memories

        return Memories(self, self.conflicts)

    @cached_property
    def conflicts(self) -> Conflicts:
        """List and resolve conflicts between memories."""
        from lorebook.memory.conflicts import Conflicts

        return Conflicts(self)

    @cached_property
    def learnings(self) -> Learnings:
        """Learnings, and the four scopes of free-text memory."""
        from lorebook.memory.learnings import Learnings

        return Learnings(self, self.memories)

    @cached_property
    def upkeep(self) -> Upkeep:
        """Consolidate the store, and undo changes."""
        from lorebook.memory.upkeep import Upkeep

        return Upkeep(self, self.conflicts)

    @cached_property
    def tasks(self) -> Tasks:
        """Boards, plans, claims and finishing."""
        from lorebook.board.tasks import Tasks

        return Tasks(self, self.memories, self.conflicts)

    @cached_property
    def packages(self) -> WorkPackages:
        """The next task, with what it needs to know."""
        from lorebook.context.work_package import WorkPackages

        return WorkPackages(self, self.tasks, self.conflicts)

    @cached_property
    def context(self) -> ContextAssembler:
        """Call it with a task to get a context within a budget."""
        from lorebook.context.assembler import ContextAssembler

        return ContextAssembler(self, self.conflicts)

    @cached_property
    def exchange(self) -> Exchange:
        """Export and import."""
        from lorebook.exchange.exchange import Exchange

        return Exchange(self, self.conflicts)

    @cached_property
    def all_projects(self) -> AllProjects:
        """Search and status over every project that Lorebook has been used in."""
        from lorebook.projects import AllProjects

        return AllProjects(self)
