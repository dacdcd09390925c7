"""What `index/interface.py` promises, through that interface alone. A new back end joins `BACK_ENDS`."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

import numpy as np
import pytest

from lorebook.embedding.embedder import Embedding
from lorebook.embedding.packing import token_signs
from lorebook.hub.repositories import Repositories
from lorebook.index.interface import Change, Edge, Known, Summary, Unit
from lorebook.index.postgres.index import PostgresIndex
from lorebook.index.sqlite.index import SqliteIndex
from lorebook.model.entry import CARD, Entry
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.model.record import RETIRED, Evidence, Link, Record, Stored
from lorebook.store.project import Folders, Project

BACK_ENDS = ("sqlite", "postgres")
ALL = Filter(statuses=EVERY_STATUS)
AXES = np.eye(64, dtype=np.float32)


@pytest.fixture
def on_sqlite(repo):
    return lambda: SqliteIndex(Project.open(repo, Folders.default()))


@pytest.fixture
def on_postgres(database, repo):
    """Another repository in the same tables has the same paths, keys, words and vectors, and must never show."""
    own, other = (Repositories(database).add(f"git@example.org:{name}").id for name in ("own", "other"))
    stranger = PostgresIndex(database.connection, {other: ""}, repo)
    words = "cache retried payment parcels pardon basket word"
    corpus(stranger, *(row(key, words, tags=("x",), links=(Link("b"),), time=day(2)) for key in "abe"))
    source_file(stranger, "b.py", words, topics=("total",))
    embed(stranger, a=[1, 2], b=[3])
    return lambda: PostgresIndex(database.connection, {own: ""}, repo)


@pytest.fixture(params=BACK_ENDS)
def connect(request):
    """Opens one project's index. Two that are opened stand for two processes."""
    open_index = request.getfixturevalue(f"on_{request.param}")
    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(open_index()))


@pytest.fixture
def index(connect):
    return connect()


@pytest.fixture
def put(index, repo):
    """Index a record, given as its fields."""

    def put(key, origin="project", updated=0, **fields):
        record = Record(**{"id": key, "type": "gotcha", "title": key, "status": "active", "created": day(0)} | fields)
        unit = Unit(f"store/{key}.md", str(repo / "store"), origin, 7, is_record=True, record=key)
        stored = Stored(record, origin, repo / "store", repo / unit.path, day(updated))
        added = [] if record.status in RETIRED else [Entry.of(record)]
        index.apply([Change(unit, added, removed=[old.number for old in index.known(unit)], stored=stored)])
        return stored

    return put


def day(number):
    return datetime(2026, 1, 1, 12, tzinfo=UTC) + timedelta(days=number)


def row(key, body="", title="", **fields):
    return Entry(key, "row", title, body, **fields)


def corpus(index, *entries, path="rows.jsonl"):
    """Index entries as one unit, and return their numbers."""
    unit = Unit(path, path, "project", 1)
    index.apply([Change(unit, list(entries))])
    numbers = {known.key: known.number for known in index.known(unit)}
    return [numbers[entry.key] for entry in entries]


def embed(index, model="m", **axes):
    """Give each entry, by its key, a passage along each of some axes."""
    vectors = index.vectors(model)
    vectors.add({axis: Embedding(AXES[axis], AXES[[axis]]) for own in axes.values() for axis in own})
    vectors.attach([(index.entries(Filter(ids=[key]))[0], own) for key, own in axes.items()])
    return vectors


def keys(entries):
    return [entry.key for entry in entries]


def ids(records):
    return [stored.record.id for stored, _ in records]


def ranked(ranking):
    assert [score for _, score in ranking] == sorted((score for _, score in ranking), reverse=True)
    return [number for number, _ in ranking]


# The index


