"""Search and status over every project that Lorebook has been used in. None of them is written to."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from heapq import nlargest
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from lorebook.errors import InvalidInput, LorebookError
from lorebook.model.filter import Filter
from lorebook.store.hub_client import Hub, clone_addresses, has_joined
from lorebook.store.project import Project
from lorebook.store.settings import known_projects
from lorebook.text.display import counted, one_line

if TYPE_CHECKING:
    from lorebook.board.status import Status
    from lorebook.board.tasks import Tasks
    from lorebook.embedding.embedder import Embedding
    from lorebook.index.sqlite.sketch import SketchFile
    from lorebook.retrieval.query import Query
    from lorebook.retrieval.results import Hit, Results
    from lorebook.retrieval.search import Search
    from lorebook.view import View, Views

T = TypeVar("T")
_EMBEDDING_SECONDS = 3.0
_SEARCHED, _OPENED = 10, 2
"""So many projects may be searched in full, or as many as there are hits to give; and so many times that are opened."""
_MARGIN = 0.15  # A project's first hit seldom beats its promise by more.
_SHARED = ("project", "worktree", "source")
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

    def close(self) -> None: ...


class AllProjects:
    """Each project keeps its own index and is opened in turn, so nothing of one is ever stored with another.

    A search narrows them down in three steps. Their sketches tell which are worth opening. Those that are opened are
    brought up to date and give their promise. The whole pipeline runs in the few that can reach the top.
    """

    def __init__(self, book: Book, open_other: Callable[[Project], Book]) -> None:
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
        origins = [name for name in as_names(options.get("origins") or _SHARED) if name != "user"]
        options = {name: value for name, value in options.items() if name != "log_as"}
        options |= {"origins": origins, "limit": limit}
        problems: list[str] = []
        team, covered = self._in_hub(own, {"query": query, **options}, problems) if origins else ([], {})
        hits, searches = _comparable(own, self._book.project.root), _Searches(query, options, deadline)
        others, most = self._others(problems, covered) if origins else [], max(limit, _SEARCHED)
        if len(others) > most * _OPENED:
            with self._book.views.open() as view:
                others = searches.shortlist(view, own.query, others, most * _OPENED)
        for book, promise in nlargest(most, self._visit(others, searches.promise, problems), key=itemgetter(1)):
            if not promise or sum(hit.score > promise + _MARGIN for hit in hits) >= limit:
                break
            with _left_out(book.project.root, problems), closing(book), book.views.open() as view:
                hits += _comparable(results := searches.results(view), book.project.root)
                if team and (same := _names_of(book.project, covered)):
                    team = [hit for hit in team if not (hit.repository in same and hit.id in _ids(results))]
        # Equal scores are listed with this project first, and then by the projects' roots.
        own_roots = ("", str(self._book.project.root))
        hits.sort(key=lambda hit: "" if hit.repository in own_roots else hit.repository)
        best = tuple(sorted(hits + team, key=lambda hit: -hit.score)[:limit])
        if total := sum(pending := [own.pending, *searches.pending.values()]):
            behind = counted(sum(map(bool, pending)), "project")
            problems.insert(0, f"Vectors are pending for {counted(total, 'entry', 'entries')} in {behind}.")
        notices = [*verdict(best), *problems[:_NOTICES]]
        return replace(own, hits=best, notices=tuple(notices), pending=total)

    def _in_hub(self, own: Results, asked: dict[str, Any], problems: list[str]) -> tuple[list[Hit], dict[str, str]]:
        """The hub's hits, and the address of each repository that it searched. This clone's own copy of a hit wins."""
        from lorebook.retrieval.results import hits_from_data, verdict

        if not has_joined((project := self._book.project).folders):
            return [], {}
        try:
            answer = Hub.joined(project.folders).ask("search", asked, patient=False)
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
        others = self._visit(self._others(problems, {}), lambda book, view: book.tasks.status(), problems)
        statuses = [*own, *(status for _, status in others)]
        return Overview(sorted(statuses, key=lambda status: (not status.active, not status.next)), problems)

    def _others(self, problems: list[str], covered: dict[str, str]) -> list[Project]:
        """Clones of the `covered` repositories are left out, unless they keep records that the hub never gets."""
        own = self._book.project
        found = {own.key: own}
        for root in sorted(filter(Path.is_dir, known_projects(own.folders).values())):
            with _left_out(root, problems):
                # With the conversations hidden from the project itself, it would have to build a second index.
                project = replace(Project.open(root, own.folders), hides_conversations=not own.reads_conversations)
                if not (covered and _shares_records(project) and _names_of(project, covered)):
                    found.setdefault(project.key, project)
        return list(found.values())[1:]

    def _visit(
        self, projects: list[Project], work: Callable[[Book, View], T], problems: list[str]
    ) -> Iterator[tuple[Book, T]]:
        """Only one is open at a time."""
        for project in projects:
            with _left_out(project.root, problems):
                with closing(book := self._open_other(project)), book.views.open() as view:
                    done = work(book, view)
                    problems += [f"Not read in {project.root}: {problem}" for problem in view.problems()[:1]]
                yield book, done


class _Searches:
    """One query in several projects. It is embedded once, and they share one allowance for pending vectors."""

    def __init__(self, query: str, options: dict[str, Any], deadline: float) -> None:
        self._query, self._options, self._deadline = query, options, deadline
        self._embedded: dict[tuple[str, str], Embedding] = {}
        self._unsketched: dict[Project, SketchFile] = {}
        self.pending: dict[Project, int] = {}

    def shortlist(self, view: View, query: Query, projects: list[Project], count: int) -> list[Project]:
        """The best by their sketches, all that may hold an identifier of the query, and all with no current sketch.

        `view` and `query` are this project's.
        """
        from lorebook.index.sqlite.sketch import SketchFile
        from lorebook.retrieval.promise import by_sketch, may_match_exactly
        from lorebook.retrieval.request import make_request

        request = make_request(view.project, self._query, **self._options)
        # A sketch knows nothing of kinds, dates and places, nor of the order of words.
        is_narrowed = request.files or request.filter != Filter(origins=_SHARED) or query.period
        is_plain = query.is_latin and not any(literal.quoted for literal in query.literals) and not is_narrowed
        # The others are searched with the user's model, whichever this project was opened with.
        shares_vectors = "vector" not in request.off and not view.options.model
        if not (is_plain and shares_vectors and (model := view.model_if_available())):
            return projects
        sketches = {}
        for project in projects:
            with suppress(LorebookError):  # Opening it will tell.
                if sketch := (file := SketchFile(project, model.profile.space)).read():
                    sketches[project] = sketch
                else:
                    self._unsketched[project] = file
        rest = by_sketch(sketches, query.text, model.embed(query.text, query=True).vector)[count:]
        passed_over = {project for project in rest if not may_match_exactly(sketches[project], query)}
        return [project for project in projects if project not in passed_over]

    def promise(self, book: Book, view: View) -> float:
        from lorebook.retrieval.promise import promise

        found = self._search(view).estimate(promise)
        self.pending[view.project] = view.index.pending()
        if file := self._unsketched.get(view.project):
            view.save_sketch(file)
        return found

    def results(self, view: View) -> Results:
        found = self._search(view).results()
        self.pending[view.project] = found.pending
        return found

    def _search(self, view: View) -> Search:
        from lorebook.retrieval.request import make_request
        from lorebook.retrieval.search import Search

        view.embedded_queries = self._embedded
        view.options = replace(view.options, embedding_seconds=max(self._deadline - time.monotonic(), 0))
        return Search(view, make_request(view.project, self._query, **self._options))


@contextmanager
def _left_out(root: Path, problems: list[str]) -> Iterator[None]:
    try:
        yield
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
