import json
from pathlib import Path

import pytest

import lorebook
from lorebook import Lorebook
from lorebook.evals.dataset import read_dataset
from tests.support import commit_all, new_repository, store, write

FIXTURES = Path(lorebook.__file__).parent / "evals/fixtures"


@pytest.fixture(scope="module")
def ticketing(tmp_path_factory):
    repo = new_repository(tmp_path_factory.mktemp("hints") / "repo")
    write(
        repo / "CONTRIBUTING.md",
        "# Submitting\n\nRun the tests and the linter, commit, push and open a pull request.\n",
    )
    write(repo / "docs/kiosks.md", "# Kiosk receipts\n\nA kiosk prints receipts on thermal paper, 58 mm wide.\n")
    write(repo / "push.py", "def commit_and_push(branch):\n    return branch\n")
    for subject in ("Initial commit", "Fix the failing test", "Paint the giraffe mascot purple"):
        commit_all(repo, subject)
    rows = map(json.loads, (FIXTURES / "ticketing/corpus.jsonl").read_text("utf-8").splitlines())
    with Lorebook(repo) as book:
        store(book, *({"id": row["_id"], "title": row["title"], "statement": row["text"]} for row in rows))
        store(book, {"title": "Open pull requests against the v1 branch, as main is frozen"})
        book.index()
        yield book


def test_it_is_silent_on_chores_that_it_was_not_tuned_on(ticketing):
    chores = (FIXTURES / "chores.txt").read_text("utf-8").splitlines()[120:]
    spoken = [chore for chore in chores if ticketing.hints.for_prompt(chore)]
    assert ticketing.hints.for_prompt("commit this and push") == ""
    assert len(spoken) <= 0.05 * len(chores), spoken


def test_it_mostly_gives_the_memory_that_answers_and_nothing_where_none_does(ticketing):
    queries = [query for query in read_dataset(FIXTURES / "ticketing").queries if " " in query.text]
    said = [(query, ticketing.hints.for_prompt(query.text)) for query in queries]
    right = [any(f"[{key}]" in text for key in query.relevant) for query, text in said if query.relevant]
    assert sum(right) > len(right) / 2
    assert sum(bool(text) for query, text in said if not query.relevant) <= 1


def test_a_question_on_how_a_chore_is_done_is_answered(ticketing):
    assert "v1 branch" in ticketing.hints.for_prompt("which branch do I open pull requests against?")


def test_a_document_speaks_and_commits_and_code_never_do(ticketing):
    assert "58 mm" in ticketing.hints.for_prompt("how wide are kiosk receipts?")
    assert ticketing.hints.for_prompt("paint the giraffe mascot purple") == ""
    assert "push.py" not in ticketing.hints.for_prompt("what does commit_and_push return?")
