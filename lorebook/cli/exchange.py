"""`export` and `import`."""

import sys
from pathlib import Path

import click

from lorebook import limits
from lorebook.cli.common import emit, open_book, shared_options, warn
from lorebook.errors import StoreError
from lorebook.text.display import counted, json_text


@click.command("export")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to a file.")
@shared_options
def export_command(output: Path | None) -> None:
    """Write all records, with their history, as JSON.

    A project's export holds nothing of the user store; export that with --home.
    """
    data = open_book().exchange.export()
    warn(data["warnings"])
    text = json_text(data, indent=2)
    if output is None or str(output) == "-":
        click.echo(text)
        return
    _save(output, f"{text}\n")
    memories, tasks = len(data["items"]), len(data["tasks"])
    emit(
        lambda: {"path": str(output), "memories": memories, "tasks": tasks},
        lambda: f"Exported {counted(memories, 'memory', 'memories')} and {counted(tasks, 'task')} to {output}.",
    )


def _save(path: Path, text: str) -> None:
    from lorebook.store.files import replace_text, user_path

    path = user_path(path)
    if path.exists() and not path.is_file():
        raise StoreError(f"{path} is not a plain file; leave out --output to write to standard output")
    try:
        replace_text(path.resolve(), text)
    except OSError as error:
        raise StoreError(f"cannot write to {path} ({error.strerror})") from error


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--board", metavar="NAME", help="Take only this board (in agendum, a project).")
@click.option("--dry-run", is_flag=True, help="Check everything and report, but write nothing.")
@shared_options
def import_command(file: str, board: str | None, dry_run: bool) -> None:
    """Take in an export, a totem.db or an agendum folder.

    The export may be Lorebook's or totem's; `-` reads it from standard input. Known ids are skipped. If anything
    cannot be read, nothing is written. FILE is never changed.
    """
    source = sys.stdin.buffer.read(limits.IMPORT_BYTES + 1) if file == "-" else file
    report = open_book().exchange.import_(source, board=board, dry_run=dry_run)
    emit(report.to_json, report.text)
