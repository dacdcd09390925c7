"""A project's records and its search: what the rules of memories, tasks and contexts are built on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lorebook.index.catalog import Catalog
from lorebook.store.project import Folders, Project, find_root
from lorebook.store.settings import Settings, as_stages

if TYPE_CHECKING:
    from lorebook.index.anchors import Anchors
    from lorebook.index.vectors import Vectors
    from lorebook.retrieval.query_log import QueryLog
    from lorebook.retrieval.request import Request
    from lorebook.retrieval.results import Results
    from lorebook.retrieval.searcher import Searcher
    from lorebook.store.evidence import WorkingTree

Names = str | Iterable[str] | None
"""A list, or one string with commas."""
AnyPath = str | PathLike[str]


class Workspace:
    """Safe to share between threads. Each part is imported when it is first used, so that commands start quickly."""

    def __init__(
        self,
        project: AnyPath | None = None,
        *,
        home: bool = False,
        user_store: bool = True,
        folders: Folders | None = None,
        off: Names = None,
        model: str | None = None,
    ) -> None:
        folders, stages = folders or Folders.default(), as_stages(off)
        if home:
            self.project = Project.user_store(folders)
        else:
            root = find_root(Path.cwd()) if project is None else Path(project)
            self.project = Project.open(root, folders, reads_user_store=user_store)

        def overridden(settings: Settings) -> Settings:
            if model and model != settings.model:
                settings = replace(settings, model=model, model_path=None)
            return replace(settings, off=settings.off | stages)

        self.catalog = Catalog(self.project, overridden)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.catalog.close()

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
        options: dict[str, Any] = dict(locals())
        from lorebook.retrieval.request import make_request

        request = make_request(self.project, query, options)
        results = self.searcher.search(self._with_former_names(request))
        if log_as and self.catalog.settings.query_log:
            self.queries.add(request, log_as)
        return results

    def _with_former_names(self, request: Request) -> Request:
        """A memory cites a file by the name that it had then."""
        if not (request.files or request.filters.paths):
            return request
        self.catalog.refresh()
        files, paths = ((*names, *self.anchors.former_names(names)) for names in (request.files, request.filters.paths))
        return replace(request, files=files, filters=replace(request.filters, paths=paths))

    @cached_property
    def anchors(self) -> Anchors:
        from lorebook.index.anchors import Anchors

        return Anchors(self.catalog, self.tree)

    @cached_property
    def queries(self) -> QueryLog:
        from lorebook.retrieval.query_log import QueryLog

        return QueryLog(self.project)

    @cached_property
    def vectors(self) -> Vectors:
        from lorebook.index.vectors import Vectors

        return Vectors(self.catalog)

    @cached_property
    def tree(self) -> WorkingTree:
        from lorebook.store.evidence import WorkingTree

        return WorkingTree(self.project)

    @cached_property
    def searcher(self) -> Searcher:
        from lorebook.retrieval.searcher import Searcher

        return Searcher(self.catalog, self.vectors, self.tree)
