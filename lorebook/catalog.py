"""The former calls on the index, in terms of a view. Each part that opens views itself stops using this."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lorebook.index.changes import Problem
from lorebook.model.filter import Filter
from lorebook.model.record import Stored
from lorebook.store.history import Event
from lorebook.store.settings import Settings
from lorebook.view import View, Views

if TYPE_CHECKING:
    from lorebook.store.changeset import Changeset


@dataclass(frozen=True, kw_only=True)
class Selection(Filter):
    kind: str = ""
    order: Any = "updated"
    limit: int | None = None

    @property
    def filter(self) -> Filter:
        given = {k: v for k, v in self.conditions().items() if k not in ("kind", "order", "limit")}
        given |= {"kinds": [self.kind]} if self.kind else {}
        return Filter(**given)


class Catalog:
    def __init__(self, views: Views) -> None:
        self.views, self.project, self.read_only = views, views.project, views.options.read_only

    @property
    def view(self) -> View:
        return getattr(self.views._thread, "view", None) or View(self.views, self.views.settings)

    @property
    def settings(self) -> Settings:
        return self.views.settings

    def refresh(self, *, sources: bool = False, force: bool = False) -> None:
        with self.views.open(force=force) as view:
            if sources:
                view.look_again(sources=True) if force else view.include_sources()

    @contextmanager
    def change(self, *, user: bool = False) -> Iterator["Changeset"]:
        with self.views.open() as view, view.change(user=user) as change:
            yield change

    def discard(self) -> None:
        self.views.index.discard()

    def select(self, selection: Selection) -> list[Stored]:
        return self.view.select(selection.filter, selection.order, selection.limit)

    def count(self, selection: Selection, by: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        return self.view.index.count(selection.filter, by)

    def size(self) -> int:
        return self.view.index.size()

    def by_id(self, ids: Sequence[str]) -> dict[str, Stored]:
        return self.view.by_id(ids)

    def get(self, name: str, *, board: str | None = None) -> Stored:
        return self.view.record(name, board)

    def history(self, stored: Stored) -> list[Event]:
        return self.view.history(stored)

    def problems(self) -> list[Problem]:
        return self.view.problems()
