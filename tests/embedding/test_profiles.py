"""Models other than the default, run by fastembed."""

import json
import shutil

import pytest
from fastembed import TextEmbedding

from lorebook import Lorebook
from lorebook.embedding.profiles import profile_of
from tests.support import write, write_corpus

LISTED = {model["model"]: model["description"] for model in TextEmbedding.list_supported_models()}
REPRESENT = "Represent this sentence for searching relevant passages: "


@pytest.mark.parametrize("name", LISTED)
def test_a_listed_model_has_prefixes_unless_it_needs_none(name):
    needs_none = "Prefixes for queries/documents: not necessary" in LISTED[name]
    assert bool(profile_of(name).query_prefix) != needs_none
    assert profile_of(name.upper()).query_prefix == profile_of(name).query_prefix


def test_vectors_that_were_stored_without_a_prefix_are_not_reused():
    assert profile_of("intfloat/multilingual-e5-large").space != "intfloat/multilingual-e5-large"
    assert profile_of("BAAI/bge-small-en").space == "BAAI/bge-small-en"


@pytest.fixture
def stand_in(tmp_path, monkeypatch, model_path):
    """The default model's files, laid out for fastembed to run under another model's name."""
    folder = shutil.copytree(model_path, tmp_path / "model")
    for name in ("model.onnx", "onnx/model.onnx"):
        shutil.copy(folder / "onnx/model_quantized.onnx", folder / name)
    write(folder / "config.json", json.dumps({"pad_token_id": 0}))
    write(folder / "tokenizer_config.json", json.dumps({"model_max_length": 512, "pad_token": "[PAD]"}))
    write(folder / "special_tokens_map.json", json.dumps({"pad_token": "[PAD]"}))
    monkeypatch.setenv("LOREBOOK_MODEL_PATH", str(folder))
    return folder


@pytest.mark.parametrize(
    ("name", "before_query", "before_passage"),
    [
        ("nomic-ai/nomic-embed-text-v1.5", "search_query: ", "search_document: "),
        ("Snowflake/snowflake-arctic-embed-xs", REPRESENT, ""),
        ("sentence-transformers/all-MiniLM-L6-v2", "", ""),
    ],
)
def test_queries_and_passages_are_embedded_with_their_prefixes(
    repo, stand_in, monkeypatch, name, before_query, before_passage
):
    monkeypatch.setenv("LOREBOOK_MODEL", name)
    with Lorebook(repo) as book:
        book.index(write_corpus(repo / "rows.jsonl", [("login", "Login tokens expire hourly")]))
        hit = book.search("authentication")[0]
    texts = [f"{before_query}authentication", f"{before_passage}Login tokens expire hourly"]
    query, passage = TextEmbedding(name, specific_model_path=str(stand_in)).embed(texts, batch_size=1)
    cosine = query @ passage / (query @ query * (passage @ passage)) ** 0.5
    assert hit.signals["vector"].score == pytest.approx(cosine, abs=0.005)
    assert hit.confidence is None


@pytest.mark.parametrize(
    ("name", "alike"), [("sentence-transformers/all-MiniLM-L6-v2", 1), ("snowflake/snowflake-arctic-embed-xs", 0)]
)
def test_only_a_measured_model_calls_memories_alike(repo, stand_in, monkeypatch, name, alike):
    """Many models give any two texts a cosine that would mean a rewording with the default."""
    monkeypatch.setenv("LOREBOOK_MODEL", name)
    with Lorebook(repo) as book:
        book.memories.create("note", "Login token lifetime", "Login tokens expire after one hour.")
        second = book.memories.create("note", "When sign-in tokens expire", "A login token is valid for one hour.")
        assert (len(second.similar), book.index().problems) == (alike, ())
