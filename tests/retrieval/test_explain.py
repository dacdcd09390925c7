"""Explanations, and the stage at which an entry fell out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook.embedding.packing import token_signs
from lorebook.retrieval.late import QueryTokens
from lorebook.retrieval.pool import signal_weights
from lorebook.retrieval.report import hit_json, results_text
from lorebook.retrieval.retrievers import Fusion
from tests.support import store


def test_an_explanation_pairs_words_and_adds_up(indexed):
    results = indexed(("a", "The physician examined the automobile."), ("b", "Lunch is at noon.")).search(
        "the doctor and his car", explain=True
    )
    assert [pair[:2] for pair in results[0].pairs] == [("doctor", "physician"), ("car", "automobile")]
    assert results[0].score == pytest.approx(results[0].parts["vector"] + results[0].parts["late"])
    assert {"keyword", "vector", "graph", "rescore"} <= set(results.timings)


def test_why_not_names_each_stage(indexed):
    crowd = [(f"r{n}", "Refund policy" + " again" * (n // 10) + f" {n}", {"tags": ["a"]}) for n in range(150)]
    book = indexed(*crowd, ("far", "Penguins huddle in winter.", {"tags": ["b"]}))
    (gone,) = store(book, {"type": "note", "title": "Refund policy", "status": "superseded"})

    def stage(name, **options):
        return book.search("refund policy", why_not=name, **options).why_not.partition(":")[0]

    order = [hit.id for hit in book.search("refund policy", limit=150)]
    assert stage("missing") == stage(gone.record.id) == "index"
    assert stage("far", tags=["a"]) == "filter"
    assert stage("far") == "signals"
    assert stage(order[85]) == "fusion"
    assert stage(order[5], limit=2) == "limit"
    assert stage("far", tags=["b"]) == "abstain"
    assert stage(order[0]) == "found"


def test_a_tag_that_the_query_names_is_not_called_a_scope_in_text(indexed):
    rows = [(f"r{n}", f"Limit {n} resets daily.", {"tags": ["payments" if n % 2 else "mail"]}) for n in range(120)]
    results = indexed(*rows).search("when does the Payments limit reset", limit=1, why_not="r0")
    text = results_text(results, explain=True)
    assert " named-tag" in text and "scope" not in text
    assert hit_json(results[0], explain=True)["explanation"]["parts"]["scope"] > 0


def test_why_not_blames_time_when_the_period_decided(indexed):
    book = indexed(
        ("old", "The limit is 20.", {"created_at": "2025-03-10"}),
        ("new", "The limit is 30.", {"created_at": "2026-08-10"}),
    )
    assert book.search("limit in March 2025", limit=1, why_not="new").why_not.startswith("time:")


def test_fusion_adds_reciprocal_ranks_and_ties_share_one():
    fusion = Fusion()
    fusion.add("keyword", [(1, 5.0), (2, 5.0), (3, 1.0)])
    fusion.add("vector", [(3, 0.9), (2, 0.1)])
    assert fusion.scores == pytest.approx({1: 1 / 11, 2: 1 / 11 + 1 / 12, 3: 1 / 13 + 1 / 11})
    assert fusion.order() == [2, 3, 1]
    assert fusion.signals(2) == {"keyword": (1, 5.0, 1 / 11), "vector": (2, 0.1, 1 / 12)}


def test_the_vector_weighs_more_where_keywords_tell_nothing_apart():
    sharp, flat = ([10.0, *[rest] * 49] for rest in (1.0, 9.0))
    weights = [signal_weights(ranking, frozenset()) for ranking in (sharp, flat, [])]
    assert weights[0]["vector"] < weights[1]["vector"] < weights[2]["vector"]
    assert [sum(each.values()) for each in weights] == pytest.approx([1, 1, 1])


@given(st.integers(1, 40), st.lists(st.integers(1, 30), min_size=1, max_size=5), st.integers(0, 99))
def test_late_interaction_agrees_with_plain_arithmetic(query_tokens, lengths, seed):
    random = np.random.default_rng(seed)
    query = random.standard_normal((query_tokens, 384), np.float32)
    passages = [np.sign(query), *(np.sign(random.standard_normal((n, 384), np.float32)) for n in lengths)]
    unit = query / np.linalg.norm(query, axis=1, keepdims=True)
    expected = [(signs @ unit.T).max(axis=0) / 384**0.5 for signs in passages]
    assert QueryTokens(query).best_matches(list(map(token_signs, passages))) == pytest.approx(
        np.array(expected), abs=0.004
    )