def test_an_empty_index_answers_everything(index):
    assert (index.size(), index.pending(), index.sizes(), index.versions(records=True)) == (0, 0, {}, {})
    assert (
        index.units() == index.problems() == index.damage() == index.topics(Filter()) == index.metadata(ALL, "k") == []
    )
    assert index.records(ALL) == index.summaries(ALL) == index.entries(Filter()) == index.entries_in("a", 1) == []
    assert (index.count(ALL), index.checksum(ALL)[0], index.highest_handle("item-", "")) == ([(0,)], 0, 0)
    found = index.read(lambda r: [*r.numbers(), *r.keyword(["a"], 5), *r.nearest(AXES[0], 5), *r.tags(2, 9)], "m")
    assert found == []


def test_what_is_written_outlives_the_connection(index, connect):
    corpus(index, row("a"))
    index.set_cursor("place", "12")
    generation = index.generation()
    index.close()
    other = connect()
    assert (other.size(), other.cursor("place"), other.generation()) == (1, "12", generation)
    other.set_cursor("place", None)
    assert other.cursor("place") is other.cursor("unknown") is None


def test_the_version_changes_with_writes_of_any_process_and_not_with_reads(index, connect):
    before = index.version()
    index.read(lambda reader: reader.count())
    assert index.version() == before
    corpus(index, row("a"))
    assert (own := index.version()) != before
    corpus(connect(), row("b"), path="other")
    assert index.version() not in (before, own)


def test_discarding_forgets_all_but_the_vectors_in_every_process(index, connect):
    corpus(index, row("a"))
    embed(index, a=[1])
    index.set_cursor("place", "12")
    other = connect()
    before = other.generation()
    index.discard()
    assert before != index.generation() == other.generation()
    assert (other.size(), other.cursor("place"), other.vectors("m").known([1, 2])) == (0, None, {1})


def test_a_transaction_shows_all_or_nothing(index, connect):
    other = connect()

    def work(fail):
        with index.transaction():
            corpus(index, row("a"))
            index.set_cursor("place", "1")
            assert (index.size(), other.size()) == (1, 0)
            other.set_cursor("note", "need not wait")
            if fail:
                raise KeyboardInterrupt
        return "done"

    with pytest.raises(KeyboardInterrupt):
        index.repairing(lambda: work(fail=True))
    assert (index.size(), index.cursor("place")) == (0, None)
    assert index.repairing(lambda: work(fail=False)) == "done"
    assert (other.size(), other.cursor("place")) == (1, "1")


def test_one_process_at_a_time_has_a_job(index, connect):
    other = connect()
    with (
        index.exclusively("reading", 0) as first,
        other.exclusively("reading", 0.01) as second,
        other.exclusively("embedding", 0) as another_job,
    ):
        assert (first, second, another_job) == (True, False, True)
    with other.exclusively("reading", -1) as later:
        assert later


def test_threads_share_an_index(index):
    def work(number):
        corpus(index, row("a", "word"), row("b", "word"), path=str(number))
        return index.read(lambda reader: (reader.count(), len(reader.keyword(["word"], 100))))

    with ThreadPoolExecutor(4) as pool:
        assert all(count == found and count % 2 == 0 for count, found in pool.map(work, range(24)))
    assert index.size() == 48


def test_units_of_records_and_of_sources_are_kept_apart(index, put, repo):
    put("a")
    put("b")
    corpus(index, row("x"), row("y"), path="store/a.md")
    broken = Unit("store/c.md", "s", "user", 3, is_record=True, history=4, outline="[]", problem=":2: no header")
    index.apply([Change(broken)])
    assert index.versions(records=False) == {"store/a.md": ("store/a.md", "project", 1)}
    assert index.versions(records=True)["store/a.md"] == (str(repo / "store"), "project", 7)
    assert index.sizes() == {"store/a.md": (1, 2)}
    assert index.problems() == index.units(paths=["store/c.md", "absent"]) == [broken]
    assert [unit.path for unit in index.units(holding=["b"])] == ["store/b.md"]
    assert (len(index.units()), index.units(paths=[]), index.units(holding=[])) == (3, [], [])
    index.remove(["store/a.md", "store/c.md", "absent"], records=True)
    assert (ids(index.records(ALL)), sorted(keys(index.entries(Filter()))), index.problems()) == (
        ["b"],
        list("bxy"),
        [],
    )
    index.remove(["store/a.md"], records=False)
    assert (index.size(), index.pending(), index.sizes()) == (1, 1, {})


