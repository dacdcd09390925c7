"""The floors are slightly under the measured scores. Raise them when ranking improves."""

import pytest

from lorebook.evals import evaluate
from lorebook.evals.dataset import FIXTURES, fixture_folders, read_dataset
from lorebook.sources.corpus import read_corpus, read_jsonl

SET_FLOORS = {"bookmarks": (0.89, 0.94), "firmware": (0.80, 0.87), "ticketing": (0.81, 0.86)}
CATEGORY_FLOORS = {"identifier": 0.97, "linked": 0.81, "one-word": 0.78, "paraphrase": 0.67, "time": 0.86, "typo": 0.96}


def test_ranking_and_abstention_on_the_fixtures_have_not_fallen():
    evaluation = evaluate()
    assert not evaluation.warnings
    sets, categories = evaluation.run.by_dataset(), evaluation.run.by_category()
    assert (set(sets), set(categories)) == (set(SET_FLOORS), {*CATEGORY_FLOORS, "unanswerable"})

    floors = []
    for name, (ndcg, recall) in SET_FLOORS.items():
        scores = sets[name].summary().scores
        floors += [(f"{name} nDCG", scores.ndcg, ndcg), (f"{name} recall", scores.recall, recall)]
    floors += [(f"{name} nDCG", categories[name].summary().scores.ndcg, at) for name, at in CATEGORY_FLOORS.items()]
    summary = evaluation.run.summary()
    answerable, unanswerable = summary.answerable, summary.unanswerable
    floors += [
        ("answerable, with hits", answerable.queries - answerable.no_hits, 147),
        ("answerable, with a strong hit", answerable.queries - answerable.no_hits - answerable.only_weak, 110),
        ("unanswerable, with no hits", unanswerable.no_hits, 5),
        ("unanswerable, with no strong hit", unanswerable.no_hits + unanswerable.only_weak, 20),
    ]
    assert [f"{name}: {value:.3g} < {floor}" for name, value, floor in floors if value < floor] == []


@pytest.mark.parametrize("folder", fixture_folders(), ids=lambda folder: folder.name)
def test_fixtures_are_consistent_and_independent_of_the_calendar(folder):
    entries = {entry.key: entry for entry in read_corpus(folder / "corpus.jsonl")}
    assert {link.to for entry in entries.values() for link in entry.links} <= set(entries)
    for query in read_dataset(folder).queries:
        assert query.asked_at
        assert all(entries[answer].time < query.asked_at for answer in query.relevant)


def test_tasks_need_memories_that_exist():
    ids = {entry.key for entry in read_corpus(FIXTURES / "ticketing/corpus.jsonl")}
    tasks = [task for _, task in read_jsonl(FIXTURES / "ticketing/tasks.jsonl")]
    assert len(ids) >= 300
    assert len(tasks) >= 40
    assert all(2 <= len(task["needs"]) <= 5 and set(task["needs"]) <= ids for task in tasks)
