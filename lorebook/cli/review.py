"""Commands that find stale memories and conflicts, and settle conflicts."""

import click

from lorebook.cli.common import open_book, shared_options
from lorebook.cli.listings import limit_option
from lorebook.cli.memories import print_answer


@click.command("check")
@shared_options
def check_command() -> None:
    """List stale memories and open conflicts; exit with 1 if any.

    What only the user store or another worktree holds is listed too, and does not fail the check.
    """
    from lorebook.records.check import check

    answer = check(open_book())
    print_answer(answer)
    click.get_current_context().exit(0 if answer.data["ok"] else 1)


@click.command("conflicts")
@click.option("--resolved", is_flag=True, help="List the resolved ones instead.")
@limit_option(200)
@shared_options
def conflicts_command(resolved: bool, limit: int) -> None:
    """List memories that contradict each other."""
    from lorebook.records.reading import listing

    print_answer(listing(open_book(), "conflict", statuses="resolved" if resolved else "open", limit=limit))


@click.command("resolve")
@click.argument("name", metavar="CONFLICT")
@click.option("--keep", metavar="ID", help="The memory that holds, which supersedes the other; or `both`.")
@click.option("--resolution", "--reason", default="", help='Why. Alone, "Keep new" or "Keep existing" picks that side.')
@click.option("--undo", is_flag=True, help="Reopen the conflict, and bring back what was superseded.")
@shared_options
def resolve_command(name: str, keep: str | None, resolution: str, undo: bool) -> None:
    """Settle a conflict by keeping one memory, or both."""
    from lorebook.records.writing import resolve

    print_answer(resolve(open_book(), name, keep, resolution, undo=undo))
