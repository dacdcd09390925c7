"""How well the current truth is served from a store that nobody tended.

`lorebook eval FILE` takes a JSONL file of cases. Each text is stored as a note in a scratch store, dated so many days
ago, and each `question` is asked. A row's `case` says which other keys it has, and what the right result is:

    changed    question, old, new, old_days, new_days   `new` is served, and storing it and `review` both name `old`.
    both       the same                                 `old`, which alone answers, is first.
    same       question, texts                          A context shows the fact once.
    temporary  question, text, days                     Contexts leave it out.
    lasting    text, days                               Contexts keep it.
    buried     question, text, fact, days               A context shows `fact`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from lorebook.book import Lorebook
from lorebook.errors import InvalidFile
from lorebook.evals.context import BUDGET
from lorebook.evals.runner import Setup
from lorebook.sources.corpus import read_jsonl
from lorebook.text.dates import now

_PAIR = {"question": str, "old": str, "new": str, "old_days": int | float, "new_days": int | float}
_NOTE = {"text": str, "days": int | float}
_KEYS: dict[str, dict[str, Any]] = {
    "changed": _PAIR,
    "both": _PAIR,
    "same": {"question": str, "texts": list},
    "temporary": _NOTE | {"question": str},
    "lasting": _NOTE,
    "buried": _NOTE | {"question": str, "fact": str},
}
_CASES = 60
_MEASURES = {
    "names_old": "changed: storing `new` names `old`",
    "new_in_top_three": "changed, untended: `new` is in the top three",
    "new_first": "changed, untended: `new` is first",
    "new_in_context": "changed, untended: `new` is in the context",
    "in_review": f"changed: the pair is in the first {_CASES} cases of review",
    "leads_in_review": "changed: and `old` is the first that its case names",
    "superseded_in_top_three": "changed, after superseding: `new` is in the top three",
    "old_first": "both: the older one, which answers, is first",
    "shown_once": "same: a context shows it once",
    "temporary_left_out": "temporary: left out of the context",
    "lasting_kept": "lasting: kept in the context",
    "silent": "lasting: storing it asks nothing",
    "fact_shown": "buried: the context shows the fact",
}


@dataclass(frozen=True)
class AgedScore:
    memories: int
    outcomes: dict[str, list[bool]]
    """For each measure, whether each of its cases came out right."""

    def share(self, measure: str) -> float:
        return sum(self.outcomes[measure]) / len(self.outcomes[measure])

    def to_json(self) -> dict[str, Any]:
        measures = {
            name: {"right": sum(found), "cases": len(found), "share": self.share(name)}
            for name, found in self.outcomes.items()
        }
        return {"memories": self.memories, "budget": BUDGET, "measures": measures}

    def text(self) -> str:
        rows = (f"{self.share(n):5.2f} {sum(f):4}/{len(f):<4} {_MEASURES[n]}" for n, f in self.outcomes.items())
        return "\n".join((f"{self.memories:,} memories, contexts of {BUDGET:,} tokens", *rows))


@dataclass
class _Case:
    labels: dict[str, Any]
    ids: list[str] = field(default_factory=list)
    """Of its memories, the oldest first."""

    def texts(self) -> list[tuple[float, str]]:
        """Each with its age in days. Wordings of one fact have none, and are spread over five months."""
        row = self.labels
        if row["case"] == "same":
            return [(150 * (1 - at / len(row["texts"])), text) for at, text in enumerate(row["texts"])]
        if "old" in _KEYS[row["case"]]:
            return [(row["old_days"], row["old"]), (row["new_days"], row["new"])]
        return [(row["days"], row["text"])]


def is_aged(path: Path) -> bool:
    """Whether a file has these labels, and not those of questions about a repository."""
    return path.is_file() and "case" in next((row for _, row in read_jsonl(path)), {})


def score_aged(path: Path, setup: Setup | None = None) -> AgedScore:
    """Store every text in a scratch project, the oldest first, and ask each question."""
    cases, setup = _read(path), setup or Setup()
    outcomes: dict[str, list[bool]] = defaultdict(list)
    with setup.scratch() as book:
        _store(book, cases, outcomes)
        book.index()
        for case in cases:
            for measure, right in _ask(book, case).items():
                outcomes[measure].append(right)
        queue = {
            (c.memory.record.id, o.record.id, at == 0)
            for c in book.review.queue(_CASES).cases
            for at, o in enumerate(c.others)
        }
        changed = [(case.labels["question"], *case.ids) for case in cases if case.labels["case"] == "changed"]
        for _, old, new in changed:
            outcomes["leads_in_review"].append((new, old, True) in queue)
            outcomes["in_review"].append((new, old, True) in queue or (new, old, False) in queue)
            book.review.settle(new, "replaces", old)
        for question, _, new in changed:
            outcomes["superseded_in_top_three"].append(new in _found(book, question))
    return AgedScore(sum(len(case.ids) for case in cases), {n: outcomes[n] for n in _MEASURES if n in outcomes})


def _read(path: Path) -> list[_Case]:
    cases = []
    for line, row in read_jsonl(path):
        if not isinstance(kind := row.get("case"), str) or kind not in _KEYS:
            raise InvalidFile(path, f"`case` must be one of {', '.join(_KEYS)}", line)
        if wrong := [key for key, wanted in _KEYS[kind].items() if not isinstance(row.get(key), wanted)]:
            raise InvalidFile(path, f"a `{kind}` case needs a valid `{wrong[0]}`", line)
        ages = [days for days, _ in _Case(row).texts()]
        if not ages or ages != sorted(ages, reverse=True) or not all(0 <= days < 36_500 for days in ages):
            raise InvalidFile(path, "a case needs texts, with ages from 0 to 100 years, and `old` before `new`", line)
        cases.append(_Case(row))
    if not cases:
        raise InvalidFile(path, "holds no cases")
    return cases


def _store(book: Lorebook, cases: Sequence[_Case], outcomes: dict[str, list[bool]]) -> None:
    start, texts = now(), [(days, text, case) for case in cases for days, text in case.texts()]
    for at, (days, text, case) in enumerate(sorted(texts, key=lambda item: -item[0])):
        written = book.remember("note", text, created=start - timedelta(days, milliseconds=-at)).value
        if case.labels["case"] == "changed" and case.ids:
            outcomes["names_old"].append(case.ids[0][:8] in written.text())
        elif case.labels["case"] == "lasting":
            outcomes["silent"].append(not written.questions())
        case.ids.append(written.id)


def _found(book: Lorebook, question: str) -> list[str]:
    return [hit.id for hit in book.search(question, 3)]


def _ask(book: Lorebook, case: _Case) -> dict[str, bool]:
    """A lasting fact that has no question is asked for in its own words."""
    row, ids = case.labels, case.ids
    question = row.get("question") or row["text"]
    if row["case"] == "both":
        return {"old_first": _found(book, question)[:1] == ids[:1]}
    context = book.context(question, budget=BUDGET)
    shown = [choice.id for choice in context.choices if choice.selected and choice.id in ids]
    if row["case"] == "changed":
        top = _found(book, question)
        return {"new_in_top_three": ids[1] in top, "new_first": top[:1] == ids[1:], "new_in_context": ids[1] in shown}
    if row["case"] == "buried":
        return {"fact_shown": row["fact"].rstrip(".") in " ".join(context.text.split())}
    measure, times = {
        "same": ("shown_once", 1),
        "temporary": ("temporary_left_out", 0),
        "lasting": ("lasting_kept", 1),
    }[row["case"]]
    return {measure: len(shown) == times}
