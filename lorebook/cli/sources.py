"""`index` and `sources`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from lorebook.cli.common import emit, open_book, progress_bars, shared_options, warn
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook import Lorebook


@click.command("index")
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--git-log", is_flag=True, help="Index commit messages again, if they were switched off.")
@click.option("--conversations", is_flag=True, help="Also index your past conversations with agents, for you alone.")
@click.option(
    "--github",
    is_flag=False,
    flag_value="",
    metavar="[OWNER/REPO]",
    help="Fetch what changed in the issues and pull requests. Default: those of the clone's remote.",
)
@shared_options
def index_command(paths: tuple[str, ...], git_log: bool, conversations: bool, github: str | None) -> None:
    """Add sources, read what changed, and finish the vectors.

    A path is a folder, a text file or a JSONL corpus (also .gz). After Ctrl-C, run it again to resume.
    """
    book = open_book()
    if conversations:
        book.sources.follow_conversations()
    _index(book, *paths, git_log=git_log, github=False if github is None else github)


def _index(book: Lorebook, *paths: str, git_log: bool = False, github: bool | str = False) -> None:
    from dataclasses import asdict

    try:
        with progress_bars() as progress:
            report = book.index(*paths, git_log=git_log, github=github, progress=progress)
    except KeyboardInterrupt:
        again = "`lorebook index`" if github is False else "the same command"
        click.echo(f"Stopped. What is done is kept; {again} resumes.", err=True)
        raise SystemExit(130) from None
    vectors = f"{report.pending:,} without vectors" if report.pending else "all with vectors"
    summary = f"{counted(report.entries, 'entry', 'entries')}, {vectors}; {report.written:,} read from sources now."
    emit(lambda: asdict(report), lambda: "\n".join([summary, *report.problems]))
    if report.pending or report.unfetched:
        raise SystemExit(1)


@click.group("sources", invoke_without_command=True)
@shared_options
@click.pass_context
def sources_command(ctx: click.Context) -> None:
    """List, remove or rebuild sources."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_sources)


@sources_command.command("list")
@shared_options
def list_sources() -> None:
    """List the sources and their sizes."""
    from dataclasses import asdict

    found = (book := open_book()).sources.all()
    lines = (f"{s.name}  ({s.saved_in})  {s.size}" for s in found)
    warn([f"Not searched: {problem}" for problem in book.problems() if not problem.is_record])
    emit(lambda: [asdict(s) for s in found], lambda: "\n".join(lines) or "No sources. Add one: lorebook index PATH")


@sources_command.command("remove")
@click.argument("name")
@shared_options
def remove_source(name: str) -> None:
    """Stop indexing a source. Its files are not touched; the text kept of conversations or issues is erased."""
    (book := open_book()).sources.remove(name)
    was_named = name not in ("documents", "code", "git-log", "conversations")
    covered = was_named and book.project.checkout and (book.settings.documents or book.settings.code)
    note = " The repository's own files are still searched, unless `exclude` names them." if covered else ""
    emit(lambda: {"removed": name}, lambda: f"Removed the source {name}.{note}")


@sources_command.command("rebuild")
@click.argument("name", required=False)
@shared_options
def rebuild_source(name: str | None) -> None:
    """Read a source again, or with no name the whole index. Vectors are reused."""
    book = open_book()
    book.sources.forget(name)
    _index(book)