def test_entries_are_added_moved_and_removed_and_no_number_is_used_twice(index):
    a, b = corpus(index, row("a", "kept", digest=5, line=1), row("b", "gone", line=2))
    assert index.read(lambda reader: reader.numbers()) == [a, b]
    unit = Unit("rows.jsonl", "rows.jsonl", "project", 2)
    index.apply([Change(unit, moved=[row("a", number=a, position=3, line=8, body_line=9)], removed=[b])])
    assert index.known(unit) == [Known("a", 5, a, 3, 8, 9)]
    assert [(entry.body, entry.version) for entry in index.entries(Filter())] == [("kept", 2)]
    (c,) = corpus(index, row("c"))
    assert c not in (a, b)
    assert index.read(lambda r: (r.numbers(), r.keyword(["gone"], 5), r.fetch([b]))) == ([a, c], [], {})


def test_a_record_comes_back_whole_and_a_retired_one_has_no_entry(index, put):
    fields = {"handle": "l-001", "statement": "Größe 日本語 '\"%", "links": (Link("b"),), "metadata": {"k": [1]}}
    stored = put("a", "user", 3, evidence=(Evidence("a.py", 1, 2, "0" * 16),), **fields)
    assert index.records(ALL) == [(stored, 7)]
    (summary,), (entry,) = index.summaries(ALL), index.entries(Filter())
    assert summary._replace(links=None) == Summary("a", "l-001", "", "active", day(3).timestamp(), "user", None, None)
    assert len(json.loads(summary.links)) == 1
    assert (entry.record(), entry.files, entry.origin) == (stored.record, ("a.py",), "user") and entry.has_evidence
    retired = put("a", status="deleted")
    assert (index.records(ALL), index.records(Filter()), index.size()) == ([(retired, 7)], [], 0)
    index.apply([Change(index.units()[0])])
    assert index.records(ALL) == []


@pytest.mark.parametrize(
    ("order", "expected"),
    [("updated", "bca"), ("created", "cba"), ("oldest", "abc"), ("importance", "abc"), ("turn", "cab")],
)
def test_orders_and_pages(index, put, order, expected):
    task = {"kind": "task", "type": "dev", "status": "pending"}
    put("a", updated=4, created=day(1), importance=0.9, priority="high", **task)
    put("b", updated=6, created=day(2), priority="low", **task)
    put("c", updated=5, created=day(3), priority="critical", **task)
    assert ids(index.records(ALL, order)) == list(expected)
    assert ids(index.records(ALL, order, 2)) == list(expected[:2])
    assert [summary.id for summary in index.summaries(ALL, order, 1, 1)] == [expected[1]]


def test_counts_checksums_metadata_and_handles(index, put):
    put("a", handle="item-009", board="x", metadata={"k": {"deep": [1]}})
    put("b", handle="item-1000", board="x", status="deleted")
    put("c", "user", handle="item-2000", metadata={"k": False})
    assert sorted(index.count(ALL, ["board", "origin"])) == [("", "user", 1), ("x", "project", 2)]
    assert sorted(index.metadata(ALL, "k")) == [("a", "x", {"deep": [1]}), ("c", "", False)]
    assert [index.highest_handle(*where) for where in [("item-", "x"), ("item-", "y"), ("l-", "x")]] == [1000, 0, 0]
    before = index.checksum(ALL)
    put("c", updated=1)
    assert before != index.checksum(ALL) and before[0] == 3


