"""A replica: MCP, the API and the inspector over a token's repositories, and the routes that joined clones use."""

import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from lorebook.embedding.models import load_model
from lorebook.errors import DatabaseError, InvalidInput, LorebookError, ModelUnavailable, NotFound
from lorebook.hub.database import Database
from lorebook.hub.gate import Gate, JsonLines, caller, chosen_repository, log
from lorebook.hub.ledgers import Exchange, Ledgers, Numbering
from lorebook.hub.search import Shelf
from lorebook.hub.sync import enqueue, hub_project
from lorebook.hub.tokens import Member, Tokens
from lorebook.hub.webhooks import PREFIX, Webhooks
from lorebook.limits import ANSWER_CHARACTERS
from lorebook.operations.access import Access
from lorebook.operations.operation import Operation, Protocol
from lorebook.operations.table import OPERATIONS
from lorebook.retrieval.report import account_json, hit_json, results_text
from lorebook.retrieval.results import Results, hits_to_data
from lorebook.server.api import failure_response, given_arguments
from lorebook.server.books import Books
from lorebook.server.garbage import collect_promptly
from lorebook.server.web.app import routed_app
from lorebook.server.web.page import page_text
from lorebook.server.web.responses import error_response, json_response
from lorebook.server.web.service import listen, web_server
from lorebook.store.remotes import address_of
from lorebook.store.settings import load_settings
from lorebook.text.display import json_text

M = TypeVar("M", bound=BaseModel)
_SEARCH = next(operation for operation in OPERATIONS if operation.name == "search")
_READERS = 4
_NAMED = 20


class HubBooks(Books):
    """`project` names one of the caller's repositories. Records are only read: they are written in clones."""

    def __init__(self, database: Database) -> None:
        super().__init__("hub")
        self._shelf, self._ledgers = Shelf(database), Ledgers(database)
        self.readers = CapacityLimiter(_READERS)  # Claims have threads and connections left, however many search.

    def offers(self, operation: Operation) -> bool:
        return Access(hub_project(), read_only=True).offers(operation)

    @contextmanager
    def kept_current(self) -> Iterator[None]:
        """Workers keep the index. A replica only loads the model before it answers."""
        settings = load_settings(project := hub_project())
        with suppress(ModelUnavailable):  # Each search says so.
            load_model(settings.model, project.folders.models, settings.model_path)
        yield

    async def call(
        self,
        operation: Operation,
        arguments: dict[str, Any],
        protocol: Protocol,
        project: str | None = None,
        roots: Sequence[Path] = (),
    ) -> str:
        member, name = caller.get(), project or chosen_repository.get()
        return await to_thread.run_sync(self._run, member, operation, arguments, protocol, name, limiter=self.readers)

    def _run(self, member: Member, operation: Operation, given: dict[str, Any], protocol: Protocol, name: str) -> str:
        if operation is _SEARCH and (given.pop("all", False) or not name):
            results, explain = (
                self.search(member, {**operation.presets[protocol], **given}),
                given.get("explain", False),
            )
            hits = [{"status": hit.entry.status or None} | hit_json(hit, explain=explain) for hit in results]
            text = results_text(results, explain=explain, most=ANSWER_CHARACTERS)
            return text if protocol == "mcp" else json_text(account_json(results) | {"hits": hits})
        if not name and len(member.names) != 1:
            raise InvalidInput(
                f"name a repository with `project`: {', '.join(member.names[:_NAMED]) or 'none is yours'}"
            )
        repository = member.repository(name or member.names[0])
        notes = self._ledgers.notes(repository)
        ledger = {"notes": notes, "version": max((note["version"] for note in notes.values()), default=0)}
        with self._shelf.open(repository.name) as book:
            book.views.hub_ledger = ledger
            # Where the mirror lies is of no use to the caller. Without it, paths start with the repository's name.
            folder = f"{book.project.root.parent}/"
            try:
                admitted, given = Access(book.project, read_only=True).admit(operation, given)
                return admitted.answer(book, given, protocol).replace(folder, "")
            except LorebookError as error:
                error.args = (str(error).replace(folder, ""),)
                raise

    def search(self, member: Member, given: dict[str, Any]) -> Results:
        """Over all the member's repositories as one."""
        if not member.names:
            raise NotFound("this token has no repository")
        options = {name: value for name, value in given.items() if name not in ("all", "pairs", "log", "log_as")}
        return self._shelf.search(member.names, **options)


