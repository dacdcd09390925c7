"""How often the prompt hook speaks: on chores, on real prompts, and on questions that a stored memory answers.

    python -m benchmarks.prompt_hook CLONE TRANSCRIPTS

CLONE is a scratch clone of a repository, into which the `ticketing` fixture's memories are written. TRANSCRIPTS is a
folder with Claude Code's transcripts of work on that repository. No real prompt is about those memories.
"""

import json
import random
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

import lorebook
from benchmarks.timing import table
from lorebook import Lorebook
from lorebook.evals.dataset import read_dataset
from lorebook.index.vector_sync import embed_entries
from lorebook.model.filter import Filter
from lorebook.model.record_data import from_data

FIXTURES = Path(lorebook.__file__).parent / "evals/fixtures"
_MEMORY = re.compile(r"^- \[(m\d+)\]", re.MULTILINE)


def rows(path: Path) -> Iterator[dict]:
    with path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):
                yield json.loads(line)


def typed(folder: Path) -> list[str]:
    """What people typed, each once."""
    found = set()
    for line in (line for path in folder.rglob("*.jsonl") for line in rows(path)):
        if line.get("type") == "user" and not any(map(line.get, ("isMeta", "isSidechain", "isCompactSummary"))):
            content = line.get("message", {}).get("content", "")
            found.add(content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content))
    return sorted(
        text for text in found if text.strip() and not text.lstrip().startswith(("<", "[Request", "This sess"))
    )


def prepare(book: Lorebook) -> None:
    with book.views.open() as view:
        if not view.count(Filter()):
            with view.change() as change:
                for row in rows(FIXTURES / "ticketing/corpus.jsonl"):
                    fields = {key: row["metadata"][key] for key in ("type", "tags")}
                    change.add(from_data(fields | {"id": row["_id"], "title": row["title"], "statement": row["text"]}))
        view.include_sources()
        embed_entries(view.index, view.model(), view.index.entries(Filter(kinds=["memory", "document"])), lambda: False)


@click.command()
@click.argument("clone", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("transcripts", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--sample", default=400, help="How many real prompts to try.")
@click.option("--show", is_flag=True, help="Print what was said to chores and real prompts.")
def main(clone: Path, transcripts: Path, sample: int, show: bool) -> None:
    chores, real = (FIXTURES / "chores.txt").read_text().splitlines(), typed(transcripts)
    queries = read_dataset(FIXTURES / "ticketing").queries
    sets = {
        "Chores, tuned on": dict.fromkeys(chores[:120], ()),
        "Chores, held out": dict.fromkeys(chores[120:], ()),
        "Real prompts": dict.fromkeys(random.Random(0).sample(real, min(sample, len(real))), ()),
        "Unanswerable questions": {query.text: () for query in queries if not query.relevant},
        "Answerable questions": {q.text: q.relevant for q in queries if q.relevant and " " in q.text},
        "Tasks": {task["text"]: task["needs"] for task in rows(FIXTURES / "ticketing/tasks.jsonl")},
    }
    lines = []
    with Lorebook(clone, background=True, embedding_seconds=0) as book:
        prepare(book)
        for name, prompts in sets.items():
            said = {prompt: text for prompt in prompts if (text := book.hints.for_prompt(prompt))}
            memories = {prompt: set(_MEMORY.findall(text)) for prompt, text in said.items()}
            right = sum(not found.isdisjoint(prompts[prompt]) for prompt, found in memories.items())
            lines.append([name, *map(str, (len(prompts), len(said), sum(map(bool, memories.values())), right))])
            for prompt in said if show and not any(prompts.values()) else ():
                print(f"{name}: {prompt[:120]!r}\n    {said[prompt].splitlines()[1][:140]}")
    table("The prompt hook", ("Prompts", "Tried", "It spoke", "With a memory", "With a right memory"), lines)


if __name__ == "__main__":
    main()
