"""Search and status over every project that Lorebook has been used in. None of them is written to."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from lorebook.errors import InvalidInput, LorebookError
from lorebook.store.hub_client import Hub, clone_addresses, has_joined
from lorebook.store.project import Project
from lorebook.store.settings import known_projects
from lorebook.text.display import counted, one_line

if TYPE_CHECKING:
    from lorebook.board.status import Status
    from lorebook.board.tasks import Tasks
    from lorebook.index.changes import Problem
    from lorebook.retrieval.results import Hit, Results
    from lorebook.view import Views

T = TypeVar("T")
_EMBEDDING_SECONDS = 3.0
_NOTICES = 5
_STATUS_CHARACTERS = 8000


@dataclass(frozen=True)
class Overview:
    statuses: list[Status]
    """Those with work under way first."""
    problems: list[str]

    def to_json(self) -> dict[str, Any]:
        return {"projects": [status.to_json() for status in self.statuses], "problems": self.problems}

    def text(self) -> str:
        from lorebook.board.display import bounded

        lines = bounded([status.line() for status in self.statuses], _STATUS_CHARACTERS)
        return "\n".join([f"{counted(len(self.statuses), 'project')}:", *lines, *self.problems[:_NOTICES]])


class Book(Protocol):
    """What is asked of each project."""

    project: Project
    views: Views

    @property
    def tasks(self) -> Tasks: ...

    @property
    def search(self) -> Callable[..., Results]: ...

    def problems(self) -> Sequence[Problem]: ...

    def close(self) -> None: ...


class AllProjects:
    """Each project keeps its own index and is opened in turn, so nothing of one is ever stored with another."""

    def __init__(self, book: Book, open_other: Callable[[Path, float], Book]) -> None:
        """`open_other` takes a root, and the seconds that a search there may spend on pending vectors."""
        if not book.project.reads_user_store:
            raise InvalidInput("other projects are not served here")
        self._book, self._open_other = book, open_other

    def search(self, query: str, limit: int = 10, **options: Any) -> Results:
        """As `Lorebook.search`. Each hit's `repository` names its project, by its root or its name in the hub."""
        from lorebook.model.values import as_names
        from lorebook.retrieval.results import verdict

        if options.get("why_not"):
            raise InvalidInput("why_not explains one project's ranking; name that project instead of all")
        deadline = time.monotonic() + _EMBEDDING_SECONDS
        own = self._book.search(query, limit, **options)
        # The user store has been searched along with this project.
        origins = [name for name in as_names(options.get("origins") or "project, worktree, source") if name != "user"]
        options |= {"origins": origins, "log_as": None}

        def search(book: Book) -> Results:
            return book.search(query, limit, **options)

        problems: list[str] = []
        team, covered = (
            self._in_hub(own, {"query": query, "limit": limit, **options}, problems) if origins else ([], {})
        )
        others = dict(self._others(search, problems, deadline, covered)) if origins else {}
        found = {self._book.project.root: own} | others
        for root, results in others.items():
            if team and (same := _names_of(Project.open(root, self._book.project.folders), covered)):
                team = [hit for hit in team if not (hit.repository in same and hit.id in _ids(results))]
        hits = [hit for root, results in found.items() for hit in _comparable(results, root)] + team
        best = tuple(sorted(hits, key=lambda hit: -hit.score)[:limit])
        pending = sum(results.pending for results in found.values())
        if pending:
            behind = counted(sum(bool(results.pending) for results in found.values()), "project")
            problems.insert(0, f"Vectors are pending for {counted(pending, 'entry', 'entries')} in {behind}.")
        notices = [*verdict(best), *problems[:_NOTICES]]
        return replace(own, hits=best, notices=tuple(notices), pending=pending)

    def _in_hub(self, own: Results, asked: dict[str, Any], problems: list[str]) -> tuple[list[Hit], dict[str, str]]:
        """The hub's hits, and the address of each repository that it searched. This clone's own copy of a hit wins."""
        from lorebook.retrieval.results import hits_from_data, verdict

        if not has_joined((project := self._book.project).folders):
            return [], {}
        try:
            given = {name: value for name, value in asked.items() if name != "log_as"}
            answer = Hub.joined(project.folders).ask("search", given, patient=False)
            hits, covered = hits_from_data(answer["hits"]), dict(answer["addresses"])
        except (LorebookError, ValueError, KeyError) as error:
            cause = error if isinstance(error, LorebookError) else "the hub's answer is from another version"
            problems.append(f"Only this machine's projects were searched: {cause}.")
            return [], {}
        # The hub's verdict comes first, and is of its own hits alone.
        problems += [f"Hub: {notice}" for notice in answer.get("notices", ())[len(verdict(hits)) :]]
        same = _names_of(project, covered)
        with self._book.views.open() as view:
            here = {*view.by_id([hit.id for hit in hits]), *_ids(own)}
        return [hit for hit in hits if not (hit.repository in same and hit.id in here)], covered

    def status(self) -> Overview:
        problems: list[str] = []
        own = [] if self._book.project.is_user_store else [self._book.tasks.status()]
        statuses = own + [status for _, status in self._others(lambda book: book.tasks.status(), problems)]
        return Overview(sorted(statuses, key=lambda status: (not status.active, not status.next)), problems)

    def _others(
        self, work: Callable[[Book], T], problems: list[str], deadline: float = 0, covered: dict[str, str] | None = None
    ) -> Iterator[tuple[Path, T]]:
        """Clones of the `covered` repositories are left out, unless they keep records that the hub never gets."""
        project, seen = self._book.project, {self._book.project.key}
        for root in sorted(filter(Path.is_dir, known_projects(project.folders).values())):
            try:
                if (
                    covered
                    and _shares_records(other := Project.open(root, project.folders))
                    and _names_of(other, covered)
                ):
                    continue
                seconds = max(deadline - time.monotonic(), 0)
                with closing(self._open_other(root, seconds)) as book:
                    if book.project.key not in seen:
                        seen.add(book.project.key)
                        yield root, work(book)
                        problems += [f"Not read in {root}: {problem}" for problem in book.problems()[:1]]
            except LorebookError as error:
                problems.append(f"Left out {root}: {one_line(str(error), 200)}")


def _names_of(project: Project, covered: dict[str, str]) -> set[str]:
    """The hub's names for the repository of which this is a clone."""
    addresses = clone_addresses(project)
    return {name for name, address in covered.items() if address in addresses}


def _shares_records(project: Project) -> bool:
    """The hub reads only the store at a repository's top, and only if git has it. An ignored one has a spare copy."""
    is_top = project.checkout is not None and project.root == project.checkout.root
    return is_top and not project.is_private and not project.spare_copies()


def _ids(results: Results) -> set[str]:
    return {each.id for hit in results for each in (hit, *hit.also)}


def _comparable(results: Results, root: Path) -> list[Hit]:
    return [replace(hit, repository="" if hit.origin == "user" else str(root)) for hit in results.absolute()]
