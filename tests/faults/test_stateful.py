"""Random work on a store, checked against a plain model: a dict of records for each branch."""

import copy
import shutil
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from lorebook import Lorebook
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.store.history import Event
from lorebook.store.project import Folders
from tests.support import commit_all, git, new_repository, store, write

WORDS = ["cache", "queue", "invoice", "token", "getUserById", "数据库", "retry"]
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map(" ".join)
picks = st.integers(0, 100)
operations = Counter()


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.repo = new_repository(self.folder / "repo")
        self.book = Lorebook(self.repo)
        store(self.book, {"id": "first", "title": "first", "statement": "cache"})
        commit_all(self.repo)
        git(self.repo, "branch", "other")
        self.base = {"first": {"title": "first", "statement": "cache", "status": "active"}}
        self.here, self.there, self.branches = copy.deepcopy(self.base), copy.deepcopy(self.base), ["main", "other"]
        self.made = 0

    def teardown(self):
        self.book.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def editable(self):
        """Records that the other branch has left alone, so that git can always merge."""
        return sorted(key for key in self.here if self.there.get(key) == self.base.get(key))

    def pick(self, number):
        with self.book.views.open(force=True) as view:
            return view.record(self.editable()[number % len(self.editable())])

    @rule(title=sentences, statement=sentences, by_hand=st.booleans(), tag=st.sampled_from("ab"))
    def create(self, title, statement, by_hand, tag):
        self.made += 1
        key = f"r{self.made}x"
        if by_hand:
            header = f"id: {key}\ntitle: {title}\ntags: {tag}\ncreated: 2026-01-01\nlinks: [first]"
            write(self.repo / f".lorebook/memories/{key}.md", f"---\n{header}\n---\n\n{statement}\n")
        else:
            store(self.book, {"id": key, "title": title, "statement": statement, "tags": tag})
        self.here[key] = {"title": title, "statement": statement, "status": "active"}

    @precondition(editable)
    @rule(number=picks, change=st.dictionaries(st.sampled_from(["title", "statement"]), sentences, min_size=1))
    def update(self, number, change):
        stored = self.pick(number)
        change = {name: f"{text} v{self.made}" for name, text in change.items()}
        self.made += 1
        with self.book.views.open() as view, view.change() as changeset:
            changeset.update(stored, replace(stored.record, **change), Event("update"))
        self.here[stored.record.id] |= change

    @precondition(editable)
    @rule(number=picks)
    def delete_or_restore(self, number):
        stored = self.pick(number)
        self.made += 1
        change = {"status": "deleted" if stored.record.status == "active" else "active", "title": f"v{self.made}"}
        with self.book.views.open() as view, view.change() as changeset:
            changeset.update(stored, replace(stored.record, **change), Event("update"))
        self.here[stored.record.id] |= change

    @precondition(editable)
    @rule(number=picks, word=st.sampled_from(WORDS))
    def edit_by_hand(self, number, word):
        stored = self.pick(number)
        write(stored.path, f"{stored.path.read_text('utf-8').rstrip()} {word}\n")
        self.here[stored.record.id]["statement"] += f" {word}"

    @precondition(editable)
    @rule(number=picks)
    def remove_by_hand(self, number):
        stored = self.pick(number)
        stored.path.unlink()
        del self.here[stored.record.id]

    @rule()
    def switch_branch(self):
        commit_all(self.repo)
        self.branches.reverse()
        git(self.repo, "checkout", "-q", self.branches[0])
        self.here, self.there = self.there, self.here

    @rule()
    def merge(self):
        commit_all(self.repo)
        git(self.repo, "merge", "-q", "--no-edit", "-X", "no-renames", self.branches[1])
        git(self.repo, "branch", "-f", self.branches[1])
        theirs = {
            key: self.there.get(key) for key in {*self.there, *self.base} if self.there.get(key) != self.base.get(key)
        }
        self.here = {key: fields for key, fields in (self.here | theirs).items() if fields}
        self.base, self.there = copy.deepcopy(self.here), copy.deepcopy(self.here)

    @invariant()
    def the_store_matches_the_model(self):
        operations["steps"] += 1
        with self.book.views.open(force=True) as view:
            records = [stored.record for stored in view.select(Filter(statuses=EVERY_STATUS))]
        assert {r.id: {"title": r.title, "statement": r.statement, "status": r.status} for r in records} == self.here
        holding = {
            k for k, r in self.here.items() if r["status"] == "active" and "queue" in r["title"] + r["statement"]
        }
        assert {hit.id for hit in self.book.search("queue", 100) if "keyword" in hit.signals} == holding

    @rule(query=sentences)
    def a_rebuilt_index_gives_the_same(self, query):
        operations["comparisons"] += 1

        def answers(book):
            hits = [(hit.id, round(hit.score, 4)) for hit in book.search(query, 100, "2030-01-01")]
            with book.views.open() as view:
                return hits, view.select(Filter(statuses=EVERY_STATUS))

        fresh = Folders(self.book.project.folders.home, Path(tempfile.mkdtemp(dir=self.folder)))
        with Lorebook(self.repo, folders=fresh) as rebuilt:
            assert answers(self.book) == answers(rebuilt)


def test_the_live_index_a_rebuilt_one_and_the_model_agree(long):
    run_state_machine_as_test(Store, settings=settings(max_examples=150 if long else 5, stateful_step_count=30))
    print(dict(operations))
    assert operations["steps"] > 30