def test_entries_by_time_and_by_line(index):
    corpus(index, row("b", line=10, time=day(3), tags=("t",), topics=("u",)), row("a", line=2, time=day(1)))
    corpus(index, row("undated", line=1), path="other")
    assert (keys(index.entries(Filter())), keys(index.entries(Filter(), 1))) == (["b", "a", "undated"], ["b"])
    assert keys(index.entries_in("rows.jsonl")) == ["a", "b"]
    assert keys(index.entries_in("rows.jsonl", limit=1)) == ["a"]
    assert [keys(index.entries_in("rows.jsonl", line)) for line in (2, 9, 10, 99)] == [["a"], ["a"], ["b"], ["b"]]
    assert index.topics(Filter()) == [["t", "u"]]
    assert [index.topics_starting(starts) for starts in (["u", "tu"], ["", "t"], [])] == [["u"], ["t", "u"], []]


# Filters

FILES = ["src/a.py", "src/ab.py", "src/deep/b.py", "app/[id]/page.tsx", "src2/c.py"]
PLACES = [*FILES, "src", "src/", "src/*.py", "**/b.py", "app/[id]", "src/a", "."]


def lies_in(names, places):
    globs = ["*" if p == "." else p.rstrip("/").replace("**/", "*").replace("[", "[[]") for p in places]
    return any(fnmatchcase(name, glob) or fnmatchcase(name, f"{glob}/*") for name in names for glob in globs)


def meets(stored, wanted):
    record, entry, live = stored.record, Entry.of(stored.record), stored.record.status not in RETIRED
    tests = {
        "ids": lambda v: record.id in v,
        "id_prefix": record.id.startswith,
        "kinds": lambda v: record.kind in v,
        "types": lambda v: record.type in v,
        "statuses": lambda v: record.status in v,
        "boards": lambda v: record.board in v,
        "origins": lambda v: stored.origin in v or stored.origin.partition(":")[0] in v,
        "tags": lambda v: set(v) & set(record.tags),
        "topics": lambda v: live and set(v) & set(entry.subjects()),
        "files": lambda v: live and lies_in(entry.files, v),
        "paths": lambda v: live and lies_in([*entry.files, f"store/{record.id}.md"], v),
        "linked_to": lambda v: live and any(link.to in v for link in record.links),
        "since": lambda v: live and entry.time >= v,
        "until": lambda v: live and entry.time <= v,
        "handle": lambda v: record.handle == v,
        "scopes": lambda v: record.scope in v,
        "tag_prefix": lambda v: any(tag.startswith(v) for tag in record.tags),
        "with_evidence": lambda _: record.evidence,
        "edited": lambda _: stored.updated > record.created,
        "with_markup": lambda _: "</" in record.statement,
        "ends_by": lambda v: live and record.expires and record.expires.timestamp() <= v,
        "min_importance": lambda v: record.importance >= v,
        "metadata": lambda v: all(record.metadata.get(key) in allowed for key, allowed in v),
    }
    assert tests.keys() == vars(wanted).keys()
    shown = bool(wanted.statuses) or record.status != "deleted"
    return shown and all(tests[name](value) for name, value in wanted.conditions().items())


