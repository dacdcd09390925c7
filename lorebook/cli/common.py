"""What all commands share: the options that pick a project and an output form, printing, and progress bars."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lorebook.errors import NoProject
from lorebook.text.display import printable

if TYPE_CHECKING:
    from lorebook import Lorebook
    from lorebook.answer import Result

F = TypeVar("F", bound=Callable[..., Any])
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True},
    "match": {"fg": "yellow", "bold": True},
    "dim": {"dim": True},
    "warning": {"fg": "magenta"},
}


def _remember(ctx: click.Context, option: click.Parameter, value: Any) -> None:
    if value:
        ctx.meta.update({"form": option.name} if option.name in ("json", "text") else {str(option.name): value})


def shared_options(command: F) -> F:
    """Options that work both before and after a command's name."""
    for name, settings in (
        ("--text", {"is_flag": True, "help": "Print text, even in a pipe."}),
        ("--json", {"is_flag": True, "help": "Print JSON, even on a terminal."}),
        ("--home", {"is_flag": True, "help": "Use the user store instead of a project."}),
        ("--project", {"metavar": "PATH", "help": "The project's folder. Default: the repository around here."}),
    ):
        command = click.option(name, expose_value=False, callback=_remember, **settings)(command)
    return command


def names_option(*names: str, help: str, metavar: str = "A,B") -> Callable[[F], F]:
    """An option that may be repeated, and whose values may be joined by commas. It gives a list, or None."""

    def split(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
        from lorebook.model.values import as_names

        return [name for value in values for name in as_names(value)] or None

    return click.option(*names, multiple=True, callback=split, metavar=metavar, help=help)


def limit_option(default: int) -> Callable[[F], F]:
    return click.option("-n", "--limit", type=click.IntRange(1), default=default, show_default=True, help="How many.")


def chosen(name: str) -> Any:
    """The value of `project`, `home` or `form`, wherever on the command line it was given."""
    return click.get_current_context().meta.get(name)


def open_book(*, anywhere: bool = False, **options: Any) -> Lorebook:
    """The chosen project, which is closed when the command ends. With `anywhere`, no project means the user store."""
    from lorebook.book import Lorebook

    try:
        book = Lorebook(chosen("project"), home=bool(chosen("home")), **options)
    except NoProject:
        if chosen("project") or not anywhere:
            raise
        book = Lorebook(home=True, **options)
    return click.get_current_context().with_resource(book)


def wants_json() -> bool:
    return bool(chosen("form") == "json" if chosen("form") else not sys.stdout.isatty())


def in_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, role: str) -> str:
    """Stored text made printable, and styled as a `title`, `match`, `dim` or `warning`."""
    return click.style(printable(text), **_STYLES[role]) if in_colour() else printable(text)


def emit(data: Callable[[], Any], text: Callable[[], str], *, painted: bool = False) -> None:
    """Print a result as JSON or as text. Text that is `painted` must already be printable piece by piece."""
    if wants_json():
        from lorebook.text.display import json_text

        click.echo(json_text(data(), indent=2))
    elif output := text():
        click.echo(output if painted else printable(output))


def show(result: Result) -> None:
    emit(result.to_json, result.text)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(printable(message), err=True)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A callback that draws a bar for each stage that it is told of."""
    bars: dict[str, Any] = {}
    with ExitStack() as drawing:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                drawing.close()
                bar = click.progressbar(
                    length=total, label=stage, file=sys.stderr, show_pos=True, hidden=not sys.stderr.isatty()
                )
                bars[stage] = drawing.enter_context(bar)
            bars[stage].update(done - bars[stage].pos)

        yield report
