from lorebook.evals import Setup
from lorebook.evals.context import score_context


def test_a_small_context_holds_what_the_tasks_need():
    score = score_context(Setup())
    assert score.tasks >= 40 and score.memories >= 300
    assert score.readable >= 0.72 and score.held >= 0.76
    assert score.noise <= 0.5
