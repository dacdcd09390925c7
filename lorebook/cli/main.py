"""The command group. A command's module is imported only when that command runs."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from itertools import islice
from typing import Any

import click

from lorebook import __version__
from lorebook.cli.common import shared_options
from lorebook.errors import LorebookError
from lorebook.text.display import printable

# For each heading of the help, its commands and their modules. Each module has a `<name>_command`.
# The first three headings hold the ten commands that a newcomer needs.
COMMANDS = {
    "Ask": {"search": "search", "about": "search", "context": "search", "get": "memories"},
    "Remember and plan": {"create": "memories", "board": "board", "status": "board"},
    "Set up and inspect": {"init": "admin", "index": "sources", "ui": "serve"},
    "More on memories": {
        "learn": "upkeep",
        **dict.fromkeys(("update", "supersede", "delete", "restore"), "memories"),
        **dict.fromkeys(("list", "recent", "tasks", "commands", "history"), "memories"),
    },
    "Keeping memories true": {
        "review": "upkeep",
        **dict.fromkeys(("check", "conflicts", "resolve"), "memories"),
        **dict.fromkeys(("consolidate", "undo"), "upkeep"),
    },
    "More on search": {
        "sources": "sources",
        **dict.fromkeys(("queries", "topics"), "search"),
        **dict.fromkeys(("eval", "fit"), "evaluate"),
    },
    "Servers": {"serve": "serve", "hub": "hub"},
    "Maintenance": dict.fromkeys(("doctor", "export", "import", "purge", "completion"), "admin"),
    "Run by clients and git": dict.fromkeys(("hook", "premerge"), "admin"),
}
_MODULES = {name: module for group in COMMANDS.values() for name, module in group.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(import_module(f"lorebook.cli.{_MODULES[cmd_name]}"), f"{cmd_name}_command")
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An option with an empty value counts as left out, so that an unset shell variable erases nothing."""
        command: click.Command = self
        kept, rest = [], iter(args)
        for word in rest:
            name, joined, value = word.partition("=")
            options = (param for param in command.params if isinstance(param, click.Option) and name in param.opts)
            if (option := next(options, None)) and not option.is_flag and option.flag_value != "":
                values = [] if joined else list(islice(rest, 1))
                if not (joined or values) or "".join((value, *values)).strip():
                    kept += [word, *values]
                continue
            kept += [word, *rest] if word == "--" else [word]
            if isinstance(command, click.Group):
                command = command.get_command(ctx, word) or command
        return super().parse_args(ctx, kept)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in COMMANDS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(11), c.get_short_help_str(64)) for name, c in commands if c])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LorebookError as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="lorebook")
@shared_options
def cli() -> None:
    """Search a repository's code, documents and commits, and keep its memories and tasks.

    Start with `lorebook search "a question"`. The first ten commands below cover daily use, and
    `lorebook COMMAND --help` explains each. Output is text on a terminal and JSON in a pipe.
    """


def main() -> None:
    # Looking for garbage among imports would take a tenth of a short command, and so would idle threads of BLAS.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    cli(prog_name="lorebook", windows_expand_args=False)
