"""Creating, changing, retiring and listing memories."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.errors import InvalidInput, NotFound
from lorebook.memory import writing
from lorebook.memory.types import TYPES
from tests.support import commit_all, git, store, write


def valid_metadata(name):
    return {field.key: field.example for field in TYPES[name].required}


def titles(memories):
    return [memory.record.title for memory in memories]


@pytest.mark.parametrize("name", [name for name, kind in TYPES.items() if kind.required])
def test_a_missing_field_is_named_and_the_call_shown_is_valid(book, name):
    for key in valid_metadata(name):
        rest = {other: value for other, value in valid_metadata(name).items() if other != key}
        with pytest.raises(InvalidInput, match=f"needs `{key}`") as error:
            book.memories.create(name, "Title", "Statement", metadata=rest)
    assert not book.project.store.exists()
    assert book.memories.build(name, "Title", "Statement", metadata=str(error.value).partition("metadata=")[2])


def test_the_docs_show_the_table_of_types():
    def cell(fields):
        return ", ".join(f"`{f.key}`" + f" ({', '.join(f.choices)})" * bool(f.choices) for f in fields)

    page = (Path(__file__).parents[2] / "docs/memories.md").read_text("utf-8")
    rows = [
        f"| `{t.name}` | {t.purpose} | {cell(t.required)} | {cell(f for f in t.fields if f not in t.required)} |"
        for t in TYPES.values()
    ]
    assert "\n".join(rows) in page


def test_metadata_takes_either_spelling_and_keeps_unknown_keys(book):
    metadata = {
        "Question": "When?",
        "impact": "HIGH",
        "blocking": "no",
        "possible_answers": "Now, or later",
        "my_key": 1,
    }
    assert book.memories.create("Open Question", "When", "When?", metadata=metadata).record.metadata == {
        "question": "When?",
        "impact": "high",
        "blocking": False,
        "possibleAnswers": ["Now, or later"],
        "my_key": 1,
    }


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"type": "idea"}, "type: 'idea' is not one of decision"),
        ({"statement": " "}, "statement: must not be empty"),
        ({"title": ""}, "title: must not be empty"),
        ({"importance": 3}, "importance: '3' is not a number from 0 to 1"),
        ({"metadata": "{rationale}"}, "metadata is not JSON"),
        ({"metadata": "[1]"}, "metadata: expected"),
        ({"rationale": "why"}, "no field `rationale`"),
        ({"type": "constraint", "metadata": {"constraint": "x", "severity": "high"}}, "severity: 'high' is not one of"),
        ({"evidence": {"path": "a.py", "start": 1, "hash": "0" * 64}, "user": True}, "cannot cite a project's code"),
        ({"statement": "x" * 1_100_000}, "limited to"),
    ],
)
def test_bad_input_is_refused_with_its_cause(book, fields, said):
    with pytest.raises(InvalidInput, match=re.escape(said)):
        book.memories.create(**{"type": "note", "title": "Title", "statement": "Statement"} | fields)
    assert not book.memories.list()


@pytest.mark.parametrize("title", ["no", "1.10", "2024-01-01", "fix #12", "null", "naïve → 日本: [x]"])
def test_yaml_changes_no_value(book, title):
    body = "Use Postgres, not MySQL, for billing\n---\n## History\n- one"
    fields = {"details": body, "tags": [title], "metadata": {"rationale": title}}
    made = book.memories.create("decision", title, body, **fields).record
    book.views.index.discard()
    record = book.memories.get(made.id).record
    assert (record.title, record.statement, record.details) == (title, body, body)
    assert (record.metadata, record.tags) == ({"rationale": title}, made.tags)


@given(st.lists(st.text("aB -:é", min_size=1, max_size=8), max_size=4))
def test_tags_are_normalised_once_and_for_all(book, tags):
    once = book.memories.build("note", "Title", "Statement", tags=tags).tags
    assert all(tag and tag == tag.lower() and " " not in tag for tag in once)
    assert book.memories.build("note", "Title", "Statement", tags=json.dumps(once)).tags == once


def test_a_bug_moves_one_state_at_a_time(book):
    bug = book.memories.create("bug", "Negative total", "Totals go below zero.", metadata={"symptom": "-50"})
    assert bug.record.metadata["state"] == "open"
    with pytest.raises(InvalidInput, match="the next state is confirmed"):
        book.memories.update(bug.id, metadata={"state": "fixed"})
    for state in ("confirmed", "fixed", "verified"):
        assert book.memories.update(bug.id, metadata={"state": state}).record.metadata == {
            "symptom": "-50",
            "state": state,
        }
    with pytest.raises(InvalidInput, match="create a new bug"):
        book.memories.update(bug.id, metadata={"state": "open"})
    assert book.memories.update(bug.id, whole_metadata={"symptom": "-5"}).record.metadata["state"] == "verified"
    idea = book.memories.create("rejected_idea", "Floats", "Use floats.", metadata={"reasonRejected": "They drift"})
    with pytest.raises(InvalidInput, match="needs `reasonRejected`"):
        book.memories.update(idea.id, metadata={"reasonRejected": None})


def test_a_hand_written_memory_without_its_metadata_can_still_be_edited(book):
    (stored,) = store(book, {"type": "invariant", "title": "Totals are positive"})
    assert book.memories.update(stored.record.id, metadata={"condition": "t >= 0"}).record.metadata


def test_the_same_memory_twice_gives_the_first(book):
    first = book.memories.create("gotcha", "Clocks drift", "The CI clock drifts.")
    again = book.memories.create("gotcha", "clocks  drift", "The CI clock drifts", tags="ci")
    assert (again.id, again.duplicate) == (first.id, True)
    assert "gained: tags" in again.warnings[1]
    assert not book.memories.create("gotcha", "Clocks drift", "The CI clock drifts.", user=True).duplicate
    book.memories.delete(first.id, "wrong")
    assert not book.memories.create("gotcha", "Clocks drift", "The CI clock drifts.").duplicate


def test_one_changeset_holds_one_copy(book):
    drafts = [book.memories.build("note", "Same", "The same.") for _ in range(2)]
    with book.views.open() as view, view.change() as change:
        assert [writing.store(view, change, draft).duplicate for draft in drafts] == [False, True]


def test_a_learning_is_the_same_however_it_is_stored(book):
    first = book.memories.create("learning", None, "Vacuum after bulk loads", topics="postgres, loads")
    second = book.learnings.add("Drop the indexes first", topics="postgres, loads")
    assert (first.record.handle, second.record.handle) == ("learning-001", "learning-002")
    assert second.record.linked("related") == [first.id]
    assert book.learnings.add("Vacuum after bulk loads").id == first.id
    assert book.memories.create("learning", None, "Drop the indexes first").id == second.id


def test_free_text_and_a_lasting_memory_do_not_turn_into_each_other(book):
    free = book.learnings.append("project", "Deploy on Mondays")
    lasting = book.memories.create("note", None, "Deploy on Mondays")
    other = book.memories.create("note", None, "The office plants need water")
    assert lasting.id != free.id
    assert book.learnings.append("project", "The office plants need water").id == other.id
    book.learnings.write("project", "Something else")
    assert [book.memories.get(each.id).status for each in (free, lasting, other)] == ["superseded", "active", "active"]


def test_a_learning_is_answered_with_its_conflicts(book):
    old = book.learnings.add("The upload worker times out after 30 s")
    (conflict,) = book.learnings.add("The upload worker times out after 300 s").conflicts
    assert old.id in (conflict.older.record.id, conflict.newer.record.id)


@pytest.mark.parametrize("form", ["{id}", "[{id}]", "media/learning-001", "{path}", "{path}:1-4"])
def test_any_printed_name_works_in_links_and_resolutions(book, form):
    old = book.learnings.add("The upload worker times out after 30 s", board="media")
    (conflict,) = book.learnings.add("The upload worker times out after 300 s").conflicts
    name = form.format(id=old.record.short_id, path=old.stored.path.relative_to(book.project.root).as_posix())
    assert book.learnings.get(name).record.id == old.id
    assert book.memories.create("note", "N", "Linked", links=f"explains:{name}").record.linked("explains") == [old.id]
    assert book.conflicts.resolve(conflict.id, keep=name).resolution.winner == old.id


def test_a_like_title_or_meaning_gives_a_warning_with_the_id(book):
    first = book.memories.create("gotcha", "The sandbox closes at night", "The payment sandbox is down after midnight.")
    for title, statement in (
        ("Teh sandbox closes at night", "Schedule end-to-end runs in the morning."),
        ("Payment sandbox is offline overnight", "After midnight the payment sandbox is unavailable."),
    ):
        assert any(first.id in warning for warning in book.memories.create("gotcha", title, statement).warnings)
    assert not book.memories.create("gotcha", "Fonts load late", "The first PDF lacks its fonts.").warnings


def test_creating_works_without_the_model(repo, monkeypatch, tmp_path):
    monkeypatch.setenv("LOREBOOK_MODEL_PATH", str(tmp_path / "no-model"))
    with Lorebook(repo) as book:
        with book.views.open() as view:
            assert view.model_if_available() is None
        first = book.memories.create("note", "Upload timeout", "Uploads time out after 30 s.")
        assert book.memories.create("note", "Upload timeouts", "See the proxy.").similar[0].record.id == first.id
        assert book.memories.create("note", "Slow", "Uploads time out after 300 s.").conflicts[0].rule == "number"


def test_secrets_and_leaked_markup_are_not_stored(book):
    key = "ghp_" + "a1B2" * 9
    text = f'Push with {key}</statement>\n<parameter name="tags">ci</parameter>'
    made = book.memories.create("note", "Token", text)
    assert not re.search(f"{key}|parameter", made.stored.path.read_text("utf-8"))
    assert "Masked" in made.warnings[0]
    assert book.memories.create("note", "Token", text).duplicate


def test_delete_needs_a_reason_and_can_be_undone(book):
    made = book.memories.create("note", "Redis", "We cache in Redis.")
    book.memories.update(made.id, status="resolved")
    with pytest.raises(InvalidInput, match="reason"):
        book.memories.delete(made.id, " ")
    book.memories.delete(made.id, "obsolete")
    assert not book.memories.list()
    assert not book.search("redis")
    assert titles(book.memories.list(statuses="deleted")) == ["Redis"]
    assert book.memories.restore(made.id).record.status == "resolved"
    events = [(event.action, event.reason) for event in book.memories.history(made.id)]
    assert events == [("create", ""), ("update", ""), ("delete", "obsolete"), ("restore", "")]
    with pytest.raises(InvalidInput, match="nothing to restore"):
        book.memories.restore(made.id)


def test_superseding_links_both_and_restoring_unlinks(book):
    old = book.memories.create("decision", "Receipts", "Receipts are plain text.")
    new = book.memories.create("decision", "Receipts", "Receipts are HTML.", supersedes=old.id[:8])
    assert (new.record.linked("supersedes"), new.conflicts) == ([old.id], ())
    assert book.memories.get(old.id).record.linked("superseded_by") == [new.id]
    assert [hit.id for hit in book.search("receipts")] == [new.id]
    for replacement, said in ((old.id, "can replace nothing"), (new.id, "itself"), (None, "give a reason")):
        with pytest.raises(InvalidInput, match=said):
            book.memories.supersede(new.id, replacement)
    assert book.memories.restore(old.id).record.links == book.memories.get(new.id).record.links == ()


def test_an_update_happens_whole_or_not_at_all(book):
    made = book.memories.create("note", "Before", "Text.")
    with pytest.raises(NotFound, match="nope"):
        book.memories.update(made.id, title="After", by="nope")
    assert book.memories.get(made.id).record.title == "Before"
    assert "Nothing changed" in book.memories.update(made.id, title="Before").warnings[0]


def test_links_are_typed_and_must_name_a_record(book):
    a, b = (book.memories.create("note", name, f"About {name}.").id for name in ("Apples", "Boats"))
    made = book.memories.create("note", "Cars", "About cars.", links=f"{a[:8]}, depends on:{b}")
    assert (made.record.linked("related"), made.record.linked("depends_on")) == ([a], [b])
    assert [link.to for link in book.memories.update(made.id, unlink=a).record.links] == [b]
    with pytest.raises(NotFound):
        book.memories.update(made.id, links="missing")


def test_listings_filter_before_they_limit(book):
    store(
        book,
        {"title": "work", "tags": "task:login", "importance": 0.9, "created": "2026-01-01"},
        {"title": "finished", "tags": "task:signup", "status": "resolved", "created": "2026-01-02"},
        {"title": "install", "type": "gotcha", "tags": "cmd:uv-sync", "created": "2026-01-03"},
        {"title": "a task", "kind": "task", "tags": "task:other"},
    )
    memories = book.memories
    assert titles(memories.in_progress(1)) == titles(memories.list(sort="importance", limit=1)) == ["work"]
    assert titles(memories.commands()) == titles(memories.list(tags="CMD:uv sync")) == ["install"]
    assert titles(memories.recent(2)) == ["install", "finished"]


def test_a_worktrees_memory_is_found_throughout_and_once(book, repo, tmp_path):
    commit_all(repo)
    git(repo, "worktree", "add", "-q", "-b", "side", tmp_path / "side")
    with Lorebook(tmp_path / "side") as side:
        made = side.memories.create("note", "From the side", "Written on a branch.")
    with book.views.open() as view:
        view.look_again()
    assert [memory.stored.origin for memory in book.memories.list()] == ["worktree:side"]
    assert book.memories.create("note", "From the side", "Written on a branch.").id == made.id
    assert book.memories.update(made.id, tags="x").stored.path == made.stored.path
    commit_all(tmp_path / "side")
    git(repo, "merge", "-q", "side")
    with book.views.open() as view:
        view.look_again()
    assert [memory.stored.origin for memory in book.memories.list()] == ["project"]


def test_a_broken_file_stops_nothing_and_stays(book):
    broken = write(book.project.store / "memories/broken.md", "<<<<<<< HEAD\n")
    book.memories.create("note", "Broken", "Still works.")
    assert (titles(book.memories.list()), broken.read_text()) == (["Broken"], "<<<<<<< HEAD\n")


def test_processes_that_create_at_once_lose_nothing_and_double_nothing(book, repo):
    script = """import sys
from lorebook import Lorebook
with Lorebook(off="vector") as book:
    for number in range(5):
        book.memories.create("note", f"Shared {number}", "Everyone says so.")
        book.memories.create("note", f"Own {sys.argv[1]} {number}", "One says so.")"""
    writers = [subprocess.Popen([sys.executable, "-c", script, name], cwd=repo) for name in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(book.memories.list()) == 5 + 4 * 5
