"""How soon rows and records can be found by keyword, and how fast their vectors follow."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import apsw
from tokenizers import Tokenizer

from benchmarks import peer
from benchmarks.stores import Bench
from benchmarks.timing import ratio, table, timed
from lorebook import Lorebook
from lorebook.embedding import DEFAULT_MODEL
from lorebook.embedding.models import model_folder
from lorebook.embedding.profiles import DEFAULT_RELEASE
from lorebook.sources.corpus import read_jsonl
from lorebook.store.project import Folders


def run(bench: Bench) -> None:
    table("Searchable by keyword, ms", ("Store", "Lorebook", "Bare FTS5 load", "Ratio"), _keywords(bench))
    header = ("Rows", "Lorebook", "fastembed, float model, batches of 32", "Ratio")
    table("Embedding, tokens a second", header, [_embedding(bench, 1000)])


def _empty_folders(bench: Bench) -> Folders:
    scratch = bench.work / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(Folders.default().models, scratch / "cache/models")
    return Folders(scratch / "home", scratch / "cache")


def _bare_load(corpus: Path, path: Path) -> None:
    path.unlink(missing_ok=True)
    connection = apsw.Connection(str(path))
    connection.execute("CREATE VIRTUAL TABLE rows USING fts5(title, text, tokenize='porter unicode61')")
    with connection:
        connection.executemany(
            "INSERT INTO rows VALUES (?, ?)", ((r["title"], r["text"]) for _, r in read_jsonl(corpus))
        )
    connection.close()


def _take_in(book: Lorebook) -> None:
    """Records and sources, without their vectors."""
    with book.views.open() as view:
        view.include_sources()


def _keywords(bench: Bench) -> Iterator[list[object]]:
    def load(folder: Path) -> float:
        with Lorebook(folder, folders=_empty_folders(bench)) as book:
            return timed(lambda: _take_in(book))

    for form, count in (("rows", 10_000), ("rows", 75_000), ("records", 10_000)):
        folder, corpus = getattr(bench, form)(count), bench.rows(count) / "corpus.jsonl"
        ours = median(load(folder) for _ in range(3))
        bare = median(timed(lambda: _bare_load(corpus, bench.work / "bare.db")) for _ in range(3))  # noqa: B023
        yield [f"{count:,} {form}", ours, bare, ratio(ours, bare, 6)]


def _embedding(bench: Bench, count: int) -> list[object]:
    """Each product is credited with the tokens of the rows; fastembed reads only the first 512 of each."""
    folder, folders = bench.rows(count), _empty_folders(bench)
    texts = [peer.text_of(row) for row in bench.pile(count)]
    tokenizer = Tokenizer.from_file(
        str(model_folder(DEFAULT_MODEL, folders.models) / DEFAULT_RELEASE.tokenizer.path)
    ).compile()
    lengths = [len(tokenizer.encode(text, padding=None, truncation=None).ids) for text in texts]
    with Lorebook(folder, folders=folders) as book:
        with book.views.open() as view:
            view.model()
        ours = sum(lengths) / timed(book.index) * 1000
    model = peer.embedder("onnx/model.onnx")
    theirs = sum(min(n, 512) for n in lengths) / timed(lambda: list(model.embed(texts, batch_size=32))) * 1000
    return [count, ours, theirs, ratio(ours, theirs, 1.5, at_least=True)]