@pytest.mark.parametrize("seed", range(3))
def test_filters_agree_with_plain_python(index, put, seed):
    chance = random.Random(seed)
    one, names = chance.choice, [f"r{number}" for number in range(40)]
    tags, origins = ["a", "a:b", "a%", "é", "it's"], ["project", "user", "worktree:x", "worktree:xy"]

    def some(values, least=0):
        return tuple(chance.sample(values, chance.randint(least, 2)))

    def made(key):
        memory = {"type": one(["gotcha", "decision"]), "status": one(["active", "active", "superseded", "deleted"])}
        task = {
            "kind": "task",
            "type": "dev",
            "status": one(["pending", "done"]),
            "priority": "low",
            "board": one("xy"),
        }
        fields = {
            **one([memory, memory, task]),
            **{"tags": some(tags), "topics": some(["a", "t"]), "files": some(FILES), "scope": one(["", "project"])},
            **{"links": tuple(map(Link, some(names[:4]))), "handle": one(["", "h-1", "h-10"])},
            **{"created": day(one([0, 2, 4])), "importance": one([0.2, 0.5, 0.9]), "statement": one(["x", "x </a>"])},
            **{"evidence": one([(), (Evidence(one(FILES), 1, 2),)]), "metadata": one([{}, {"k": "v"}, {"k": 2}])},
        }
        return put(key, one(origins), 4, **fields)

    stored = {key: made(key) for key in (*names, *names[:10])}.values()
    for _ in range(150):
        conditions = {
            **{"ids": chance.sample(names, one([0, 1, 20])), "id_prefix": one(["r1", "r", "r_"])},
            **{"kinds": some(["memory", "task"], 1), "types": some(["gotcha", "dev"], 1), "boards": some("xy", 1)},
            **{"statuses": some(["active", "done", "superseded", "deleted"], 1), "scopes": ["project"]},
            **{"origins": some([*origins, "worktree", "work"], 1), "tags": some([*tags, "t"], 1)},
            **{"topics": some([*tags, "t", "file:src/a.py"], 1), "linked_to": some(names[:4], 1)},
            **{"files": some(PLACES, 1), "paths": some([*PLACES, "store/r1*"], 1), "handle": "h-1"},
            **{"since": day(one([1, 3])), "until": day(one([1, 3])), "tag_prefix": one(["a:", "a%", "a"])},
            **{"with_evidence": True, "edited": True, "with_markup": True, "min_importance": 0.5},
            "metadata": [("k", some(["v", 2, "2"], 1))],
        }
        wanted = Filter(**dict(chance.sample(list(conditions.items()), chance.randint(1, 3))))
        records = {s.record.id: s.record for s in stored if meets(s, wanted)}
        live = sorted(key for key, record in records.items() if record.status not in RETIRED)
        assert sorted(ids(index.records(wanted))) == sorted(s.id for s in index.summaries(wanted)) == sorted(records)
        assert ids(index.records(wanted, limit=3)) == sorted(records)[:3], wanted
        assert (index.count(wanted), index.checksum(wanted)[0]) == ([(len(records),)], len(records)), wanted
        read = index.read(lambda reader, wanted=wanted: reader.fetch(reader.within(wanted).numbers()))
        assert sorted(keys(index.entries(wanted))) == sorted(keys(read.values())) == live, wanted


def test_entries_of_sources_meet_filters_on_their_origin_and_none_on_records(index, put):
    put("a", handle="h-1")
    corpus(index, row("b"))
    for origins, expected in {"source": "b", "source:rows.jsonl": "b", "source:rows": "", "project": "ab"}.items():
        assert sorted(keys(index.entries(Filter(origins=[origins])))) == list(expected)
    assert keys(index.entries(Filter(handle="h-1"))) == keys(index.entries(Filter(min_importance=0.1))) == ["a"]


# The reader


def test_a_reader_narrows_while_statistics_and_fetch_cover_everything(index):
    a, b, c = corpus(index, row("a", "cache", tags=("x",)), row("b", "cache", tags=("x",), type="t"), row("c", "cache"))

    def check(reader):
        narrow = reader.within(Filter(tags=["x"])).within(Filter(types=["t"], kinds=["row"]))
        assert (narrow.numbers(), narrow.count(), narrow.size, reader.count()) == ([b], 1, 3, 3)
        assert [narrow.holds(number) for number in (a, b, 10**6)] == [False, True, False]
        assert ranked(narrow.keyword(["cache"], 1)) == ranked(narrow.phrases([["cache"]], 1)) == [b]
        assert (narrow.frequency("cach"), narrow.frequency("absent"), narrow.fetch([c])[c].key) == (3, 0, "c")
        assert (narrow.tags(2, 2), narrow.tags(3, 9)) == (["x"], [])

    index.read(check)


