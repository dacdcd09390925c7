"""The `lorebook` command: click commands that parse, call the library and print."""

from lorebook.cli.main import main

__all__ = ["main"]
