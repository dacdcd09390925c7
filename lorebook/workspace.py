"""What the rules were built on, in terms of views. Each part that opens views itself stops using this."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lorebook.catalog import Catalog
from lorebook.view import Views

if TYPE_CHECKING:
    from lorebook.retrieval.results import Results


class Workspace:
    def __init__(self, views: Views) -> None:
        self.views, self.project, self.catalog = views, views.project, Catalog(views)
        self.tree, self.anchors = views.tree, views.anchors

    def search(self, query: str, limit: int = 10, **options: Any) -> Results:
        from lorebook.retrieval.search import search

        with self.views.open() as view:
            return search(view, query, limit=limit, **options)
