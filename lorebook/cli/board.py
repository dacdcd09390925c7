"""`status`, and `board` with its subcommands."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lorebook.cli.common import F, emit, names_option, open_book, paint, shared_options, show, warn
from lorebook.errors import InvalidInput
from lorebook.text.display import one_line

if TYPE_CHECKING:
    from lorebook.board.task import Changed, Task

_SHOWN = 200


def _options(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _sentences(*names: str, help: str) -> Callable[[F], F]:
    """Repeated for each sentence. It gives a list, or None."""
    return click.option(*names, multiple=True, metavar="TEXT", callback=lambda _c, _o, v: v or None, help=help)


def _remember_board(ctx: click.Context, option: click.Parameter, name: str | None) -> str | None:
    """`--board` works both before and after a subcommand's name."""
    ctx.meta["board"] = name or ctx.meta.get("board")
    return name or ctx.meta["board"]


def _work_locally(ctx: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from lorebook.store.hub_client import locally

        ctx.with_resource(locally())


_local = click.option("--local", is_flag=True, expose_value=False, callback=_work_locally, help="Do without the hub.")
_common = _options(
    click.option("-b", "--board", metavar="NAME", callback=_remember_board, help="The board."), _local, shared_options
)
_agent = click.option("--agent", metavar="NAME", envvar="LOREBOOK_AGENT", help="Who does this.")
_filters = _options(
    names_option("-s", "--status", "statuses", help="Only these statuses."),
    names_option("--tag", "--tags", "tags", help="Only tasks with one of these tags."),
    names_option("--type", "types", help="Only these types."),
    click.option("-n", "--limit", type=click.IntRange(1), help=f"How many. Default: {_SHOWN} as text, all as JSON."),
)
_fields = _options(
    click.option("--notes", metavar="TEXT", help="What there is to know about it."),
    click.option("--type", metavar="TYPE", help="dev, docs, ops, research, review, planning, personal or email."),
    click.option("-p", "--priority", metavar="LEVEL", help="critical, high, medium or low."),
    names_option("--tag", "--tags", "tags", help="Tags."),
    names_option("-d", "--depends", "--depends-on", "depends_on", help="Tasks that must be done first."),
    names_option("--file", "--files", "files", help="Its key files."),
    _sentences("--criterion", "--criteria", "criteria", help="What must hold when it is done. Repeatable."),
    _sentences("--constraint", "--constraints", "constraints", help="A boundary to stay within. Repeatable."),
)


@click.group("board", invoke_without_command=True)
@_filters
@_common
def board_command(**filters: Any) -> None:
    """Show the tasks, or add, claim and finish them.

    A TASK is a handle such as item-003, BOARD/HANDLE, or an id. Without --board, `add` and `ingest` use the
    default board, and the others cover every board.
    """
    if click.get_current_context().invoked_subcommand is None:
        _show_board(**filters)


@board_command.command("list")
@_filters
@_common
def list_command(**filters: Any) -> None:
    """Show the tasks as a table."""
    _show_board(**filters)


def _show_board(board: str | None, limit: int | None, **filters: Any) -> None:
    from lorebook.board.display import task_json

    tasks = open_book().tasks

    def text() -> str:
        most = limit or _SHOWN
        found = tasks.list(board, limit=most + 1, **filters)
        if not found:
            start = 'No tasks yet. Try `lorebook board add "TITLE"` or `lorebook board ingest PLAN.md`.'
            return "No task matches." if any(filters.values()) else start
        return _table(found[:most]) + ("\n… and more; raise --limit, or filter." if len(found) > most else "")

    emit(lambda: [task_json(task) for task in tasks.list(board, limit=limit, **filters)], text, painted=True)


def _table(tasks: Sequence[Task]) -> str:
    from lorebook.board.display import label, state_text, words

    rows = [("TASK", "STATUS", "PRIORITY", "TYPE")]
    rows += [(label(t), words(t.status), t.record.priority, one_line(t.record.type, 12)) for t in tasks]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room = max(shutil.get_terminal_size((140, 0)).columns - sum(widths) - 2 * len(widths), 30)
    starts = ["".join(cell.ljust(width + 2) for cell, width in zip(row, widths, strict=True)) for row in rows]
    lines = [paint(f"{starts[0]}TITLE", "title")]
    for start, task in zip(starts[1:], tasks, strict=True):
        state = state_text(task)
        title = one_line(task.title, max(room - len(state) - 2, room // 2))
        state = state and paint(f"  {one_line(state, room - len(title) - 2)}", "warning" if task.quiet else "dim")
        lines.append(start + title + state)
    return "\n".join(lines)


def _show_change(changed: Changed) -> None:
    from lorebook.board.display import task_json

    warn(changed.warnings)
    emit(lambda: task_json(changed.task) | {"warnings": changed.warnings}, lambda: changed.message)


@board_command.command("add")
@click.argument("title")
@_fields
@_common
def add_command(title: str, **fields: Any) -> None:
    """Add a task."""
    _show_change(open_book().tasks.add(title, **fields))


@board_command.command("edit")
@click.argument("task")
@click.option("--title", metavar="TEXT", help="A new title.")
@_fields
@_common
def edit_command(task: str, **fields: Any) -> None:
    """Change a task. A list replaces the old one; `lorebook update TASK --clear FIELD` empties it."""
    _show_change(open_book().tasks.update(task, **fields))


@board_command.command("show")
@click.argument("task")
@click.option("--package", is_flag=True, help="Show its work package instead.")
@_common
def show_command(task: str, board: str | None, package: bool) -> None:
    """Show a task with its progress log."""
    from lorebook.operations import board as operations

    book = open_book()
    show(operations.package(book, task, board) if package else book.get(book.tasks.get(task, board).id))


@board_command.command("ingest")
@click.argument("plan")
@click.option("--preview", "--dry-run", is_flag=True, help="Show what would happen, and write nothing.")
@_common
def ingest_command(plan: str, board: str | None, preview: bool) -> None:
    """Make or update tasks from a Markdown plan ('-' for stdin)."""
    from lorebook.operations.board import ingest_plan

    path = Path(plan).absolute() if os.path.lexists(plan) else plan
    given = {"text": _piped_plan()} if plan == "-" else {"path": path}
    show(ingest_plan(open_book(), board=board, preview=preview, **given))


def _piped_plan() -> str:
    try:
        return sys.stdin.buffer.read().decode()
    except UnicodeDecodeError:
        raise InvalidInput("the plan on stdin is not UTF-8 text; save it as UTF-8") from None


@board_command.command("next")
@click.option("--peek", is_flag=True, help="Look without claiming.")
@_agent
@_common
def next_command(board: str | None, agent: str | None, peek: bool) -> None:
    """Claim the next ready task, and print its work package."""
    from lorebook.operations.board import next_task

    show(next_task(open_book(), board=board, agent=agent, peek=peek))


@board_command.command("done")
@click.argument("task")
@_sentences("--decision", "--decisions", "decisions", help="A decision to remember. Repeatable.")
@_sentences("--pattern", "--patterns", "patterns", help="A convention to follow from now on. Repeatable.")
@_sentences("--learning", "--learnings", "learnings", help="Something that was learned. Repeatable.")
@names_option("--topic", "--topics", "topics", help="The learnings' topics.")
@click.option("--event-at", metavar="DATE", help="When the learnings happened.")
@click.option("--notes", metavar="TEXT", help="A summary. Default: the commits' subjects.")
@names_option("--file", "--files", "files", help="The changed files. Default: from git, since the claim.")
@click.option("--verified", is_flag=True, help="The work was checked.")
@click.option("--verification", metavar="TEXT", help="What was checked, and how.")
@click.option("--git/--no-git", "from_git", default=True, help="Whether to take files and commits from git.")
@_agent
@_common
def done_command(task: str, **report: Any) -> None:
    """Finish a task, and remember what it taught."""
    from lorebook.operations.board import finish_task

    show(finish_task(open_book(), task, **report))


@board_command.command("note")
@click.argument("task")
@click.argument("note")
@_agent
@_common
def note_command(task: str, **options: Any) -> None:
    """Add a line to a task's progress log."""
    _show_change(open_book().tasks.update(task, **options))


def _add_move(action: str, help: str) -> None:
    @board_command.command(action, help=help)
    @click.argument("task")
    @click.argument("words", nargs=-1, metavar="REASON" if action == "block" else "[REASON]")
    @click.option("--reason", metavar="TEXT", help="The reason, as an option.")
    @_agent
    @_common
    def move(task: str, words: tuple[str, ...], reason: str | None, **options: Any) -> None:
        said = " ".join(filter(None, (reason, *words)))
        _show_change(open_book().tasks.update(task, status=action, reason=said, **options))


_add_move("claim", "Start on a particular task.")
_add_move("block", "Mark a task as blocked.")
_add_move("unblock", "Return a blocked task to the queue.")
_add_move("review", "Send a task to review.")
_add_move("release", "Give up a claim, so that the task is handed out again.")
_add_move("cancel", "Cancel a task.")
_add_move("reopen", "Return a done or cancelled task to the queue.")


@board_command.command("boards")
@shared_options
def boards_command() -> None:
    """List the boards."""
    from lorebook.board.display import board_json, board_line

    boards = open_book().tasks.boards.all()
    emit(lambda: list(map(board_json, boards)), lambda: "\n".join(map(board_line, boards)) or "No boards yet.")


@board_command.command("create")
@click.argument("name")
@click.option("-d", "--description", default="", metavar="TEXT", help="What the board is for.")
@shared_options
def create_command(name: str, description: str) -> None:
    """Make an empty board, or describe one."""
    from lorebook.board.display import board_json, board_line

    book = open_book()
    board = book.tasks.boards.create(name, description)
    warn(board.warnings)
    emit(lambda: board_json(board), lambda: f"{board_line(board)}\nStored in {book.project.store}.")


@click.command("status")
@click.option("-b", "--board", metavar="NAME", help="Only this board. Default: all.")
@click.option("--all", "everywhere", is_flag=True, help="A line for each of your projects.")
@shared_options
def status_command(board: str | None, everywhere: bool) -> None:
    """Show where work stands, and what to do next."""
    from lorebook.operations.board import status

    if everywhere and board:
        raise click.UsageError("--all covers every board of every project; leave out --board.")
    show(status(open_book(anywhere=everywhere), board, everywhere))
