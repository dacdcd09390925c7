import json

import pytest

from lorebook.evals import Setup, evaluate
from lorebook.evals.training import train
from lorebook.retrieval.ranker import shipped_weights
from tests.support import commit_all, git, new_repository, run, run_json, write

CART = '''def add_item(cart, item):
    """Put an item in the shopping cart."""
    cart.append(item)
    return cart


def apply_discount(total, percent):
    """Take a percentage off the price."""
    return total * (100 - percent) / 100
'''
MAIL = 'def send_receipt(address):\n    """Email the receipt to the customer."""\n    return smtp.send(address)\n'


def shop(folder):
    """A repository whose mail module is gone in its second commit. Returns the first."""
    write(folder / "src/cart.py", CART)
    write(folder / "src/mail.py", MAIL)
    write(folder / "README.md", "# Shop\n\nReleases are tagged every Tuesday by whoever is on call.\n")
    commit_all(folder, "Open the shop")
    first = git(folder, "rev-parse", "HEAD")
    (folder / "src/mail.py").unlink()
    commit_all(folder, "Stop emailing receipts, because the provider closed")
    return first


def write_rows(path, *rows):
    return write(path, "\n".join(map(json.dumps, rows)))


def test_a_question_is_answered_by_lines_a_file_or_a_commit(repo, tmp_path):
    shop(repo)
    last = git(repo, "rev-parse", "--short", "HEAD")
    questions = write_rows(
        tmp_path / "questions.jsonl",
        {"text": "where is a percentage taken off?", "relevant": ["src/cart.py:8-9"], "category": "Where"},
        {"text": "when are releases tagged?", "relevant": "README.md"},
        {"text": "why did we stop emailing receipts?", "relevant": [f"commit:{last}"]},
        {"text": "where is a percentage taken off?", "relevant": ["src/cart.py:90-99"], "obsolete": ["src/cart.py"]},
    )
    assert [outcome.right for outcome in evaluate([questions], Setup(repo)).run.outcomes] == [True, True, True, False]
    report = run_json(repo, "eval", questions)
    assert report["pooled"]["answers"] == {"questions": 4, "right": 3, "with_obsolete": 1, "obsolete_first": 1}
    assert list(report["categories"]) == ["where"]


def test_another_commit_is_checked_out_in_the_cache_and_the_users_files_stay(repo, tmp_path):
    first = shop(repo)
    write(repo / "src/cart.py", "unsaved work")
    row = {"repo": "acme/repo", "commit": first, "root": "src", "text": "email receipt", "relevant": ["src/mail.py"]}
    files = write_rows(tmp_path / "files.jsonl", row)
    for setup in (Setup(repo), Setup(new_repository(tmp_path / "other"), repositories=tmp_path)):
        [outcome] = evaluate([files], setup).run.outcomes
        assert outcome.query.asks_for == "files" and outcome.right and outcome.scores.ndcg == 1
        assert {hit.id for hit in outcome.hits} <= {"mail.py", "cart.py"}
    assert git(repo, "status", "--short") == "M src/cart.py"


def test_questions_whose_commit_no_clone_has_are_named(repo, tmp_path):
    shop(repo)
    absent = {"repo": "acme/absent", "commit": "abc1234", "text": "cart", "relevant": ["src/cart.py"]}
    assert "acme/absent" in run(repo, "eval", write_rows(tmp_path / "a.jsonl", absent), ok=False).stderr
    some = run(repo, "eval", write_rows(tmp_path / "b.jsonl", absent, {"text": "cart", "relevant": ["src/cart.py"]}))
    assert "1 question (acme/absent)" in some.stderr and json.loads(some.stdout)["pooled"]["queries"] == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"relevant": []}, '"relevant" is missing'),
        ({"text": " "}, '"text" is missing'),
        ({"commit": "--help"}, "should be a hash"),
        ({"repo": "../secret"}, "should be a name"),
        ({"root": "../.."}, "inside the repository"),
    ],
)
def test_a_bad_row_is_named(repo, tmp_path, fields, cause):
    good = {"text": "cart", "relevant": ["src/cart.py"]}
    error = run(repo, "eval", write_rows(tmp_path / "q.jsonl", good, good | fields), ok=False).stderr
    assert "q.jsonl:2" in error and cause in error


def test_fitting_learns_a_preference_and_shows_it_on_a_repository_that_was_held_out(repo, tmp_path):
    rows = []
    for name in ("north", "south", "west"):
        clone = new_repository(tmp_path / "clones" / name)
        for topic in ("discount", "receipt", "refund", "shipping"):
            code = f'def {topic}_rule(order):\n    """The {topic} rule of the {name} shop."""\n    return order\n'
            write(clone / f"src/{topic}.py", code)
            write(clone / f"examples/{topic}.py", code)
            rows.append({"repo": name, "text": f"{topic} rule", "relevant": [f"examples/{topic}.py"]})
        commit_all(clone)
    labels, setup = write_rows(tmp_path / "examples.jsonl", *rows), Setup(repo, repositories=tmp_path / "clones")
    assert evaluate([labels], setup).run.summary().scores.mrr < 0.6
    assert train([labels], setup).held_out.run.summary().scores.mrr == 1
    output = tmp_path / "weights.json"
    report = run_json(repo, "fit", labels, "--repositories", tmp_path / "clones", "--output", output, "--ablate")
    weights = json.loads(output.read_text())
    assert weights["code"]["kind.side"] > 0 and weights["all"] == shipped_weights()["all"]
    assert "no-tests" in report["ablations"]


def test_fitting_needs_something_to_hold_out(repo, tmp_path):
    shop(repo)
    labels = write_rows(tmp_path / "q.jsonl", {"text": "cart", "relevant": ["src/cart.py"]})
    assert "two or more" in run(repo, "fit", labels, ok=False).stderr


def test_a_label_that_names_nothing_in_the_project_is_reported(repo, tmp_path):
    write(repo / "cart.py", "def total():\n    return 1\n")
    write(tmp_path / "own.jsonl", '{"text": "total", "relevant": ["cart.py:1-2", "kart.py"]}\n')
    assert "nothing indexed is named kart.py" in run(repo, "eval", tmp_path / "own.jsonl", "--text").stderr
