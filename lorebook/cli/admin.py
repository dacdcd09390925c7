"""Commands that set a project up and look after it."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lorebook import limits
from lorebook.cli.common import chosen, emit, names_option, open_book, paint, shared_options, show, warn
from lorebook.errors import NoProject, StoreError
from lorebook.text.display import counted, json_text, one_line

if TYPE_CHECKING:
    from lorebook import Lorebook


def _complete_client(ctx: click.Context, argument: click.Parameter, typed: str) -> list[str]:
    from lorebook.admin.clients import CLIENTS

    return [client.name for client in CLIENTS if client.name.startswith(typed)]


@click.command("init")
@click.argument("named", nargs=-1, metavar="[CLIENT]...", shell_complete=_complete_client)
@names_option("--client", "clients", help="The clients, as an option.")
@click.option("--hooks", is_flag=True, help="Have clients bring memory unasked: at start-up, for prompts and files.")
@click.option("--private", is_flag=True, help="Keep the store out of git.")
@click.option("--undo", is_flag=True, help="Take out what init added, or only the parts named. Records stay.")
@shared_options
def init_command(named: tuple[str, ...], clients: list[str] | None, hooks: bool, private: bool, undo: bool) -> None:
    """Set up this project's agents to use Lorebook.

    Adds a block to AGENTS.md, a skill, and the MCP entry of each CLIENT: claude-code, codex, copilot (also for
    VS Code), cursor, gemini or opencode. For claude-desktop, windsurf, cline and roo-code the entry is printed.
    With no CLIENT, it offers those that it finds. It is safe to repeat, and upgrades what an earlier version wrote.
    """
    from lorebook.admin.setup import clients_to_offer, set_up, undo_set_up

    book, names = _book_here(), [*named, *(clients or ())]
    if not (names or undo or hooks or private) and sys.stdin.isatty() and sys.stdout.isatty():
        found = clients_to_offer(book.project)
        names = [client.name for client in found if click.confirm(f"Connect {client.title}?", True, err=True)]
    report = (undo_set_up if undo else set_up)(book, names, hooks=hooks, private=private)
    show(report)
    if report.problems:
        raise SystemExit(1)


def _book_here() -> Lorebook:
    """The chosen project. Where there is none, the working directory becomes one."""
    try:
        return open_book()
    except NoProject:
        here = Path.cwd().resolve()
        if chosen("project") or here in (Path.home().resolve(), here.parent):
            raise
        click.get_current_context().meta["project"] = here
        return open_book()


@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("event", required=False, metavar="session-start|prompt|file|handover")
@click.option("--seconds", type=click.FloatRange(0, 600), default=3, show_default=True, help="When to give up.")
@click.option("--verbose", is_flag=True, help="Say on stderr why nothing was printed.")
@shared_options
def hook_command(event: str | None, seconds: float, verbose: bool) -> None:
    """Answer a client's hook; `init --hooks` installs them.

    Reads the hook's JSON from stdin. It always exits with 0, and prints nothing rather than fail or be late.
    """
    from lorebook.admin.hook_process import run_hook

    run_hook(event, chosen("project"), home=bool(chosen("home")), seconds=seconds, verbose=verbose)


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
    """Erase a record, a conversation or an issue for good.

    This cannot be undone; `delete` can. It says if git still has the record.
    """
    from lorebook.admin.purge import conversation_named, identify, purge
    from lorebook.model.record import short_id
    from lorebook.sources.github.source import names_github

    book = open_book()
    if sys.stdin.isatty() and not yes and (conversation := conversation_named(name)) is not None:
        click.confirm(f"Erase the text kept of {conversation or 'all conversations'} for good?", abort=True, err=True)
    elif sys.stdin.isatty() and not yes and names_github(name):
        click.confirm(f"Erase the copy of {one_line(name, 200)}?", abort=True, err=True)
    elif sys.stdin.isatty() and not yes:
        name, stored = identify(book, name)
        what = repr(one_line(stored.record.title, 70)) if stored else "(its file is broken or gone)"
        click.confirm(f"Erase {short_id(name)} {what} for good?", abort=True, err=True)
    report = purge(book, name)
    show(report)


@click.command("premerge")
@click.argument("versions", nargs=3, metavar="BASE OURS THEIRS", type=click.Path(exists=True, path_type=Path))
@click.argument("name")
def premerge_command(versions: tuple[Path, Path, Path], name: str) -> None:
    """Merge two versions of a record, as git's merge driver.

    `init` registers it. It rewrites the three files, so that they differ only where a person must choose.
    """
    from lorebook.store.git_merge import premerge

    premerge(*versions, name)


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
    show(report)
