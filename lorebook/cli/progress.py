"""Progress bars on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click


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
