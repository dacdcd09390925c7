"""Writes docs/reference.md from the commands and operations themselves: `python -m scripts.reference`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from lorebook.cli.main import cli
from lorebook.operations.operation import Operation
from lorebook.server.api import PUBLIC
from lorebook.server.tool_sets import tools_in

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

`lorebook serve` has these. Each also takes `project`, a folder; without it, the project is the server's
`--project`, the client's root, or the repository around the working directory. Required arguments are in bold.

| Tool | What it does | Arguments |
|---|---|---|"""
_ROUTES = """
## HTTP routes

[`lorebook serve --http`](server.md#the-json-api) has these. Tools take the same arguments, also those that their list
leaves out.

| Route | Answers with | Arguments |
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


def _arguments(operation: Operation, names: Iterable[str]) -> str:
    return " ".join(f"**`{name}`**" if name in operation.required else f"`{name}`" for name in names)


def _routes() -> Iterator[str]:
    for route, operation in PUBLIC.items():
        shared = f"As `{operation.name}`" if operation.tool else _arguments(operation, operation.arguments)
        more = [f"`{name}`: {a.help[0].lower()}{a.help[1:]}" for name, a in operation.arguments.items() if not a.listed]
        yield f"| `{route}` | {operation.returns} | {'; '.join([shared, *more])} |"


def _tools() -> Iterator[str]:
    for tool in tools_in(["native"]).values():
        arguments = _arguments(tool, [name for name, argument in tool.arguments.items() if argument.listed])
        yield f"| `{tool.name}`{' (read-only)' * tool.read_only} | {tool.description} | {arguments} |"
    for name in ("totem", "agendum"):
        tools = ", ".join(f"`{tool}`" for tool in tools_in([name]))
        yield f"\n`--tools {name}` serves [{name}'s](migrating.md#from-{name}): {tools}."


def reference() -> str:
    return "\n".join([_HEAD, *_commands(cli), _TOOLS, *_tools(), _ROUTES, *_routes(), ""])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
