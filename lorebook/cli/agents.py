"""`init` and `hook`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from lorebook.cli.common import chosen, emit, names_option, open_book, shared_options

if TYPE_CHECKING:
    from lorebook import Lorebook


def _complete_client(ctx: click.Context, argument: click.Parameter, typed: str) -> list[str]:
    from lorebook.admin.clients import CLIENTS

    return [client.name for client in CLIENTS if client.name.startswith(typed)]


@click.command("init")
@click.argument("named", nargs=-1, metavar="[CLIENT]...", shell_complete=_complete_client)
@names_option("--client", "clients", help="The clients, as an option.")
@click.option("--hooks", is_flag=True, help="Give Claude Code the status at start-up and a context for each prompt.")
@click.option("--private", is_flag=True, help="Keep the store out of git.")
@click.option("--undo", is_flag=True, help="Take out what init added, or only the parts named. Records stay.")
@shared_options
def init_command(named: tuple[str, ...], clients: list[str] | None, hooks: bool, private: bool, undo: bool) -> None:
    """Set up this project's agents to use Lorebook.

    Adds a block to AGENTS.md, a skill, and the MCP entry of each CLIENT: claude-code, cursor, vscode or opencode.
    For claude-desktop, windsurf, cline and roo-code the entry is printed. It is safe to repeat.
    """
    from lorebook.admin.setup import set_up, undo_set_up

    run = undo_set_up if undo else set_up
    report = run(_book_here(), [*named, *(clients or ())], hooks=hooks, private=private)
    emit(report.to_json, report.text)
    if report.problems:
        raise SystemExit(1)


def _book_here() -> Lorebook:
    """The chosen project. Where there is none, the working directory becomes one."""
    from pathlib import Path

    from lorebook.errors import NoProject

    try:
        return open_book()
    except NoProject:
        here = Path.cwd().resolve()
        if chosen("project") or here in (Path.home().resolve(), here.parent):
            raise
        click.get_current_context().meta["project"] = here
        return open_book()


@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("event", required=False, metavar="session-start|prompt")
@click.option("--seconds", type=click.FloatRange(0, 600), default=3, show_default=True, help="When to give up.")
@click.option("--verbose", is_flag=True, help="Say on stderr why nothing was printed.")
@shared_options
def hook_command(event: str | None, seconds: float, verbose: bool) -> None:
    """Answer a Claude Code hook; `init --hooks` installs them.

    Reads the hook's JSON from stdin. It always exits with 0, and prints nothing rather than fail or be late.
    """
    from lorebook.admin.hooks import run_hook

    run_hook(event, chosen("project"), home=bool(chosen("home")), seconds=seconds, verbose=verbose)
