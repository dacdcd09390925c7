"""Two clones change one record, and real git brings their work together."""

import json
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.model.record_data import from_data
from lorebook.store.merge import merge_branches
from tests.store.helpers import named
from tests.support import commit_all, git, run, store, write

WAYS = {"merge": ["merge", "--no-edit"], "rebase": ["rebase"], "cherry-pick": ["cherry-pick"]}


class Team:
    """`ours` and `theirs` are clones that start with the memory `memo` and the task `item-001`."""

    def __init__(self, ours, *, driver):
        self.ours, self.theirs = ours, ours.with_name("their clone")
        write(ours / "cart.py", "one\ntwo\nthree\nfour\n")
        commit_all(ours)
        with Lorebook(ours) as book:
            evidence = book.memories.build("gotcha", "Cart", "x", evidence=["cart.py:2-3"]).evidence
            cited = [{"path": "cart.py", "start": 2, "end": 3, "hash": evidence[0].hash}]
            text = "Totals are cents.\n\nRound last.\n\nNever use floats."
            fields = {"id": "memo", "title": "Cart", "tags": ["a", "b"], "statement": text, "evidence": cited}
            self.file = store(book, fields)[0].path.relative_to(ours)
        run(ours, "board", "add", "Charge the card")
        commit_all(ours)
        git(ours, "clone", "-q", ".", self.theirs)
        if driver:
            run(ours, "init")

    def edit(self, clone, old, new):
        write(clone / self.file, (clone / self.file).read_bytes().decode().replace(old, new))

    def bring(self, way="merge"):
        """Whether git got through without a conflict."""
        commit_all(self.ours, "ours")
        commit_all(self.theirs, "theirs")
        git(self.ours, "fetch", "-q", self.theirs, "main")
        done = subprocess.run(["git", *WAYS[way], "FETCH_HEAD"], cwd=self.ours, capture_output=True, text=True)
        assert not done.returncode or "CONFLICT" in done.stdout, done.stderr
        return done.returncode == 0

    def merge(self, way="merge"):
        """Bring their work in with no hand work: by the driver, or else by `doctor --fix`."""
        has_driver = "lorebook" in git(self.ours, "config", "--local", "--list")
        if not self.bring(way):
            assert not has_driver
            assert doctor(self.ours, "--fix")["files"]["fixed"]
            git(self.ours, "-c", "core.editor=true", way, "--continue")
        assert git(self.ours, "status", "--porcelain") == ""

    def record(self, name="memo", clone=None):
        with Lorebook(clone or self.ours) as book:
            return named(book, name).record


def doctor(repo, *options, ok=True):
    return json.loads(run(repo, "doctor", *options, ok=ok).stdout)["checks"]


@pytest.fixture(params=["driver", "doctor"])
def team(repo, request):
    return Team(repo, driver=request.param == "driver")


@pytest.mark.parametrize("way", WAYS)
def test_changes_to_memories_and_tasks_merge(team, way):
    run(team.theirs, "board", "next", "--agent", "first")
    run(team.ours, "board", "next", "--agent", "second")
    run(team.ours, "update", "memo", "--importance", "0.9", "--tags", "a,b,c", "--confirm")
    run(team.theirs, "update", "memo", "--confidence", "0.7", "--tags", "b,d", "--confirm")
    confirmed = team.record(clone=team.theirs).verified_at
    team.merge(way)
    memory, task = team.record(), team.record("item-001")
    assert (memory.importance, memory.confidence, set(memory.tags)) == (0.9, 0.7, {"b", "c", "d"})
    assert memory.verified_at == confirmed
    assert [(cited.start, cited.end) for cited in memory.evidence] == [(2, 3)]
    assert (task.status, task.metadata["claim"]["agent"]) == ("in_progress", "first")
    with Lorebook(team.ours) as book:
        assert [event.action for event in book.memories.history("memo")] == ["create", "confirm", "confirm"]


def test_a_finished_task_beats_a_claim_and_keeps_the_other_edits(team):
    run(team.theirs, "board", "done", "item-001")
    run(team.ours, "board", "next")
    run(team.ours, "board", "edit", "item-001", "--priority", "high", "--tags", "pay")
    team.merge()
    task = team.record("item-001")
    assert (task.status, task.priority, task.tags, list(task.metadata)) == ("done", "high", ("pay",), ["outcome"])


def test_text_comments_and_line_ends_survive(team):
    for clone in (team.ours, team.theirs):
        team.edit(clone, "\n", "\r\n")
    team.edit(team.ours, "Totals", "All totals")
    team.edit(team.ours, "tags: [a, b]", "tags: [a, b, c]")
    team.edit(team.theirs, "floats", "doubles")
    team.edit(team.theirs, "tags: [a, b]", "# Ask the billing team.\r\ntags: [a, b, d]\r\nowner: billing")
    if "lorebook" not in git(team.ours, "config", "--local", "--list"):
        for clone in (team.ours, team.theirs):  # To git alone, new line ends change every line.
            team.edit(clone, "\r\n", "\n")
    before = (team.ours / team.file).read_bytes()
    team.merge()
    memory, after = team.record(), (team.ours / team.file).read_bytes()
    assert memory.statement == "All totals are cents.\n\nRound last.\n\nNever use doubles."
    assert (memory.tags, memory.extra) == (("a", "b", "c", "d"), {"owner": "billing"})
    assert b"# Ask the billing team." in after and (b"\r\n" in after) == (b"\r\n" in before)


