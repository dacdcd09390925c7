"""The library's front door. It wires the parts together and holds no rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lorebook.catalog import Catalog
from lorebook.model.values import AnyPath, Names
from lorebook.store.project import Folders, Project, find_root
from lorebook.store.settings import as_stages
from lorebook.view import Options, TaskStatuses, View, Views

if TYPE_CHECKING:
    from lorebook.board.tasks import Tasks
    from lorebook.context.assembler import ContextAssembler
    from lorebook.context.work_package import WorkPackages
    from lorebook.exchange.exchange import Exchange
    from lorebook.index.source_sync import Progress
    from lorebook.indexing import IndexReport, Sources
    from lorebook.memory.conflicts import Conflicts
    from lorebook.memory.learnings import Learnings
    from lorebook.memory.memories import Memories
    from lorebook.memory.upkeep import Upkeep
    from lorebook.projects import AllProjects
    from lorebook.retrieval.query_log import QueryLog
    from lorebook.retrieval.results import Results


class Lorebook:
    """A project's memories, tasks and sources.

    `project` defaults to the git checkout or store around the working directory; `home` opens the user store
    instead. With `user_store=False` nothing of the user's own is read. `off` and `model` override the settings.
    """

    def __init__(
        self,
        project: AnyPath | None = None,
        *,
        home: bool = False,
        user_store: bool = True,
        folders: Folders | None = None,
        off: Names = None,
        model: str | None = None,
        read_only: bool = False,
        background: bool = False,
        embedding_seconds: float = Options.embedding_seconds,
    ) -> None:
        folders, stages = folders or Folders.default(), as_stages(off)
        if home:
            self.project = Project.user_store(folders)
        else:
            root = find_root(Path.cwd()) if project is None else Path(project)
            self.project = Project.open(root, folders, reads_user_store=user_store)

        options = Options(stages, model, read_only, background, embedding_seconds)
        self.views = Views(self.project, options, self._task_statuses)
        self.catalog, self.tree = Catalog(self.views), self.views.tree

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def search(
        self,
        query: str,
        limit: int = 10,
        now: datetime | str | None = None,
        *,
        kinds: Names = None,
        types: Names = None,
        statuses: Names = None,
        tags: Names = None,
        boards: Names = None,
        origins: Names = None,
        paths: Names = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        files: Names = None,
        off: Names = None,
        explain: bool = False,
        why_not: str | None = None,
        log_as: str | None = None,
    ) -> Results:
        """The entries that answer a question, best first.

        `kinds` to `until` filter. `files` brings the memories anchored in them. `now` is what time phrases
        count from. `log_as` names the interface under which the query goes into the local log.
        """
        from lorebook.retrieval.search import search

        with self.views.open() as view:
            return search(
                view,
                query,
                limit=limit,
                now=now,
                kinds=kinds,
                types=types,
                statuses=statuses,
                tags=tags,
                boards=boards,
                origins=origins,
                paths=paths,
                since=since,
                until=until,
                files=files,
                off=off,
                explain=explain,
                why_not=why_not,
                log_as=log_as,
            )

    @cached_property
    def queries(self) -> QueryLog:
        from lorebook.retrieval.query_log import QueryLog

        return QueryLog(self.project)

    def index(self, *paths: AnyPath, git_log: bool = False, progress: Progress | None = None) -> IndexReport:
        """Add folders, text files or JSONL corpora as sources; read what changed, and finish the vectors."""
        return self.sources.index(map(Path, paths), git_log=git_log, progress=progress)

    def expect(self, query: str, answers: Iterable[str], now: datetime | str | None = None) -> Path:
        """Save a question with the ids of its right answers as a case for `lorebook eval`."""
        from lorebook.retrieval.query_log import save_case
        from lorebook.text import dates

        with self.views.open() as view:
            return save_case(view, query, dates.parse_moment(now or dates.now()), list(answers))

    def catch_up(self, stop: Callable[[], bool]) -> None:
        """Take in edits and fill in vectors, for a server's background thread. Other calls need not wait for it."""
        from lorebook.index.vector_sync import fill_vectors

        with self._background.open() as view:
            view.include_sources()
            if model := view.model_if_available():
                fill_vectors(view.index, model, stop=stop)

    def close(self) -> None:
        self.views.close()
        if "_background" in vars(self):
            self._background.close()

    @cached_property
    def _background(self) -> Views:
        """The same index through another connection, so that long work holds no lock that other calls need."""
        return Views(self.project, self.views.options, self._task_statuses)

    def _task_statuses(self, view: View) -> TaskStatuses:
        from lorebook.board.state import View as BoardView

        return BoardView(Catalog(view.views))

    @cached_property
    def sources(self) -> Sources:
        """List, remove and rebuild sources."""
        from lorebook.indexing import Sources

        return Sources(self.views)

    @cached_property
    def memories(self) -> Memories:
        """Create, read and change memories."""
        from lorebook.memory.memories import Memories

        return Memories(self.views)

    @cached_property
    def conflicts(self) -> Conflicts:
        """List and resolve conflicts between memories."""
        from lorebook.memory.conflicts import Conflicts

        return Conflicts(self.views)

    @cached_property
    def learnings(self) -> Learnings:
        """Learnings, and the four scopes of free-text memory."""
        from lorebook.memory.learnings import Learnings

        return Learnings(self.views)

    @cached_property
    def upkeep(self) -> Upkeep:
        """Consolidate the store, and undo changes."""
        from lorebook.memory.upkeep import Upkeep

        return Upkeep(self.views)

    @cached_property
    def tasks(self) -> Tasks:
        """Boards, plans, claims and finishing."""
        from lorebook.board.tasks import Tasks

        return Tasks(self.views)

    @cached_property
    def packages(self) -> WorkPackages:
        """The next task, with what it needs to know."""
        from lorebook.context.work_package import WorkPackages

        return WorkPackages(self.views)

    @cached_property
    def context(self) -> ContextAssembler:
        """Call it with a task to get a context within a budget."""
        from lorebook.context.assembler import ContextAssembler

        return ContextAssembler(self.views)

    @cached_property
    def exchange(self) -> Exchange:
        """Export and import."""
        from lorebook.exchange.exchange import Exchange

        return Exchange(self.views)

    @cached_property
    def all_projects(self) -> AllProjects:
        """Search and status over every project that Lorebook has been used in."""
        from lorebook.projects import AllProjects

        return AllProjects(self)
