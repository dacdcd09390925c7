"""`hub`: running the service that a team shares."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from lorebook.cli.common import emit, names_option, shared_options, show, wants_json, warn
from lorebook.hub import open_database

if TYPE_CHECKING:
    from lorebook.hub.database import Database
    from lorebook.hub.repositories import Repositories
    from lorebook.hub.sync import Worker
    from lorebook.hub.tokens import Tokens


def database() -> Database:
    """It is closed when the command ends. Call this before importing the hub's modules, which need the extra."""
    return click.get_current_context().with_resource(open_database())


def _repositories() -> Repositories:
    opened = database()
    from lorebook.hub.repositories import Repositories

    return Repositories(opened)


@click.group("hub")
def hub_command() -> None:
    """Run one service for a team's repositories, on PostgreSQL.

    LOREBOOK_DATABASE names the database, which `join` and `leave` do not need.
    """


@hub_command.command("add")
@click.argument("url", metavar="GIT_URL_OR_PATH")
@click.option("--name", help="What the hub calls it. Default: the last part of the address.")
@shared_options
def add_repository(url: str, name: str | None) -> None:
    """Add a repository, whose default branch the next sync indexes."""
    show(_repositories().add(url, name))


@hub_command.command("remove")
@click.argument("name")
@shared_options
def remove_repository(name: str) -> None:
    """Remove a repository and all that the hub holds of it."""
    removed = (repositories := _repositories()).remove(name).name
    from lorebook.hub.mirrors import prune_mirrors

    prune_mirrors(repositories.all())
    emit(lambda: {"removed": removed}, lambda: f"Removed {removed} from the hub.")


@hub_command.command("list")
@shared_options
def list_repositories() -> None:
    """List the repositories, and the commit that each is at."""
    found = _repositories().all()
    lines = "\n".join(repository.text() for repository in found)
    emit(lambda: [r.to_json() for r in found], lambda: lines or "No repositories. Add one: lorebook hub add GIT_URL")


@hub_command.command("sync")
@click.argument("names", nargs=-1)
@click.option("--worker", is_flag=True, help="Keep running, and share the queue with any other workers.")
@click.option(
    "--every",
    type=click.IntRange(1, 10**8),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How often a worker looks at a repository that no push has told it of.",
)
@shared_options
def sync_repositories(names: tuple[str, ...], worker: bool, every: int) -> None:
    """Index the new commits of all repositories, or of those named."""
    if worker and names:
        raise click.UsageError("a worker serves every repository, so it takes no names")
    opened = database()
    from lorebook.hub.sync import Worker

    if worker:
        _work(Worker(opened), every)
        return
    done = list(Worker(opened).once(names or None))
    emit(lambda: [job.to_json() for job in done], lambda: "\n".join(job.text() for job in done) or "No repositories.")
    if any(job.problem for job in done):
        raise SystemExit(1)


def _work(worker: Worker, every: int) -> None:
    """Prints a line for each job. A signal may end it at any moment: its job goes back to the queue."""
    import signal

    from lorebook.text.display import json_text, printable

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # The first process of a container has no default for it.
    for event in worker.run(every):
        if isinstance(event, Exception):
            warn([f"Waiting: {event}"])
        else:
            click.echo(json_text(event.to_json()) if wants_json() else printable(event.text()))


@hub_command.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=5674, show_default=True, help="0 picks a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option("--rate", type=click.IntRange(1), default=100, show_default=True, help="Requests a second for a token.")
@shared_options
def serve_replica(port: int, host: str, rate: int) -> None:
    """Serve MCP, the API and the inspector. Any number of replicas can run."""
    opened = database()
    from lorebook.hub.replica import serve

    serve(opened, host, port, rate)


@hub_command.command("webhook")
@click.argument("name")
@shared_options
def renew_webhook(name: str) -> None:
    """Make the secret with which a forge asks for a sync after a push. It ends any earlier one."""
    opened = database()
    from lorebook.hub.webhooks import Webhooks

    path, secret = Webhooks(opened).renew(name)
    emit(lambda: {"path": path, "secret": secret}, lambda: f"path: {path}\nsecret: {secret}")


def _tokens() -> Tokens:
    opened = database()
    from lorebook.hub.tokens import Tokens

    return Tokens(opened)


@hub_command.group("token")
def token_command() -> None:
    """Say who may use the hub, and for which repositories."""


@token_command.command("add")
@click.argument("name")
@names_option("--repos", help="The repositories that it sees, or * for all, later ones too.")
@click.option("--read-only", is_flag=True, help="It cannot claim tasks, take handles or ask for a sync.")
@shared_options
def add_token(name: str, repos: list[str] | None, read_only: bool) -> None:
    """Make a token for a person or an agent, and print it this once."""
    member, token = _tokens().add(name, repos or [], read_only=read_only)
    emit(lambda: member.to_json() | {"token": token}, lambda: f"{member.text()}\ntoken: {token}")


@token_command.command("list")
@shared_options
def list_tokens() -> None:
    """List the tokens' names and repositories."""
    found = _tokens().all()
    emit(lambda: [m.to_json() for m in found], lambda: "\n".join(m.text() for m in found) or "No tokens.")


@token_command.command("revoke")
@click.argument("name")
@shared_options
def revoke_token(name: str) -> None:
    """End a token at once, on every replica."""
    _tokens().revoke(name)
    emit(lambda: {"revoked": name}, lambda: f"Revoked the token of {name}.")


@hub_command.command("join")
@click.argument("url")
@click.option("--token", envvar="LOREBOOK_HUB_TOKEN", help="Default: LOREBOOK_HUB_TOKEN, or else it is asked for.")
@shared_options
def join_hub(url: str, token: str | None) -> None:
    """Use a hub in all your clones, for `search --all`, claims and handles."""
    from lorebook.store.hub_client import Hub
    from lorebook.store.project import Folders

    if not token:
        token = click.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    hub = Hub.at(url, token or "")
    member = hub.ask("me")
    hub.save(Folders.default())
    seen = ", ".join(member["repos"]) or "no repository"
    emit(lambda: {"hub": hub.url, **member}, lambda: f"Joined {hub.url} as {member['name']}, for {seen}.")


@hub_command.command("leave")
@shared_options
def leave_hub() -> None:
    """Forget the hub and the token that `join` saved."""
    from lorebook.store.hub_client import has_joined, leave
    from lorebook.store.project import Folders

    left = leave(folders := Folders.default())
    warn(["LOREBOOK_HUB still names a hub; unset it."] * has_joined(folders))
    emit(lambda: {"left": left}, lambda: "Left the hub." if left else "No hub was saved.")
