"""`status`."""

import click

from lorebook.cli.common import emit, open_book, shared_options


@click.command("status")
@click.option("-b", "--board", metavar="NAME", help="Only this board. Default: all.")
@click.option("--all", "everywhere", is_flag=True, help="A line for each of your projects.")
@shared_options
def status_command(board: str | None, everywhere: bool) -> None:
    """Show where work stands, and what to do next."""
    if everywhere and board:
        raise click.UsageError("--all covers every board of every project; leave out --board.")
    status = open_book(anywhere=True).all_projects.status() if everywhere else open_book().tasks.status(board)
    emit(status.data, status.text)
