"""Work for a process that is about to be killed. Each line that it prints acknowledges a finished write."""

import itertools
import sys
from dataclasses import replace

from lorebook import Lorebook
from lorebook.model.record_data import from_data
from lorebook.store.history import Event


def write(book, name):
    """Each changeset adds two records and counts itself in a third."""
    for number in itertools.count():
        with book.views.open() as view, view.change() as change:
            counter = view.record("counter")
            for half in "ab":
                change.add(from_data({"id": f"{name}-{number}-{half}", "title": "Half", "statement": "Text. " * 200}))
            count = str(int(counter.record.statement) + 1)
            change.update(counter, replace(counter.record, statement=count), Event("update"))
        yield f"{name}-{number}"


def import_batches(book, name):
    for number in itertools.count():
        ids = [f"{name}-{number}-{item}" for item in range(10)]
        book.exchange.import_({"items": [{"id": i, "type": "gotcha", "title": i, "statement": i} for i in ids]})
        yield f"{name}-{number}"


def index(book, name):
    for number in itertools.count():
        lines = (f'{{"_id": "r{row}", "text": "Row {row} of {name} in round {number}."}}' for row in range(80))
        draft = book.project.root / "rows.new"
        draft.write_text("\n".join(lines))
        book.index(draft.replace(book.project.root / "rows.jsonl"))
        yield name


if __name__ == "__main__":
    with Lorebook(sys.argv[1]) as opened:
        if sys.argv[2] == "index":
            with opened.views.open() as warming:
                warming.model()
        print("ready", flush=True)
        for acknowledged in globals()[sys.argv[2]](opened, sys.argv[3]):
            print(acknowledged, flush=True)