def test_a_reader_sees_one_moment(index, connect):
    (a,), other = corpus(index, row("a", "cache")), connect()

    def check(reader):
        corpus(other, row("b", "cache"), path="other")
        other.remove(["rows.jsonl"], records=False)
        assert (reader.numbers(), ranked(reader.keyword(["cache"], 5)), list(reader.fetch([a]))) == ([a], [a], [a])

    index.read(check)
    assert keys(index.read(lambda reader: reader.fetch(reader.numbers())).values()) == ["b"]


def test_the_newest_share(index):
    numbers = corpus(index, *(row(str(n), time=day(n)) for n in range(10)), row("undated"))
    now = day(7.5).timestamp()
    assert index.read(lambda reader: reader.newest(0.25, 1, now).numbers()) == numbers[6:10]
    assert index.read(lambda reader: reader.newest(0.25, 5, now).numbers()) == numbers[3:10]
    assert index.read(lambda reader: reader.newest(0.25, 1, day(-5).timestamp()).numbers()) == numbers[:10]


def test_keywords_are_stemmed_and_titles_count_most_and_no_word_is_syntax(index):
    filler = [row(str(n), "other things") for n in range(5)]
    body, title, *_ = corpus(index, row("a", "retried payment", "note"), row("b", "payment note", "retries"), *filler)

    def check(reader):
        assert ranked(reader.keyword(["retry", "absent"], 5)) == [title, body]
        assert ranked(reader.keyword(["retry"], 1)) == [title]
        assert ranked(reader.phrases([["payment", "retried"], ["payment", "note"]], 5)) == [title]
        assert reader.keyword([], 5) == reader.phrases([], 5) == reader.keyword(['"', "NOT", "x:*", "("], 5) == []

    index.read(check)


def test_spellings(index):
    corpus(index, row("a", "payment payments parcel basket"))
    assert sorted(index.read(lambda reader: reader.spellings("pq", 6, 7))) == ["parcel", "payment"]
    assert index.read(lambda reader: (reader.spells("parcel"), reader.spells("parcels"))) == (True, False)
    index.remove(["rows.jsonl"], records=False)
    assert not index.read(lambda reader: reader.spells("parcel"))


def test_links_threads_and_topics_are_edges(index):
    thread = [row(key, thread="t", position=place) for place, key in enumerate("abcde", 1)]
    thread[1] = replace(thread[1], links=(Link("e", "cites"), Link("b"), Link("absent")), tags=("x",))
    a, b, c, d, e = corpus(index, *thread)
    (stranger,) = corpus(index, row("e", thread="t", position=1, tags=("x",)), path="other")

    def check(reader):
        assert sorted(reader.links([b, e])) == [Edge(b, e, "cites"), Edge(e, b, "cites (reverse)")]
        near = {Edge(b, e, "cites"), Edge(b, a, "previous"), Edge(b, c, "next"), Edge(b, d, "next but one")}
        assert set(reader.neighbours([b], 1)) == near
        assert set(reader.neighbours([b], 2)) == near | {Edge(b, stranger, "topic", "x", 2)}
        assert reader.within(Filter(ids=["c"])).neighbours([b], 2) == [Edge(b, c, "next")]

    index.read(check)


def test_the_kinds_are_those_of_the_entries_that_pass(index, put):
    assert index.read(lambda reader: reader.kinds()) == []
    put("m", tags=("x",))
    corpus(index, row("a"))
    source_file(index, "a.py", "one")
    assert sorted(index.read(lambda reader: reader.kinds())) == ["code", "memory", "row"]
    assert index.read(lambda reader: reader.within(Filter(tags=["x"])).kinds()) == ["memory"]
    index.remove(["a.py"], records=False)
    assert sorted(index.read(lambda reader: reader.kinds())) == ["memory", "row"]


