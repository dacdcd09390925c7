"""A short local log of searches, so that a person can replay what an agent asked and keep it as a test case."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from lorebook.errors import InvalidInput, NotFound
from lorebook.model.entry import Entry
from lorebook.retrieval.request import Request
from lorebook.store.files import replace_text, short_digest
from lorebook.store.project import Project
from lorebook.text.dates import format_time
from lorebook.text.secrets import mask_secrets
from lorebook.view import View

_MOST_BYTES = 100_000


@dataclass(frozen=True)
class LoggedQuery:
    text: str
    by: str
    """The interface that asked: `cli`, `mcp` or `http`."""
    options: dict[str, Any]
    """Arguments with which `Lorebook.search` repeats it, `now` included."""
    personal: bool = False
    """Whether it searched the user store too."""


class QueryLog:
    def __init__(self, project: Project) -> None:
        self.path: Path = project.cache / f"{short_digest(str(project.root))}.queries"
        self._personal = project.reads_user_store

    def add(self, request: Request, by: str) -> None:
        given = request.filter.conditions() | {"files": request.files, "limit": request.limit, "now": request.now}
        options = {k: format_time(v) if isinstance(v, datetime) else v for k, v in given.items() if v}
        options |= {"off": sorted(request.off)} if request.off else {}
        query = {"text": request.text, "by": by, "options": options, "personal": self._personal}
        line = json.dumps(mask_secrets(query, set()), ensure_ascii=False)
        with suppress(OSError):  # A search does not fail for want of its log.
            with self.path.open("a", encoding="utf-8") as file:
                file.write(f"{line}\n")
                too_long = file.tell() > _MOST_BYTES
            if too_long:
                kept = self.path.read_bytes()[-_MOST_BYTES // 2 :].partition(b"\n")[2].decode(errors="replace")
                replace_text(self.path, kept or f"{line}\n")

    def recent(self) -> list[LoggedQuery]:
        """Newest first."""
        found = []
        for line in reversed(self.path.read_bytes().splitlines() if self.path.exists() else []):
            with suppress(ValueError, TypeError):
                found.append(LoggedQuery(**json.loads(line)))
        return found

    def last(self, back: int = 1) -> LoggedQuery:
        if not 1 <= back <= len(recent := self.recent()):
            raise NotFound(f"the log has {len(recent)} queries for this project; `lorebook queries` lists them")
        return recent[back - 1]


def save_case(view: View, text: str, now: datetime, expected: list[str]) -> Path:
    """Add a question and its right answers to the project's own BEIR-layout set. Returns that folder."""
    if not text.strip():
        raise InvalidInput("give the question that the entry answers")
    answers = [answer_id(view, name) for name in expected]
    text = view.masked(text)
    with view.change() as change:
        key, store = f"q-{short_digest(text)}", view.project.store
        change.create_store(store)
        queries = (change.read(store, "evals/queries.jsonl") or "").strip("\n").split("\n")
        if not any(f'"{key}"' in line for line in queries):
            case = {"_id": key, "text": text, "metadata": {"asked_at": format_time(now)}}
            queries.append(json.dumps(case, ensure_ascii=False))
        labels = (change.read(store, "evals/qrels/test.tsv") or "query-id\tcorpus-id\tscore").split("\n")
        labels += [f"{key}\t{answer}\t1" for answer in answers]
        for name, lines in (("evals/queries.jsonl", queries), ("evals/qrels/test.tsv", labels)):
            change.write(store, name, "".join(f"{line}\n" for line in dict.fromkeys(lines) if line))
    return store / "evals"


def answer_id(view: View, name: str) -> str:
    """The whole id of a record or an entry. A file's path gives its first, which stands for any of the others."""
    found = view.lookup(name)
    return found.key if isinstance(found, Entry) else found.record.id