def test_two_wordings_of_one_sentence_are_left_to_a_person(team):
    run(team.ours, "update", "memo", "--title", "Basket", "--importance", "0.9")
    run(team.theirs, "update", "memo", "--title", "Trolley", "--confidence", "0.7")
    assert not team.bring()
    text = (team.ours / team.file).read_text()
    (fault,) = doctor(team.ours, "--fix", ok=False)["files"]["faults"]
    assert fault["fix"].startswith("Both sides changed title;") and not fault["safe"]
    assert (team.ours / team.file).read_text() == text and "Basket" in text and "Trolley" in text


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_markers_that_were_committed_are_merged_with_later_edits(repo, style):
    team = Team(repo, driver=False)
    git(repo, "config", "merge.conflictStyle", style)
    run(team.ours, "update", "memo", "--importance", "0.9")
    run(team.theirs, "update", "memo", "--topics", "money")
    assert not team.bring()
    commit_all(repo)
    team.edit(repo, "Round last", "Round once")
    doctor(repo, "--fix")
    memory = team.record()
    assert (memory.importance, memory.topics, "Round once" in memory.statement) == (0.9, ("money",), True)


def test_a_driver_whose_program_is_gone_loses_nothing_and_is_mended(repo):
    team = Team(repo, driver=True)
    command = git(repo, "config", "merge.lorebook.driver")
    git(repo, "config", "merge.lorebook.driver", f"{repo.as_posix()}/gone{command[command.index(' -P') :]}")
    run(team.ours, "update", "memo", "--importance", "0.9")
    run(team.theirs, "update", "memo", "--topics", "money")
    assert not team.bring()
    assert "is not there" in doctor(repo, ok=False)["merges"]["faults"][0]["problem"]
    doctor(repo, "--fix")
    assert (team.record().importance, team.record().topics) == (0.9, ("money",))
    assert git(repo, "config", "merge.lorebook.driver") == command


def test_undoing_init_takes_the_driver_out(repo):
    files = [repo / ".git/config", write(repo / ".git/info/attributes", "*.png binary")]
    before = [path.read_bytes() for path in files]
    run(repo, "init")
    run(repo, "init")
    assert files[1].read_text().count("memories") == 1
    assert git(repo, "check-attr", "merge", "app/.lorebook/boards/x/a.md").endswith("lorebook")
    run(repo, "init", "--undo")
    assert [path.read_bytes() for path in files] == before


def test_the_later_of_two_tasks_with_one_handle_gets_a_new_one(repo):
    team = Team(repo, driver=False)
    run(team.ours, "board", "add", "Refund")
    run(team.theirs, "board", "add", "Invoice")
    write(team.theirs / ".lorebook/boards/default/mail.md", "---\nid: mail\ndepends_on: [item-002]\n---\n")
    team.merge()
    assert doctor(repo, ok=False)["handles"]["faults"][0]["safe"]
    doctor(repo, "--fix")
    assert [team.record(name).title for name in ("item-002", "item-003")] == ["Refund", "Invoice"]
    assert team.record("mail").linked("depends_on") == [team.record("item-003").id]
    run(repo, "board", "add", "Ship")
    assert team.record("item-004").title == "Ship"


def test_a_live_record_keeps_the_handle_and_other_kinds_are_renumbered_too(book, repo):
    task, learning = {"kind": "task", "handle": "item-001"}, {"type": "learning", "handle": "learning-007"}
    store(book, task | {"id": "old", "title": "Old", "status": "cancelled"}, learning | {"id": "l1", "title": "A"})
    store(book, task | {"id": "live", "title": "Live"}, learning | {"id": "l2", "title": "B"})
    store(book, task | {"id": "third", "title": "Third"}, task | {"id": "away", "title": "Away", "board": "docs"})
    doctor(repo, "--fix")
    handles = [named(book, key).record.handle for key in ("live", "third", "old", "away", "l1", "l2")]
    assert handles == ["item-001", "item-002", "item-003", "item-001", "learning-007", "learning-008"]


TIMES = st.sampled_from(["2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"])
LINES = st.builds(
    lambda path, line: {"path": path, "start": line, "end": line}, st.sampled_from("ab"), st.integers(1, 3)
)
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "title": st.sampled_from("AB"),
        "status": st.sampled_from(["pending", "in_progress", "done", "cancelled"]),
        "priority": st.sampled_from(["low", "high"]),
        "importance": st.sampled_from([0.0, 0.5, 0.9]),
        "tags": st.lists(st.sampled_from("abc")),
        "verified_at": TIMES,
        "evidence": st.lists(LINES, max_size=3, unique_by=str),
        "statement": st.sampled_from(["", "A", "A\nB", "A\nC", "D"]),
        "metadata": st.dictionaries(st.sampled_from(["claim", "plan", "x"]), st.fixed_dictionaries({"at": TIMES})),
    },
)


@given(FIELDS, FIELDS, FIELDS)
def test_a_merge_is_the_same_in_both_directions_and_keeps_each_sides_changes(start, one, other):
    base, ours, theirs = (from_data({"id": "t", "kind": "task", "title": "T"} | start | f) for f in ({}, one, other))

    def unordered(record):
        return replace(record, tags=sorted(record.tags), evidence=sorted(record.evidence, key=str))

    merged, mirrored = merge_branches(base, ours, theirs), merge_branches(base, theirs, ours)
    assert sorted(merged.clashes) == sorted(mirrored.clashes)
    assert unordered(merged.ours) == unordered(mirrored.theirs)
    assert bool(merged.clashes) == (merged.ours != merged.theirs)
    assert set(ours.tags + theirs.tags) - set(base.tags) <= set(merged.ours.tags)
    assert merge_branches(base, ours, base).theirs == merge_branches(base, base, ours).ours == ours
