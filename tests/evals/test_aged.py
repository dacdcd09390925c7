import json

import pytest

from lorebook.evals.dataset import FIXTURES
from tests.support import run, run_json, write

FLOORS = {
    "names_old": 0.87,
    "new_in_top_three": 0.87,
    "new_first": 0.3,
    "in_review": 0.8,
    "superseded_in_top_three": 0.97,
    "old_first": 0.9,
    "lasting_kept": 0.97,
    "silent": 0.65,
}


def test_the_aged_fixture_keeps_its_scores(repo):
    measures = run_json(repo, "eval", FIXTURES / "aged/memories.jsonl")["measures"]
    assert {name: measures[name] for name, floor in FLOORS.items() if measures[name]["share"] < floor} == {}
    assert not (repo / ".lorebook").exists()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"case": "other"}, "`case` must be one of"),
        ({"case": "lasting", "text": "A fact.", "days": "many"}, "valid `days`"),
        ({"case": "both", "question": "?", "old": "a", "new": "b", "old_days": 1, "new_days": 2}, "before `new`"),
    ],
)
def test_bad_labels_are_named_with_their_line(repo, row, cause):
    write(repo / "aged.jsonl", json.dumps(row) + "\n")
    said = run(repo, "eval", repo / "aged.jsonl", ok=False).output
    assert "aged.jsonl:1" in said and cause in said
