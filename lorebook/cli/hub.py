"""`hub`: running the service that a team shares."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from lorebook.cli.common import emit, shared_options, show, wants_json, warn
from lorebook.hub import open_database

if TYPE_CHECKING:
    from lorebook.hub.database import Database
    from lorebook.hub.repositories import Repositories
    from lorebook.hub.sync import Worker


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

    LOREBOOK_DATABASE names the database.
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
