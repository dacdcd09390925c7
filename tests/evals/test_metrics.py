import random

import ir_measures
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ir_measures import RR, R, nDCG

from lorebook.evals.metrics import Scores, paired_difference, percentile, score

IDS = st.sampled_from([f"d{number}" for number in range(25)])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(IDS, min_size=1, unique=True), st.dictionaries(IDS, st.integers(1, 3), min_size=1))
def test_scores_agree_with_ir_measures(ranking, relevant):
    run = {"q": {entry: float(-rank) for rank, entry in enumerate(ranking)}}
    expected = ir_measures.calc_aggregate([nDCG @ 10, R @ 10, RR @ 10], {"q": relevant}, run)
    scores = score(ranking, relevant)
    assert scores.ndcg == pytest.approx(expected[nDCG @ 10])
    assert scores.recall == pytest.approx(expected[R @ 10])
    assert scores.mrr == pytest.approx(expected[RR @ 10])


def test_no_hits_and_a_hit_past_the_tenth_both_score_zero():
    assert score([], {"a": 1}) == score([*"bcdefghijk", "a"], {"a": 1}) == Scores(0, 0, 0)


def test_percentiles_are_values_that_were_seen():
    assert [percentile(range(100, 0, -1), share) for share in (0.5, 0.95)] == [50, 95]
    assert percentile([7], 0.95) == 7


def test_pairing_finds_a_small_gain_among_queries_that_differ_widely():
    before = [number / 50 for number in range(40)]
    change = paired_difference(before, [value + 0.01 for value in before])
    assert change.interval == pytest.approx((0.01, 0.01))
    assert (change.significant, change.better, change.worse) == (True, 40, 0)


def test_gains_and_losses_that_cancel_are_not_significant():
    assert not paired_difference([0, 1] * 20, [1, 0] * 20).significant
    assert not paired_difference([0.5] * 20, [0.5] * 20).significant


def test_the_interval_is_repeatable_and_close_to_the_normal_one():
    source = random.Random(1)
    after = [source.gauss(0.1, 0.2) for _ in range(400)]
    change = paired_difference([0] * 400, after)
    margin = 1.96 * 0.2 / 400**0.5
    assert change.interval == pytest.approx((change.mean - margin, change.mean + margin), abs=0.003)
    assert change == paired_difference([0] * 400, after)


def test_a_handful_of_queries_gets_no_interval():
    change = paired_difference([0, 0, 0], [1, 1, 1])
    assert (change.mean, change.interval, change.significant) == (1, None, False)