class _Routes:
    """What only a hub answers."""

    def __init__(self, database: Database, books: HubBooks, registry: CollectorRegistry) -> None:
        self._database, self._books, self._ledgers, self._registry = database, books, Ledgers(database), registry
        self._up = Gauge("lorebook_database_up", "Whether the database answers.", registry=registry)
        self._jobs = Gauge("lorebook_sync_jobs", "Syncs that are queued.", ["state"], registry=registry)

    def all(self) -> list[Route]:
        return [
            Route("/ready", self._ready),
            Route("/metrics", self._metrics),
            Route("/", _page),
            Route("/inspector/hub.js", _picker),
            _route("GET", "me", lambda member, given: member.to_json()),
            _route("POST", "search", self._search, self._books.readers),
            _route("POST", "ledger", self._ledger),
            _route("POST", "handles", self._handles),
            _route("POST", "sync/{repository}", self._sync),
            Route(f"{PREFIX}{{repository}}", self._pushed, methods=["POST"]),
        ]

    def _ready(self, request: Request) -> Response:
        try:
            self._database.rows("SELECT 1")
        except DatabaseError:
            return error_response(503, "the hub's database is down or busy")
        return json_response('{"status": "ready"}')

    def _metrics(self, request: Request) -> Response:
        """They name no repository and no member."""
        try:
            sql = "SELECT count(*) FILTER (WHERE failures = 0), count(*) FILTER (WHERE failures > 0) FROM sync_jobs"
            for state, count in zip(("waiting", "failing"), self._database.rows(sql)[0], strict=True):
                self._jobs.labels(state).set(count)
            self._up.set(1)
        except DatabaseError:
            self._up.set(0)
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def _search(self, member: Member, given: dict[str, Any]) -> dict[str, Any]:
        """Whole hits, for a clone to rank among its own."""
        results = self._books.search(member, _SEARCH.checked(given)[1])
        addresses = {r.name: address_of(r.url) for r in member.repositories if r.commit}
        return {"hits": hits_to_data(results.absolute()), "notices": results.notices, "addresses": addresses}

    def _ledger(self, member: Member, given: dict[str, Any]) -> dict[str, Any]:
        if not (repository := member.at((asked := _read(Exchange, given)).addresses)):
            return {"repository": None}
        if asked.moves:
            member.require_writing()
        answer = self._ledgers.exchange(repository, member.name, asked)
        return {"repository": repository.name, "member": member.name, **answer}

    def _handles(self, member: Member, given: dict[str, Any]) -> dict[str, Any]:
        if not (repository := member.at((asked := _read(Numbering, given)).addresses)):
            return {"repository": None}
        member.require_writing()
        return {"repository": repository.name, "last": self._ledgers.number(repository, asked)}

    def _sync(self, member: Member, given: dict[str, Any]) -> dict[str, Any]:
        repository = member.repository(given["repository"])
        member.require_writing()
        return {"queued": enqueue(self._database, [repository.name])}

    async def _pushed(self, request: Request) -> Response:
        """The body is only what is signed. A worker asks git what has changed."""
        name, body = request.path_params["repository"], await request.body()
        try:
            if not await to_thread.run_sync(Webhooks(self._database).is_genuine, name, request.headers, body):
                return error_response(403, "no webhook has this path and secret; `lorebook hub webhook` makes one")
            return json_response(json_text({"queued": await to_thread.run_sync(enqueue, self._database, [name])}))
        except LorebookError:  # The cause may name the database's host, and the caller may be anyone.
            return error_response(503, "the hub's database is down or busy")


def _route(
    method: str, path: str, run: Callable[[Member, dict[str, Any]], Any], queue: CapacityLimiter | None = None
) -> Route:
    async def answer(request: Request) -> Response:
        try:
            given = await given_arguments(request)
            return json_response(json_text(await to_thread.run_sync(run, caller.get(), given, limiter=queue)))
        except LorebookError as error:
            return failure_response(error)

    return Route(f"/api/hub/{path}", answer, methods=[method])


def _read(shape: type[M], given: dict[str, Any]) -> M:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}") from None


async def _page(request: Request) -> Response:
    script = '<script type="module" src="/inspector/hub.js"></script>'
    return HTMLResponse(page_text().replace("</head>", f"{script}</head>"))


async def _picker(request: Request) -> Response:
    return FileResponse(Path(__file__).with_name("picker.js"), media_type="text/javascript")


def make_app(database: Database, rate: float) -> ASGIApp:
    registry, books = CollectorRegistry(), HubBooks(database)
    ProcessCollector(registry=registry)
    app = routed_app(books, ["native"], _Routes(database, books, registry).all())
    return Gate(app, Tokens(database), rate, registry)


def serve(database: Database, host: str, port: int, rate: float) -> None:
    """Serve until a signal comes, and finish the calls that have begun. The log goes to stderr."""
    with listen(host, port) as listener:
        server = web_server(make_app(database, rate), log_config=None)
        collect_promptly()
        handler = logging.StreamHandler()
        handler.setFormatter(JsonLines())
        logging.basicConfig(handlers=[handler], force=True)
        log.setLevel(logging.INFO)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        log.info("", extra={"fields": {"event": "listening", "host": host, "port": listener.getsockname()[1]}})
        server.run([listener])