def test_the_members_of_topics_include_cards(index):
    *pieces, card = source_file(index, "src/a.py", "one", "two", "three", topics=("total",))

    def check(reader):
        found = reader.members(["total", "name:a.py", "import:money", "absent"], 5)
        assert {topic: sorted(numbers) for topic, numbers in found.items()} == {
            "total": pieces,
            "name:a.py": [card],
            "import:money": [card],
        }
        assert (len(reader.members(["total"], 2)["total"]), reader.members([], 5)) == (2, {})

    index.read(check)


# Cards


def source_file(index, path, *bodies, topics=()):
    """Index a piece of code for each body, and the file's card. Returns their numbers, the card's last."""
    pieces = [
        Entry(f"{path}::f{line}", "code", f"f{line}", body, topics=topics, line=line, body_line=line)
        for line, body in enumerate(bodies, 1)
    ]
    card = Entry(f"{CARD}:{path}", CARD, "", "summary", topics=("import:money",), labels=path, whole=" ".join(bodies))
    return corpus(index, *pieces, card, path=path)


def test_a_card_is_no_entry_of_a_search_a_count_or_a_listing(index):
    a, b, card = source_file(index, "a.py", "parcel", "basket")
    assert (index.size(), index.sizes()) == (2, {"a.py": (1, 2)})
    assert sorted(keys(index.entries(Filter()))) == keys(index.entries_in("a.py")) == ["a.py::f1", "a.py::f2"]

    def check(reader):
        assert (reader.size, reader.count(), reader.numbers(), reader.holds(card)) == (2, 2, [a, b], False)
        assert (ranked(reader.keyword(["parcel", "summary"], 5)), reader.frequency("parcel")) == ([a], 1)
        assert reader.fetch([card])[card].path == "a.py"

    index.read(check)


def test_cards_are_found_from_entries_and_paths_and_lead_back_to_their_files(index):
    a1, a2, a = source_file(index, "a.py", "parcel", "basket")
    b1, b = source_file(index, "b.py", "parcel")
    (bare,) = corpus(index, row("r", "parcel"))

    def check(reader):
        assert (reader.cards_of([b1, bare, a2, a1]), reader.cards_of([])) == ([b, 0, a, a], [])
        assert (reader.cards_at(["b.py", "rows.jsonl", "absent"]), reader.cards_at([])) == ({"b.py": b}, {})
        assert (reader.cards().numbers(), reader.cards().holds(a), reader.cards().holds(a1)) == ([a, b], True, False)
        assert reader.in_file_of(a).numbers() == [a1, a2]
        narrow = reader.within(Filter(ids=["a.py::f2", "r"]))
        assert (narrow.cards().numbers(), narrow.in_file_of(a).numbers(), narrow.in_file_of(b).count()) == (
            [a],
            [a2],
            0,
        )

    index.read(check)


def test_cards_search_their_files_whole_and_go_with_them(index):
    *_, a = source_file(index, "src/postage.py", "parcels", "basket")
    *_, b = source_file(index, "b.py", "parcel", "other")
    for name in "cdef":
        source_file(index, f"{name}.py", "other", "things")

    def found(*words, **wanted):
        return ranked(index.read(lambda reader: reader.within(Filter(**wanted)).cards().keyword(words, 5)))

    assert (found("parcel", "basket"), found("postage"), found("absent")) == ([a, b], [a], [])
    assert found("parcel", "basket", paths=["b.py"]) == [b]
    index.remove(["src/postage.py"], records=False)
    assert (found("parcel", "basket"), index.read(lambda reader: reader.cards_at(["src/postage.py"]))) == ([b], {})


