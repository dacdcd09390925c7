"""`hub`: running the service that a team shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from lorebook.cli.common import emit, shared_options, show
from lorebook.hub import open_database

if TYPE_CHECKING:
    from lorebook.hub.database import Database
    from lorebook.hub.repositories import Repositories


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
    removed = _repositories().remove(name).name
    emit(lambda: {"removed": removed}, lambda: f"Removed {removed} from the hub.")


@hub_command.command("list")
@shared_options
def list_repositories() -> None:
    """List the repositories, and the commit that each is at."""
    found = _repositories().all()
    lines = "\n".join(repository.text() for repository in found)
    emit(lambda: [r.to_json() for r in found], lambda: lines or "No repositories. Add one: lorebook hub add GIT_URL")
