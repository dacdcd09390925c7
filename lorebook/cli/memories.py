"""Commands that create, show, list and change records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from lorebook.cli.common import F, limit_option, names_option, open_book, shared_options, show

if TYPE_CHECKING:
    from lorebook.memory.results import Memory


def _several(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    """An option that may be repeated. It gives a list, or None; the library reads commas and JSON in it."""
    return click.option(
        *names, multiple=True, callback=lambda _, __, given: list(given) or None, metavar=metavar, help=help
    )


def _field_options(command: F) -> F:
    for option in reversed(
        (
            click.option("--title", help="A short name."),
            click.option("--details", help="Background that need not show in every context."),
            names_option("--tags", "--tag", "tags", help="Lower-cased; spaces become hyphens."),
            _several("--evidence", metavar="PLACE", help="src/cart.py:10-24, src/cart.py::total, or totem's JSON."),
            click.option("--metadata", metavar="JSON", help='The type\'s own fields, such as {"rationale": "..."}.'),
            click.option("--importance", type=float, help="From 0 to 1. Default: 0.5."),
            click.option("--confidence", type=float, help="From 0 to 1. Default: 1."),
            click.option("--scope", help="The area that it applies to, such as auth."),
            _several("--link", "--related", "links", metavar="[KIND:]ID", help="Link to another record."),
            names_option("--files", "--file", "files", help="Files that it is about."),
            names_option("--topics", "--topic", "topics", help="What it is about, for linking."),
            click.option("--event-at", metavar="DATE", help="When it happened, if not now."),
            click.option("--expires", metavar="WHEN", help="A date, a duration such as 3d, or never."),
        )
    ):
        command = option(command)
    return command


@click.command("create")
@click.option("--type", required=True, help="decision, gotcha, invariant, note, … A wrong one lists them all.")
@click.option("--statement", help="The fact, in a sentence or two. Required without --cites.")
@click.option("--cites", metavar="ID", help="A passage of a conversation, whose text is the default statement.")
@_field_options
@names_option("--supersedes", metavar="ID", help="The memory that this one replaces.")
@click.option("--user", is_flag=True, help="Keep it in the user store, for all your projects.")
@shared_options
def create_command(**fields: Any) -> None:
    """Store a memory."""
    from lorebook.operations.records import remember

    if fields["statement"] is None and not fields["cites"]:
        raise click.UsageError("Missing option '--statement'.")
    show(remember(open_book(anywhere=fields["user"]), **fields))


@click.command("get")
@click.argument("name", metavar="ID")
@click.option("--no-evidence", is_flag=True, help="Do not check whether the cited code has changed.")
@shared_options
def get_command(name: str, no_evidence: bool) -> None:
    """Show a memory, a task, or anything else that search found.

    ID is an id or the start of one, a handle such as item-001, or a location such as docs/api.md:12.
    """
    from lorebook.operations.records import get

    show(get(open_book(), name, check=not no_evidence))


@click.command("update")
@click.argument("name", metavar="ID")
@click.option("--reason", help="Why; the history keeps it. Default for an edit: maintenance.")
@click.option(
    "--status", help="A status; for a task also block, unblock, release, cancel, reopen, review or take_over."
)
@click.option("--confirm", is_flag=True, default=None, help="The memory holds for today's code.")
@click.option("--type", help="Another type.")
@click.option("--statement", help="The fact, or a task's notes.")
@_field_options
@_several("--unlink", metavar="ID", help="Remove the links to this record.")
@click.option("--note", help="Add a line to a task's progress log.")
@click.option("--priority", help="A task's priority.")
@names_option("--depends-on", help="All that a task waits for.")
@names_option("--clear", metavar="FIELD", help="Empty these fields.")
@shared_options
def update_command(name: str, **fields: Any) -> None:
    """Change a memory or a task.

    Metadata is merged, and a null removes a key. Tags, files and evidence are replaced.
    """
    _update(name, **fields)


@click.command("delete")
@click.argument("name", metavar="ID")
@click.option("--reason", required=True, help="Why; the history keeps it.")
@shared_options
def delete_command(name: str, reason: str) -> None:
    """Take a record out of use; `restore` brings it back."""
    _update(name, status="deleted", reason=reason)


@click.command("restore")
@click.argument("name", metavar="ID")
@click.option("--reason", help="Why; the history keeps it.")
@shared_options
def restore_command(name: str, reason: str | None) -> None:
    """Bring back a deleted, superseded or expired record."""
    _update(name, status="restore", reason=reason)


@click.command("supersede")
@click.argument("name", metavar="ID")
@click.option("--by", metavar="ID", help="The memory that replaces it.")
@click.option("--reason", help="Why; needed where nothing replaces it.")
@shared_options
def supersede_command(name: str, by: str | None, reason: str | None) -> None:
    """Retire a memory in favour of another."""
    _update(name, status="superseded", by=by, reason=reason)


def _update(name: str, **fields: Any) -> None:
    from lorebook.operations.records import update

    show(update(open_book(), name, **fields))


@click.command("list")
@click.option("--kind", help="memory (default), task or conflict.")
@names_option("--type", "--types", "types", help="Only these types.")
@names_option("--tags", "--tag", "tags", help="Only those with one of these tags.")
@names_option("--status", help="Only these statuses. Default: all but deleted.")
@names_option("--scope", "scopes", help="Only memories with these scopes.")
@names_option("--origin", "origins", help="Only memories from project, user or worktree[:BRANCH].")
@click.option("--board", help="Only this board.")
@click.option("--sort", help="updated_at (default), created_at or importance.")
@limit_option(50)
@shared_options
def list_command(**filters: Any) -> None:
    """List memories, tasks or conflicts."""
    from lorebook.operations.records import list_records

    show(list_records(open_book(), **filters))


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
    show(open_book().history(name))


def _print(memories: Sequence[Memory]) -> None:
    from lorebook.records import memories_answer

    show(memories_answer(memories))


@click.command("check")
@shared_options
def check_command() -> None:
    """List stale memories and open conflicts; exit with 1 if any.

    What only the user store or another worktree holds is listed too, and does not fail the check.
    """
    answer = open_book().check()
    show(answer)
    click.get_current_context().exit(0 if answer.to_json()["ok"] else 1)


@click.command("conflicts")
@click.option("--resolved", is_flag=True, help="List the resolved ones instead.")
@limit_option(200)
@shared_options
def conflicts_command(resolved: bool, limit: int) -> None:
    """List memories that contradict each other."""
    from lorebook.operations.records import list_records

    show(list_records(open_book(), kind="conflict", status="resolved" if resolved else "open", limit=limit))


@click.command("resolve")
@click.argument("name", metavar="CONFLICT")
@click.option("--keep", metavar="ID", help="The memory that holds, which supersedes the other; or `both`.")
@click.option("--resolution", "--reason", default="", help='Why. Alone, "Keep new" or "Keep existing" picks that side.')
@click.option("--undo", is_flag=True, help="Reopen the conflict, and bring back what was superseded.")
@shared_options
def resolve_command(name: str, keep: str | None, resolution: str, undo: bool) -> None:
    """Settle a conflict by keeping one memory, or both."""
    from lorebook.operations.records import resolve

    show(resolve(open_book(), name, keep=keep, reason=resolution, undo=undo))
