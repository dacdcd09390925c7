from lorebook.evals import Setup
from lorebook.evals.context import score_context


def test_a_small_context_holds_what_the_tasks_need():
    score = score_context(Setup())
    assert score.tasks >= 40 and score.memories >= 300
    assert score.held >= 0.9
    assert score.held_in_full >= 0.4
    assert score.held > score.baseline + 0.1
