import shutil
import socket
import threading
from dataclasses import replace

import pytest

from lorebook import Lorebook
from lorebook.embedding import DEFAULT_MODEL, models
from lorebook.embedding.embedder import Embedding, OnnxModel
from lorebook.embedding.profiles import DEFAULT_RELEASE, Profile
from lorebook.store.history import Event
from tests.support import commit_all, git, run_process, store, write, write_corpus

FILLER = [(f"r{n}", f"Shelf {n} in the warehouse was counted.") for n in range(200)]


@pytest.fixture
def embedded(monkeypatch):
    """The passages that reach the model."""
    texts, embed = [], OnnxModel.embed

    def noting(self, text, *, query=False):
        texts.extend([] if query else [text])
        return embed(self, text, query=query)

    monkeypatch.setattr(OnnxModel, "embed", noting)
    return texts


def test_a_rebuild_and_a_new_worktree_embed_nothing_twice(book, repo, tmp_path, embedded):
    write(repo / "a.md", "# Queue\n\nJobs retry three times.\n")
    store(book, {"title": "Tokens expire"})
    commit_all(repo)
    book.index()
    once = len(embedded)
    book.sources.forget()
    git(repo, "worktree", "add", "-qb", "feature", tmp_path / "linked")
    with Lorebook(tmp_path / "linked") as linked:
        assert (book.index().pending, linked.index().pending, len(embedded)) == (0, 0, once) and once


def test_indexing_takes_records_first_and_resumes_after_an_interrupt(book, tmp_path, embedded):
    def interrupt(stage, done, total):
        if stage == "Embedding" and done > 50:
            raise KeyboardInterrupt

    book.sources.add([write_corpus(tmp_path / "rows.jsonl", FILLER)])
    store(book, {"title": "Tokens expire"})
    with pytest.raises(KeyboardInterrupt):
        book.index(progress=interrupt)
    assert embedded[0] == "Tokens expire" and 0 < book.views.index.pending() < 200
    assert (book.index().pending, len(embedded)) == (0, 201)


def test_an_entry_without_vectors_is_ranked_fairly_and_counted(book, tmp_path):
    book.index(write_corpus(tmp_path / "old.jsonl", [*FILLER[:20], ("loose", "The refund desk has a new chair.")]))
    book.sources.add([write_corpus(tmp_path / "new.jsonl", [("exact", "The refund window is thirty days.")])])
    with Lorebook(book.project.root, embedding_seconds=0) as hurried:
        results = hurried.search("refund window")
    assert (results[0].id, results[0].weak, results.pending) == ("exact", False, 1)
    assert "pending for 1 entry" in results.notices[0]


def test_searches_answer_while_another_process_embeds(book, repo, tmp_path):
    book.sources.add([write_corpus(tmp_path / "rows.jsonl", [*FILLER, ("fee", "Late fees are waived once.")])])
    book = Lorebook(repo, background=True)
    indexer = threading.Thread(target=run_process, args=(repo, "index"))
    indexer.start()
    answers = set()
    while indexer.is_alive():
        answers.add(book.search("late fees")[0].id)
    assert (answers, book.views.index.pending()) == ({"fee"}, 0)


class Reversed(OnnxModel):
    """A second model, of another size, whose vectors mean nothing in the first one's space."""

    def embed(self, text, *, query=False):
        return Embedding(super().embed(text).vector[:50:-1])


def test_another_model_embeds_everything_again(book, repo, model_path, monkeypatch):
    store(book, {"title": "Login tokens expire hourly"}, {"title": "Invoices go out monthly"})
    assert book.search("authentication")[0].title.startswith("Login")
    model = Reversed(Profile("reversed"), DEFAULT_RELEASE, model_path, book.project.folders.models)
    monkeypatch.setitem(models._loaded, ("reversed", book.project.folders.models), model)
    with Lorebook(repo, model="reversed") as other:
        hit = other.search("authentication")[0]
        assert hit.title.startswith("Login") and hit.signals["vector"].score > 0.2
    assert book.search("authentication")[0].confidence > 0.2


def test_offline_keywords_answer_and_say_that_vectors_are_missing(book, repo):
    store(book, {"title": "Login tokens expire hourly"})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = {"LOREBOOK_MODEL_PATH": "", "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        done = run_process(repo, "search", "tokens", "--text", env=offline)
    assert "1. Login" in done.stdout
    assert "Vectors are missing" in done.stdout and "LOREBOOK_MODEL_PATH" in done.stdout


def test_a_broken_model_in_the_cache_is_downloaded_again(book, repo, model_path):
    copy = shutil.copytree(model_path, models.model_folder(DEFAULT_MODEL, book.project.folders.models))
    write(copy / "onnx/model_quantized.onnx", b"garbage")
    store(book, {"title": "Login tokens expire hourly"})
    broken = run_process(repo, "search", "tokens", "--text", env={"LOREBOOK_MODEL_PATH": str(copy)})
    assert "1. Login" in broken.stdout and "cannot be loaded" in broken.stdout
    repaired = run_process(repo, "search", "authentication", "--text", env={"LOREBOOK_MODEL_PATH": ""})
    assert "1. Login" in repaired.stdout and "missing" not in repaired.stdout


def test_updates_do_not_bloat_the_index(book):
    def size():
        book.close()
        return sum(path.stat().st_size for path in book.project.cache.iterdir())

    (stored,) = store(book, {"title": "Counter"})
    for n in range(1000):
        with book.views.open() as view, view.change() as change:
            stored = change.update(stored, replace(stored.record, statement=f"It stands at {n}."), Event("update"))
        if n % 4 == 0:
            book.catch_up(lambda: False)
        if n == 200:
            settled = size()
    assert size() < settled * 1.25


def test_searches_alone_finish_a_large_backlog(book, repo, tmp_path, monkeypatch):
    monkeypatch.setattr("lorebook.retrieval.search._SMALL_INDEX", 0)
    book.sources.add([write_corpus(tmp_path / "rows.jsonl", FILLER)])
    for _ in FILLER:
        with Lorebook(repo) as once:
            if not (pending := once.search("shelf 7").pending):
                break
    assert pending == 0


def test_a_large_index_does_not_wait_for_a_batch_of_changes(book, tmp_path, monkeypatch):
    monkeypatch.setattr("lorebook.retrieval.search._SMALL_INDEX", 100)
    monkeypatch.setattr("lorebook.retrieval.search._MOMENT", 0)
    book.index(write_corpus(tmp_path / "rows.jsonl", FILLER[:140]))
    write_corpus(tmp_path / "rows.jsonl", FILLER)
    assert book.search("shelf 170").pending == 60


def test_a_new_record_does_not_wait_behind_a_large_backlog(book, tmp_path, monkeypatch, embedded):
    monkeypatch.setattr("lorebook.retrieval.search._SMALL_INDEX", 0)
    monkeypatch.setattr("lorebook.retrieval.search._MOMENT", 0)
    book.sources.add([write_corpus(tmp_path / "rows.jsonl", FILLER)])
    store(book, {"title": "Login tokens expire hourly"})
    with Lorebook(book.project.root, embedding_seconds=60) as patient:
        results = patient.search("authentication")
    assert (results[0].title, results.pending, len(embedded)) == ("Login tokens expire hourly", 200, 1)
