"""The library's front door. It wires the parts together and holds no rules.

A part is imported when it is first called, so that a short command loads only what it needs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lorebook.answer import Answer
from lorebook.caching import cached_property
from lorebook.index.changes import Problem
from lorebook.model.record import Stored
from lorebook.model.values import AnyPath, Names, as_names
from lorebook.store.project import Folders, Project, find_root
from lorebook.store.settings import Settings, as_stages
from lorebook.view import Options, TaskStatuses, View, Views

if TYPE_CHECKING:
    from lorebook.board.tasks import Tasks
    from lorebook.context.assembler import ContextAssembler
    from lorebook.context.hints import Hints
    from lorebook.context.work_package import WorkPackages
    from lorebook.exchange.exchange import Exchange
    from lorebook.graph.topics import Topic
    from lorebook.index.source_sync import Progress
    from lorebook.indexing import IndexReport, Sources
    from lorebook.inspection import Inspection
    from lorebook.memory.conflicts import Conflicts
    from lorebook.memory.consolidation import Upkeep
    from lorebook.memory.learnings import Learnings
    from lorebook.memory.memories import Memories
    from lorebook.memory.review import Review
    from lorebook.projects import AllProjects
    from lorebook.retrieval.query_log import QueryLog
    from lorebook.retrieval.results import Results


class Lorebook:
    """A project's memories, tasks and sources.

    `project` defaults to the git checkout or store around the working directory; `home` opens the user store
    instead. With `user_store=False` nothing of the user's own is read, and with `conversations=False` none of their
    past conversations. `off` and `model` override the settings.
    """

    def __init__(
        self,
        project: AnyPath | None = None,
        *,
        home: bool = False,
        user_store: bool = True,
        conversations: bool = True,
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

        self.project = replace(self.project, hides_conversations=not conversations)
        options = Options(stages, model, read_only, background, embedding_seconds)
        self.views = Views(self.project, options, self._task_statuses)

    @classmethod
    def on(cls, views: Views) -> Self:
        """For views with other options, or with another index, as the hub's have."""
        book = cls.__new__(cls)
        book.project, book.views = views.project, views
        return book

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

    def about(self, name: AnyPath, budget: int = 1000) -> Answer:
        """What to know before editing a file, a folder, `path:first-last`, `path::symbol` or a symbol.

        It has the memories, rules, commits, tests, users and the files that change with it. `budget` is in tokens.
        """
        from lorebook.context.briefing import about

        with self.views.open() as view:
            return about(view, str(name), budget)

    def hits_json(self, results: Results, *, explain: bool = False) -> Sequence[dict[str, Any]]:
        """The hits as every front end gives them. A hit on a memory also has that memory's keys."""
        from lorebook import records

        with self.views.open() as view:
            return records.hits_json(view, results, explain)

    # Records of any kind. A name is an id or the start of one, a handle, `board/handle`, a location or a path.

    def remember(self, type: str, statement: str = "", title: str | None = None, **fields: Any) -> Answer:
        """Store a memory. Without a title it takes the start of its statement. `value.id` is its id.

        `cites` names a passage of a conversation, whose text stands in for a missing statement.
        """
        from lorebook import records

        with self.views.open() as view:
            return records.remember(view, type, statement, title, **fields)

    def get(self, name: str, *, check: bool = True) -> Answer:
        """A memory, task, conflict or entry of a source, in full. `check` looks at a memory's evidence."""
        from lorebook import records

        with self.views.open() as view:
            return records.show(view, name, check=check)

    def record(self, name: str, board: str | None = None) -> Stored:
        """A memory or a task as it is stored."""
        with self.views.open() as view:
            return view.record(name, board)

    def update(self, name: str, *, clear: Names = None, **fields: Any) -> Answer:
        """Change a memory or a task, and say which fields changed.

        `status` may also be an action, such as `restore` or `block`. `clear` names the fields to empty.
        """
        from lorebook import records

        with self.views.open() as view:
            return records.update(view, name, clear=clear, **fields)

    @contextmanager
    def based_on(self, revision: Names = None, *, author: str = "") -> Iterator[None]:
        """Within the block, a change raises `Outdated` if a record, or the code that it cites, has changed since.

        `revision` is that key of a record's JSON, or of several. Histories name `author` as the one who changed them.
        """
        from lorebook import records

        with self.views.open() as view, records.based_on(view, as_names(revision), author):
            yield

    def list(self, kind: str | None = None, *, limit: int = 50, **filters: Any) -> Answer:
        """Memories, tasks or conflicts. Without a `kind`, a status that only tasks have means tasks."""
        from lorebook import records

        with self.views.open() as view:
            return records.listing(view, kind, limit=limit, **filters)

    def history(self, name: str) -> Answer:
        """Oldest first, numbered as `undo` counts them."""
        from lorebook import records

        with self.views.open() as view:
            return records.history(view, name)

    def resolve(self, name: str, keep: str | None = None, reason: str = "", *, undo: bool = False) -> Answer:
        """Settle a conflict by keeping one memory or `both`, or reopen it."""
        from lorebook import records

        with self.views.open() as view:
            return records.resolve(view, name, keep, reason, undo=undo)

    def check(self) -> Answer:
        """Stale memories, open conflicts and unreadable records, with all cited code read afresh.

        `ok` is about this checkout's own store; findings elsewhere are only listed.
        """
        from lorebook import records

        with self.views.open(force=True) as view:
            return records.check(view)

    def topics(self, name: str | None = None, *, limit: int = 30, sources: bool = False) -> Sequence[Topic]:
        """The largest topics with their neighbours, or the named one with its entries."""
        from lorebook.graph.topics import list_topics

        with self.views.open() as view:
            if sources:
                view.include_sources()
            return list_topics(view.index, name, limit=limit, sources=sources)

    def problems(self) -> Sequence[Problem]:
        """The files that cannot be read, records first."""
        with self.views.open() as view:
            return view.problems()

    def create_store(self) -> None:
        """Make the project's store, as the first write would."""
        with self.views.open() as view, view.change() as change:
            change.create_store(self.project.store)

    @property
    def settings(self) -> Settings:
        return self.views.settings

    @property
    def read_only(self) -> bool:
        return self.views.options.read_only

    @cached_property
    def queries(self) -> QueryLog:
        from lorebook.retrieval.query_log import QueryLog

        return QueryLog(self.project)

    def index(
        self,
        *paths: AnyPath,
        git_log: bool = False,
        conversations: bool = False,
        github: bool | str = False,
        progress: Progress | None = None,
    ) -> IndexReport:
        """Add folders, text files, JSONL corpora or past conversations; read what changed, and finish the vectors.

        `github` fetches the issues and pull requests of `owner/repo`, or with True those of the clone's remote.
        """
        if conversations:
            self.sources.follow_conversations()
        return self.sources.index(map(Path, paths), git_log=git_log, github=github, progress=progress)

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
        self._background.rest()

    def close(self) -> None:
        self.views.close()
        if "_background" in vars(self):
            self._background.close()

    @cached_property
    def _background(self) -> Views:
        """The same index through another connection, so that long work holds no lock that other calls need."""
        return Views(self.project, self.views.options, self._task_statuses)

    def _task_statuses(self, view: View) -> TaskStatuses:
        from lorebook.board.state import BoardState

        return BoardState(view)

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
    def review(self) -> Review:
        """The queue of memories that may no longer be true, and verdicts on them."""
        from lorebook.memory.review import Review

        return Review(self.views)

    @cached_property
    def learnings(self) -> Learnings:
        """Learnings, and the four scopes of free-text memory."""
        from lorebook.memory.learnings import Learnings

        return Learnings(self.views)

    @cached_property
    def upkeep(self) -> Upkeep:
        """Consolidate the store, and undo changes."""
        from lorebook.memory.consolidation import Upkeep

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
    def hints(self) -> Hints:
        """What the hooks tell an agent about a prompt or a file."""
        from lorebook.context.hints import Hints

        return Hints(self.views)

    @cached_property
    def exchange(self) -> Exchange:
        """Export and import."""
        from lorebook.exchange.exchange import Exchange

        return Exchange(self.views)

    @cached_property
    def all_projects(self) -> AllProjects:
        """Search and status over every project that Lorebook has been used in."""
        from lorebook.projects import AllProjects

        def open_other(project: Project) -> Lorebook:
            return Lorebook.on(Views(project, Options(read_only=True, visiting=True), self._task_statuses))

        return AllProjects(self, open_other)

    @cached_property
    def inspection(self) -> Inspection:
        """What the inspector shows."""
        from lorebook.inspection import Inspection

        return Inspection(self.views)
