"""Search and context."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lorebook import limits
from lorebook.answer import Answer, Result
from lorebook.operations.operation import FLAG, INTEGER, REQUIRED_TEXT, TEXT, TEXTS, Argument, Table

if TYPE_CHECKING:
    from lorebook.book import Lorebook
    from lorebook.retrieval.report import Paint
    from lorebook.retrieval.results import Results

TABLE = Table()
CALLS = {
    "conflict": "`list` kind=conflict",
    "unreadable record": "`status`",
    "notice": "raise the budget",
    "skipped file": "`status`",
    "stale warning": "`list` status=stale",
    "blocking ambiguity": "`list` types=ambiguity",
    "must constraint": "`list` types=constraint",
    "invariant": "`list` types=invariant",
}
"""The tool that lists what a context only counts, by the count's noun."""


@dataclass(frozen=True)
class SearchAnswer:
    book: Lorebook
    results: Results
    explain: bool = False

    def to_json(self) -> dict[str, Any]:
        from lorebook.retrieval.report import account_json

        return account_json(self.results) | {"hits": self.book.hits_json(self.results, explain=self.explain)}

    def text(self, paint: Paint | None = None, most: int | None = limits.ANSWER_CHARACTERS) -> str:
        from lorebook.retrieval.report import plain, results_text

        return results_text(self.results, explain=self.explain, paint=paint or plain, most=most)


@TABLE.declare(
    "search",
    'Find memories, tasks, code, docs, commits. Ask in plain words; "quote" exact phrases. '
    "Time phrases work (last week, in May 2026, latest). Lists filter, except files.",
    {
        "query": REQUIRED_TEXT,
        "limit": INTEGER,
        "files": Argument(list[str], "Adds their memories"),
        "kinds": Argument(list[str], "memory, task, code, document, commit, issue, conversation, row"),
        **dict.fromkeys(("types", "statuses", "tags", "boards"), TEXTS),
        "origins": Argument(list[str], "project, user, worktree, source"),
        "paths": TEXTS,
        **dict.fromkeys(("since", "until"), TEXT),
        "all": Argument(bool, "Every project", reaches="other projects"),
        "explain": FLAG,
        "now": Argument(str, "What time phrases count from", listed=False),
        "off": Argument(list[str], "Stages to switch off", listed=False),
        "why_not": Argument(str, "An entry whose place to explain", listed=False),
        "pairs": Argument(bool, "False for a quicker `explain`, without paired words", listed=False),
        "log": Argument(bool, "False to stay out of the query log", listed=False),
    },
    read_only=True,
    route="GET /api/search",
    returns="`hits`, how the `query` was read, `notices` and `timings`",
    presets={"mcp": {"limit": 8, "log_as": "mcp"}, "http": {"log_as": "http"}},
)
def search(
    book: Lorebook,
    query: str,
    *,
    log_as: str,
    all: bool = False,
    explain: bool = False,
    pairs: bool = True,
    log: bool = True,
    **options: Any,
) -> SearchAnswer:
    find = book.all_projects.search if all else book.search
    return SearchAnswer(
        book, find(query, explain=explain and pairs, log_as=log_as if log else None, **options), explain
    )


@TABLE.declare(
    "context",
    "Call before a task: the constraints, decisions, gotchas and docs that bear on it, "
    "with conflicts and stale warnings. `get` gives an [id] in full.",
    {
        "task": TEXT,
        "files": Argument(list[str], "Files you will touch"),
        "tags": TEXTS,
        "types": TEXTS,
        "kinds": Argument(list[str], "Kinds of entry to search; by default all but task and issue", listed=False),
        "budget": Argument(int, "Tokens; default 2000"),
        "explain": FLAG,
    },
    read_only=True,
    route="GET /api/context",
    returns="The `context` text, `selectedIds`, `omittedIds`, `conflicts` and `estimatedTokens`",
    presets={"mcp": {"calls": CALLS}},
)
def context(book: Lorebook, **options: Any) -> Result:
    made = book.context(**options)
    return Answer(made.to_json(), made.report())


@TABLE.declare(
    "about",
    "What to know before editing a file, a folder, some lines or a symbol.",
    {
        "name": Argument(str, "A path, path:first-last, path::symbol or a symbol", required=True),
        "budget": Argument(int, "Tokens of text; default 1000"),
    },
    read_only=True,
    tool=False,
    route="GET /api/about",
    returns="Its `memories`, `rules`, `commits`, `tests`, `users` and `changesWith`",
)
def about(book: Lorebook, name: str, **options: Any) -> Result:
    return book.about(name, **options)
