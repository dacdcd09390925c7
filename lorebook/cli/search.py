"""`search`, its log `queries`, `context`, `about` and `topics`."""

import re
from typing import Any

import click

from lorebook.cli.common import emit, in_colour, names_option, open_book, paint, shared_options, show, wants_json, warn
from lorebook.text.display import one_line, printable


class _TextCommand(click.Command):
    """Words that start with one dash, such as `-x`, are part of the query. A wrong `--option` is still an error."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: option for option in self.get_params(ctx) for name in option.opts}
        values = [False, *(a in options and not getattr(options[a], "is_flag", False) for a in args)]
        words = [re.fullmatch(r"-(?!-|n\d*$|h$).+", a) and not value for a, value in zip(args, values, strict=False)]
        return super().parse_args(ctx, [f" {a}" if word else a for a, word in zip(args, words, strict=True)])


@click.command("search", cls=_TextCommand)
@click.argument("words", nargs=-1, metavar="QUERY")
@click.option("--query", help="The query, as an option.")
@click.option("-n", "--limit", type=int, help="How many hits. Default: 10.")
@names_option("--kind", "kinds", help="Only memory, task, document, code, commit, conversation, issue or row.")
@names_option("--type", "--types", "types", help="Only these types, such as decision.")
@names_option("--status", "statuses", help="Only records with these statuses.")
@names_option("--tag", "--tags", "tags", help="Only entries with one of these tags.")
@names_option("--board", "boards", help="Only these boards.")
@names_option("--origin", "origins", help="Only project, user, worktree[:BRANCH] or source[:NAME].")
@names_option("--path", "paths", help="Only entries in or about these files, folders or globs.")
@click.option("--since", metavar="DATE", help="Only entries from this date on.")
@click.option("--until", metavar="DATE", help="Only entries up to this date.")
@names_option("--file", "--files", "files", help="Also bring the memories anchored in these files.")
@click.option("--all", "everywhere", is_flag=True, help="Search every project that Lorebook has been used in.")
@click.option("--now", metavar="DATE", help="What time phrases count from.")
@names_option("--off", help="Stages to switch off: spelling, keyword, vector, graph, rescore, time, abstain.")
@click.option("--include-stale", is_flag=True, expose_value=False, help="As in totem. Stale memories always show.")
@click.option("--explain", is_flag=True, help="Show how the query was read and how each score came about.")
@click.option("--why-not", metavar="ID", help="Name the stage at which this entry or file fell out.")
@click.option(
    "--last", type=int, is_flag=False, flag_value=1, metavar="[N]", help="Repeat the last query, or the Nth last."
)
@click.option("--expect", multiple=True, metavar="ID", help="Save the query as an eval case with this right answer.")
@shared_options
def search_command(
    words: tuple[str, ...],
    query: str | None,
    last: int | None,
    expect: tuple[str, ...],
    everywhere: bool,
    **options: Any,
) -> None:
    """Find the entries that answer a question."""
    from lorebook.operations.search import search

    book = open_book(anywhere=everywhere)
    text = " ".join(filter(None, (query, *words)))
    options = {name: value for name, value in options.items() if value is not None}
    if last is not None:
        if text:
            raise click.UsageError("--last repeats a logged query; give no other.")
        logged = book.queries.last(last)
        text, options = logged.text, logged.options | options
        warn([f"Repeating from {logged.by}: {one_line(text, 200)}"])
    elif not text.strip() and "files" not in options:
        raise click.UsageError('Give a query, such as: lorebook search "why did we drop redis?"')
    if expect:
        warn([f"Saved as a case; run it with: lorebook eval {book.expect(text, expect, options.get('now'))}"])
    found = search(book, text, all=everywhere, log_as="cli", log=not (last or options.get("why_not")), **options)
    if wants_json():
        warn(found.results.notices)
    whole = found.explain or found.results.why_not  # Otherwise the JSON is only the list of hits.
    emit(
        lambda: found.to_json() if whole else found.to_json()["hits"],
        lambda: found.text(_highlight, most=None),
        painted=True,
    )


def _highlight(text: str, role: str) -> str:
    return f"«{printable(text)}»" if role == "match" and not in_colour() else paint(text, role)


@click.command("queries")
@click.option("-n", "--limit", type=click.IntRange(1), default=20, show_default=True)
@shared_options
def queries_command(limit: int) -> None:
    """List recent queries, for `search --last N`."""
    from lorebook.text.dates import parse_moment

    recent = open_book().queries.recent()[:limit]
    lines = (
        f"{n:3}  {parse_moment(q.options['now']):%Y-%m-%d %H:%M}  {q.by:4}  {one_line(q.text, 90)}"
        for n, q in enumerate(recent, 1)
    )
    emit(
        lambda: [{"query": q.text, "by": q.by, **q.options} for q in recent],
        lambda: "\n".join(lines) or "No queries yet.",
    )


@click.command("context")
@click.argument("words", nargs=-1, metavar="[TASK]")
@click.option("--task", help="The task, as an option.")
@click.option("--current-task", help="More words about it, as in totem.")
@names_option("--tags", "--tag", "tags", help="Also bring memories with these tags, and prefer them.")
@names_option("--files", "--file", "files", help="Also bring memories anchored in these files or folders.")
@names_option("--types", "--type", "types", help="Only these types of memory, such as decision.")
@names_option("--kinds", "--kind", "kinds", help="Search only these kinds. Default: all but task and issue.")
@click.option("--budget", type=int, metavar="TOKENS", help="The most that the whole text may take. Default: 2000.")
@click.option("--quiet", is_flag=True, help="Only strong hits, and nothing if there are none.")
@click.option("--include-stale", is_flag=True, expose_value=False, help="As in totem. Stale memories always show.")
@click.option("--explain", is_flag=True, help="Also say why each memory was chosen or left out.")
@shared_options
def context_command(words: tuple[str, ...], task: str | None, **options: Any) -> None:
    """Gather what to know before a task, within a token budget.

    For example: lorebook context "add a refund endpoint" --files src/refunds.py
    """
    from lorebook.operations.search import context

    show(context(open_book(), task=" ".join(filter(None, (task, *words))), **options))


@click.command("about")
@click.argument("name", metavar="PATH[:LINES]|SYMBOL")
@click.option(
    "--budget", type=int, default=1000, metavar="TOKENS", help="The most that the text may take. Default: 1000."
)
@shared_options
def about_command(name: str, budget: int) -> None:
    """Show what to know before editing a file, lines or a symbol.

    That is its memories and rules, the commits that made it, its tests, its users and the files that change with it.
    For example: lorebook about src/cart.py:10-24, or lorebook about Cart.total
    """
    from lorebook.operations.search import about

    show(about(open_book(), name, budget=budget))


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
