"""Writes docs/reference.md from the commands and tools themselves: `python -m scripts.reference`."""

from collections.abc import Iterator
from pathlib import Path

import click

from lorebook.cli.main import cli
from lorebook.server.tools import tools_in

PAGE = Path(__file__).parents[1] / "docs/reference.md"
_SHARED = ("project", "home", "json", "text", "help")
_HEAD = """# Reference

`python -m scripts.reference` writes this page from the code.

## Commands

`lorebook COMMAND --help` explains each option. All commands take `--project PATH` or `--home` to choose the store, and
`--json` or `--text` to choose the output, which is otherwise text on a terminal and JSON in a pipe. Errors go to
stderr, with exit code 1, or 2 for a wrong command line.

| Command | What it does | Options |
|---|---|---|"""
_TOOLS = """
## MCP tools

`lorebook serve` has these twelve. Each also takes `project`, a folder; without it, the project is the server's
`--project`, the client's root, or the repository around the working directory. Required arguments are in bold.

| Tool | What it does | Arguments |
|---|---|---|"""


def _commands(group: click.Group, path: str = "") -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        assert command
        usage = [piece for param in command.params for piece in param.get_usage_pieces(context)]
        options = [
            max(p.opts, key=len) for p in command.params if isinstance(p, click.Option) and p.name not in _SHARED
        ]
        called = " ".join([f"{path}{name}", *usage]).replace("|", r"\|")
        yield f"| `{called}` | {command.get_short_help_str(200)} | {' '.join(f'`{option}`' for option in options)} |"
        if isinstance(command, click.Group):
            yield from _commands(command, f"{path}{name} ")


def _tools() -> Iterator[str]:
    for tool in tools_in(["native"]).values():
        arguments = " ".join(f"**`{name}`**" if name in tool.required else f"`{name}`" for name in tool.params)
        yield f"| `{tool.name}`{' (read-only)' * tool.read_only} | {tool.description} | {arguments} |"
    for name in ("totem", "agendum"):
        yield f"\n`--tools {name}` serves [{name}'s]({name}.md): {', '.join(f'`{tool}`' for tool in tools_in([name]))}."


def reference() -> str:
    return "\n".join([_HEAD, *_commands(cli), _TOOLS, *_tools(), ""])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
