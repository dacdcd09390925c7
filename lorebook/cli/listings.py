"""Commands that list records and their history."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from lorebook.cli.common import F, names_option, open_book, shared_options
from lorebook.cli.memories import print_answer

if TYPE_CHECKING:
    from lorebook.memory.listing import Memory


def limit_option(default: int) -> Callable[[F], F]:
    return click.option("-n", "--limit", type=click.IntRange(1), default=default, show_default=True, help="How many.")


@click.command("list")
@click.option("--kind", help="memory (default), task or conflict.")
@names_option("--type", "--types", "types", help="Only these types.")
@names_option("--tags", "--tag", "tags", help="Only those with one of these tags.")
@names_option("--status", "statuses", help="Only these statuses. Default: all but deleted.")
@names_option("--scope", "scopes", help="Only memories with these scopes.")
@names_option("--origin", "origins", help="Only memories from project, user or worktree[:BRANCH].")
@click.option("--board", help="Only this board.")
@click.option("--sort", help="updated_at (default), created_at or importance.")
@limit_option(50)
@shared_options
def list_command(**filters: Any) -> None:
    """List memories, tasks or conflicts."""
    from lorebook.records.reading import listing

    print_answer(listing(open_book(), **filters))


@click.command("recent")
@limit_option(5)
@shared_options
def recent_command(limit: int) -> None:
    """List the newest memories."""
    _print(open_book().memories.recent(limit))


@click.command("tasks")
@limit_option(10)
@shared_options
def tasks_command(limit: int) -> None:
    """List memories tagged task:NAME. For the board, see `board`."""
    _print(open_book().memories.in_progress(limit))


@click.command("commands")
@limit_option(20)
@shared_options
def commands_command(limit: int) -> None:
    """List how commands went: memories tagged cmd:NAME."""
    _print(open_book().memories.commands(limit))


@click.command("history")
@click.argument("name", metavar="ID")
@shared_options
def history_command(name: str) -> None:
    """Show every change to a record, with its reason."""
    from lorebook.records.reading import history

    print_answer(history(open_book(), name))


def _print(memories: Sequence[Memory]) -> None:
    from lorebook.records.reading import memories_answer

    print_answer(memories_answer(memories))
