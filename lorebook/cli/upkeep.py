"""`learn`, `review`, `consolidate` and `undo`."""

from typing import Any

import click

from lorebook import limits
from lorebook.cli.common import emit, limit_option, names_option, open_book, shared_options, show
from lorebook.errors import InvalidInput

_dry_run = click.option("--dry-run", is_flag=True, help="Report what would change, and change nothing.")


@click.command("learn")
@click.argument("lesson", metavar="TEXT")
@names_option("--tags", "--tag", help="Labels to filter by.")
@names_option("--topics", "--topic", help="What it is about. Learnings that share two topics are linked.")
@click.option("--board", metavar="NAME", help="Keep it with one board. Default: the whole project.")
@click.option("--event-at", metavar="DATE", help="When it happened. Default: now.")
@click.option("--expires", metavar="WHEN", help="A date, or a duration such as 3d, after which it is not served.")
@click.option("--author", metavar="NAME", help="Who learned it.")
@click.option("--user", is_flag=True, help="Keep it in the user store, for every project.")
@shared_options
def learn_command(lesson: str, **options: Any) -> None:
    """Store a lesson.

    TEXT is the lesson, or `-` to read it from standard input.
    """
    from lorebook.memory.results import item_json

    book = open_book(anywhere=options["user"])
    learned = book.learnings.add(_piped_text() if lesson == "-" else lesson, **options)
    stored, record = learned.stored, learned.stored.record
    said = "Stored" if learned.created else "Already stored as"
    lines = [f"{said} {record.handle or 'a learning'} ({record.short_id}) in {book.project.show(stored.path)}"]
    lines += [f"Linked to {other.record.short_id} {other.record.title}" for other in learned.linked]
    more = {"duplicate": not learned.created, "path": str(stored.path), "warnings": list(learned.warnings)}
    emit(lambda: item_json(stored) | more | learned.questions_json(), lambda: "\n".join([*lines, *learned.remarks()]))


def _piped_text() -> str:
    try:
        with click.open_file("-", encoding="utf-8-sig") as stdin:
            return str(stdin.read(limits.RECORD_BYTES + 1))
    except UnicodeDecodeError:
        raise InvalidInput("standard input is not UTF-8 text; nothing was stored") from None


@click.command("review")
@click.argument("name", metavar="[ID", required=False)
@click.argument("verdict", metavar="VERDICT", required=False)
@click.argument("other", metavar="[OTHER]...]", nargs=-1)
@names_option("--kind", "kinds", help="Only conflict, stale, repeat, replacement or temporary cases.")
@click.option("--reason", default="", help="Why, for the history.")
@limit_option(10)
@shared_options
def review_command(name: str | None, verdict: str | None, other: tuple[str, ...], **options: Any) -> None:
    """List memories that may no longer be true, or settle one.

    \b
    ID replaces OTHER   OTHER is superseded, and its questions find ID.
    ID same OTHER       The newer is folded into the older, as a confirmation.
    ID both OTHER       Both hold, and are not asked about again.
    ID holds            A stale or temporary memory is true, and stays.
    ID ended            It expires now.
    ID undo [OTHER]     Take the last verdict back.
    """
    from lorebook.operations.records import review

    show(review(open_book(), name, verdict, list(other), **options))


@click.command("consolidate")
@click.option("--board", metavar="NAME", help="Only this board's records.")
@_dry_run
@shared_options
def consolidate_command(board: str | None, dry_run: bool) -> None:
    """Merge duplicates, strip leaked markup, repair the index.

    Memories that only look alike are kept, and listed if they may conflict. `lorebook undo ID` takes a change back.
    """
    report = open_book().upkeep.consolidate(board, dry_run=dry_run)
    emit(report.to_json, report.text)


@click.command("undo")
@click.argument("record", metavar="ID")
@click.option("--change", "number", type=int, metavar="N", help="Undo the Nth event of `lorebook history ID` instead.")
@click.option("--reason", default="", help="Why, for the history.")
@_dry_run
@shared_options
def undo_command(record: str, number: int | None, reason: str, dry_run: bool) -> None:
    """Take back a record's last change.

    Run it again to go further back. Undoing a creation deletes the memory; `restore` brings it back.
    """
    book = open_book()
    undone = book.upkeep.undo(record, number, reason=reason, dry_run=dry_run)
    emit(undone.to_json, undone.text)
