"""`doctor`, `purge`, `premerge`, `topics` and `completion`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from lorebook.cli.common import emit, open_book, paint, shared_options
from lorebook.text.display import one_line


@click.command("doctor")
@click.option("--fix", is_flag=True, help="Apply the safe fixes.")
@shared_options
def doctor_command(fix: bool) -> None:
    """Check the model, index, records and agent set-up.

    Each fault comes with its fix. Exits with 1 while any remains.
    """
    from lorebook.admin.doctor import examine

    report = examine(open_book(), fix=fix)
    emit(report.to_json, lambda: report.text(paint), painted=True)
    if not report.healthy:
        raise SystemExit(1)


@click.command("purge")
@click.argument("name", metavar="ID")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first. Only a terminal is asked.")
@shared_options
def purge_command(name: str, yes: bool) -> None:
    """Erase a record from every file, index and log.

    This cannot be undone; `delete` can. It says if git still has the record.
    """
    from lorebook.admin.purge import identify, purge
    from lorebook.model.record import short_id

    book = open_book()
    if sys.stdin.isatty() and not yes:
        name, stored = identify(book, name)
        what = repr(one_line(stored.record.title, 70)) if stored else "(its file is broken or gone)"
        click.confirm(f"Erase {short_id(name)} {what} for good?", abort=True, err=True)
    report = purge(book, name)
    emit(report.to_json, report.text)


@click.command("premerge")
@click.argument("versions", nargs=3, metavar="BASE OURS THEIRS", type=click.Path(exists=True, path_type=Path))
@click.argument("name")
def premerge_command(versions: tuple[Path, Path, Path], name: str) -> None:
    """Merge the fields of a record's versions. Git runs this.

    `init` registers it. It rewrites the three files, so that they differ only where a person must choose.
    """
    from lorebook.store.git_merge import premerge

    premerge(*versions, name)


@click.command("topics")
@click.argument("topic", required=False)
@click.option("-n", "--limit", type=click.IntRange(1), default=30, show_default=True, help="How many topics.")
@click.option("--sources", is_flag=True, help="Count documents, commits and rows as well as records.")
@shared_options
def topics_command(topic: str | None, limit: int, sources: bool) -> None:
    """List topics with their neighbours.

    Topics are tags, files and identifiers. Give one to see its entries.
    """
    from dataclasses import asdict

    from lorebook.graph.topics import topics_text

    topics = open_book().topics(topic, limit=limit, sources=sources)
    emit(lambda: [asdict(found) for found in topics], lambda: topics_text(topics, paint), painted=True)


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    bash, in ~/.bashrc:  eval "$(lorebook completion bash)"
    zsh, in ~/.zshrc:    eval "$(lorebook completion zsh)"
    fish:                lorebook completion fish > ~/.config/fish/completions/lorebook.fish
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "lorebook", "_LOREBOOK_COMPLETE", f"{shell}_source")