def test_a_card_has_vectors_that_only_the_cards_are_searched_by(index):
    piece, card = source_file(index, "a.py", "parcel")
    vectors = index.vectors("m")
    waiting = vectors.pending(5)
    assert [entry.number for entry in waiting] == [card, piece]
    vectors.add({axis: Embedding(AXES[axis], AXES[[axis]]) for axis in (1, 2)})
    vectors.attach([(waiting[0], [1]), (waiting[1], [2])])
    query = 0.8 * AXES[1] + 0.6 * AXES[2]

    def check(reader):
        assert (ranked(reader.nearest(query, 5)), ranked(reader.cards().nearest(query, 5))) == ([piece], [card])
        assert reader.cards().passages([card], query)[card][0].cosine == pytest.approx(0.8, abs=0.01)

    index.read(check, "m")


# Vectors


def test_entries_are_pending_until_all_their_vectors_are_attached(index, put):
    a, _ = corpus(index, row("a"), row("b"))
    put("r")
    vectors = index.vectors("m")
    assert (keys(vectors.pending(1)), keys(vectors.pending(5, [a])), vectors.pending(5, [])) == (["r"], ["a"], [])
    embed(index, r=[1, 2])
    embed(index, r=[1, 2])
    vectors.attach([(vectors.pending(1, [a])[0], [1, 3])])
    assert (index.pending(), sorted(keys(vectors.pending(5))), vectors.known([1, 3])) == (2, ["a", "b"], {1})
    assert {key: list(vector) for key, vector in vectors.of(["r", "a", "absent"]).items()} == {"r": list(AXES[1])}


def test_vectors_are_not_attached_to_an_entry_that_replaced_theirs(index):
    corpus(index, row("a", digest=1))
    (old,) = index.vectors("m").pending(1)
    index.discard()
    corpus(index, row("a", digest=2))
    index.vectors("m").add({1: Embedding(AXES[1])})
    index.vectors("m").attach([(old, [1])])
    assert index.pending() == 1


def test_the_nearest_entries_and_their_passages(index):
    a, b, c, bare = corpus(index, *map(row, "abcd"))
    embed(index, a=[1, 2], b=[3], c=[4])
    query = 0.8 * AXES[2] + 0.6 * AXES[3]

    def check(reader):
        with ThreadPoolExecutor(1) as pool:
            nearest = pool.submit(reader.nearest, query, 2).result(60)
        assert ranked(nearest) == [a, b] and dict(nearest) == pytest.approx({a: 0.8, b: 0.6}, abs=0.01)
        assert ranked(reader.within(Filter(ids=["c", "d"])).nearest(query, 1)) == [c]
        passages = reader.passages([a, bare], query)
        assert {entry: [passage.number for passage in own] for entry, own in passages.items()} == {a: [1, 0]}
        best = passages[a][0].vector
        assert reader.tokens([best]) == {best: token_signs(AXES[[2]])}

    index.read(check, "m")


def test_another_model_makes_every_entry_pending_and_keeps_the_first_ones_vectors(index):
    corpus(index, row("a"))
    embed(index, a=[1])
    assert (index.vectors("other").known([1]), index.pending()) == (set(), 1)
    assert index.read(lambda reader: reader.nearest(AXES[1], 5), "other") == []
    assert index.vectors("m").known([1]) == {1}


def test_collecting_drops_only_unused_vectors(index):
    corpus(index, row("a"))
    vectors = embed(index, a=[1])
    vectors.add(dict.fromkeys(range(100, 600), Embedding(AXES[0])))
    vectors.collect()
    assert vectors.known([1]) == {1} and len(vectors.known(range(100, 600))) < 100


def test_each_file_has_its_closest_entry(index):
    (_, a2, a), (b1, _, b), (_, c) = (source_file(index, f"{n}.py", *"xy"[: 2 - (n == "c")]) for n in "abc")
    embed(index, **{"a.py::f1": [1], "a.py::f2": [2], "b.py::f1": [2], "b.py::f2": [3]})
    assert index.read(lambda reader: reader.nearest_in_files([a, b, c], AXES[2]), "m") == {a: a2, b: b1}
    assert index.read(lambda r: r.within(Filter(paths=["b.py"])).nearest_in_files([a, b], AXES[2]), "m") == {b: b1}
