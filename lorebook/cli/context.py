"""`context`: what to know before a task."""

from typing import Any

import click

from lorebook.cli.common import emit, names_option, open_book, shared_options


@click.command("context")
@click.argument("words", nargs=-1, metavar="[TASK]")
@click.option("--task", help="The task, as an option.")
@click.option("--current-task", help="More words about it, as in totem.")
@names_option("--tags", "--tag", "tags", help="Also bring memories with these tags, and prefer them.")
@names_option("--files", "--file", "files", help="Also bring memories anchored in these files or folders.")
@names_option("--types", "--type", "types", help="Only these types of memory, such as decision.")
@click.option("--budget", type=int, metavar="TOKENS", help="The most that the whole text may take. Default: 2000.")
@click.option("--quiet", is_flag=True, help="Only strong hits, and nothing if there are none.")
@click.option("--include-stale", is_flag=True, expose_value=False, help="As in totem. Stale memories always show.")
@click.option("--explain", is_flag=True, help="Also say why each memory was chosen or left out.")
@shared_options
def context_command(words: tuple[str, ...], task: str | None, **options: Any) -> None:
    """Gather what to know before a task, within a token budget.

    For example: lorebook context "add a refund endpoint" --files src/refunds.py
    """
    context = open_book().context(" ".join(filter(None, (task, *words))), **options)
    emit(context.to_json, context.report)
