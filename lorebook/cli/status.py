"""`status`."""

import click

from lorebook.cli.common import emit, open_book, shared_options


@click.command("status")
@click.option("-b", "--board", metavar="NAME", help="Only this board. Default: all.")
@shared_options
def status_command(board: str | None) -> None:
    """Show where work stands, and what to do next."""
    status = open_book().tasks.status(board)
    emit(status.data, status.text)
