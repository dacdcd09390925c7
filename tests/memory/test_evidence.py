"""Evidence follows code that moves, and goes stale with code that changes."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook import Lorebook
from lorebook.errors import InvalidInput
from lorebook.model.record import Evidence
from lorebook.store.evidence import FileLines
from tests.support import agent_in_process, commit_all, git, run, run_json, store, write

TOTAL = "def total(lines):\n    return sum(price * count for price, count in lines)\n"
CART = f"import math\n\nLIMIT = 20\n\n{TOTAL}\ndef tax(amount):\n    return math.ceil(amount / 5)\n"


@pytest.fixture
def cart(repo):
    write(repo / "src/cart.py", CART)
    commit_all(repo)
    return repo / "src/cart.py"


@pytest.fixture
def cited(book, cart):
    return book.memories.create("note", "Sums", "Totals are plain sums.", evidence="src/cart.py:5-6").id


def seen(book, key):
    """The state and place of a memory's evidence, on which every way of asking must agree."""
    memory = book.memories.get(key)
    (sighting,) = memory.sightings
    listed = [found.record.id for found in book.memories.list(statuses="potentially_stale")]
    active = [found.record.id for found in book.memories.list(statuses="active")]
    assert sighting.stale == (memory.status == "potentially_stale") == (key in book.memories.stale_ids())
    assert sighting.stale == (key in listed) == (key not in active)
    return sighting.state, sighting.location


def test_capture_notes_totems_hash_and_the_commit(book, repo, cited):
    (evidence,) = book.memories.get(cited).record.evidence
    assert (evidence.hash, evidence.commit) == (hashlib.sha256(TOTAL.encode()).hexdigest(), git(repo, "rev-parse", "@"))
    assert seen(book, cited) == ("fresh", "src/cart.py:5-6")


@pytest.mark.parametrize(
    ("saved", "lines", "hashed"),
    [
        ("a\r\nb\r\nc\r\n", "1-2", "a\nb\n"),
        ("a\rb\r", "2", "b\n"),
        ("a\nb", "2", "b"),
        ("\ufeffa\nb\n", "1", "\ufeffa\n"),
        ("a\fb\u2028c\n", "2", "b\u2028"),
    ],
)
def test_lines_are_hashed_as_totem_does(book, repo, saved, lines, hashed):
    write(repo / "f.txt", saved)
    (evidence,) = book.memories.build("note", "T", "S", evidence=f"f.txt:{lines}").evidence
    assert evidence.hash == hashlib.sha256(hashed.encode()).hexdigest()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# new\n" + CART, ("moved", "src/cart.py:6-7")),
        ("\ufeff" + CART.replace("\n", "\r\n"), ("fresh", "src/cart.py:5-6")),
        ("\ufeff" + TOTAL.rstrip(), ("moved", "src/cart.py:1-2")),
        (CART.replace("LIMIT = 20", "LIMIT = 50"), ("fresh", "src/cart.py:5-6")),
        (CART.replace("sum(", "max("), ("changed", "src/cart.py:5-6")),
        ("", ("changed", "src/cart.py:5-6")),
        (b"\xff\xfe" + CART.encode(), ("changed", "src/cart.py:5-6")),
    ],
)
def test_edits_within_the_file(book, cart, cited, text, expected):
    write(cart, text)
    assert seen(book, cited) == expected


@pytest.mark.parametrize("how", ["plain", "staged", "committed", "twice"])
def test_a_renamed_file_is_followed(book, repo, cart, cited, how):
    cart.unlink()
    write(repo / "shop/basket.py", "# moved\n" + CART)
    if how != "plain":
        git(repo, "add", "-A")
    if how in ("committed", "twice"):
        commit_all(repo)
    name = "shop/basket.py"
    if how == "twice":
        assert seen(book, cited) == ("moved", f"{name}:6-7")
        (repo / name).rename(repo / (name := "shop/bag.py"))
    assert seen(book, cited) == ("moved", f"{name}:6-7")
    assert [hit.id for hit in book.search("", files=name, kinds="memory")] == [cited]
    assert f"{name}:6-7" in book.context("Rework it", files=[name]).text


def test_code_that_was_renamed_and_changed_is_stale_at_its_new_place(book, repo, cart, cited):
    cart.unlink()
    write(repo / "src/basket.py", CART.replace("sum(", "max("))
    commit_all(repo)
    assert seen(book, cited) == ("changed", "src/basket.py:5-6")


@pytest.mark.parametrize("added", [True, False])
def test_code_that_turns_up_later_is_found(book, repo, cart, cited, added):
    cart.unlink()
    assert seen(book, cited) == ("missing", "src/cart.py:5-6")
    write(repo / "src/sums.py", TOTAL)
    if added:
        git(repo, "add", "src/sums.py")
    assert book.memories.stale_ids() == []
    assert seen(book, cited) == ("moved", "src/sums.py:1-2")


@pytest.mark.parametrize("has_git", [True, False])
def test_renames_are_followed_before_the_first_commit_and_without_git(repo, tmp_path, has_git):
    root = repo if has_git else tmp_path / "plain"
    write(root / "cart.py", CART)
    with Lorebook(root) as book:
        key = book.memories.create("note", "Sums", "Totals are sums.", evidence="cart.py:5-6").id
        (root / "cart.py").rename(root / "bag.py")
        assert seen(book, key) == ("moved", "bag.py:5-6")


def test_a_twin_elsewhere_in_the_file_does_not_hide_a_change(book, repo):
    config = write(repo / "app.toml", "[a]\ntimeout = 30\n[b]\ntimeout = 30\n")
    key = book.memories.create("note", "B", "B waits half a minute.", evidence="app.toml:4").id
    write(config, "[a]\ntimeout = 30\n[b]\ntimeout = 600\n")
    assert seen(book, key)[0] == "changed"
    write(config, "[a]\ntimeout = 30\n\n[b]\ntimeout = 30\n")
    assert seen(book, key) == ("moved", "app.toml:5")


def test_switching_back_clears_staleness_and_nothing_is_written(book, repo, cart, cited):
    commit_all(repo)
    git(repo, "switch", "-qc", "other")
    write(cart, CART.replace("sum(", "max("))
    commit_all(repo)
    assert seen(book, cited)[0] == "changed"
    assert book.search("totals")[0].stale
    git(repo, "switch", "-q", "main")
    assert seen(book, cited)[0] == "fresh"
    assert git(repo, "status", "--porcelain") == ""


def test_check_shows_what_changed_and_confirming_takes_todays_lines(book, cart, cited):
    write(cart, "# one\n# two\n" + CART.replace("    return sum(", "    assert lines\n    return fsum("))
    answer = book.check()
    assert not answer.to_json()["ok"]
    assert "-    return sum(" in answer.text()
    assert "+    return fsum(" in answer.to_json()["stale"][0]["changes"][0]["diff"]
    assert book.memories.update(cited, confirm=True).record.verified_commit
    assert seen(book, cited) == ("fresh", "src/cart.py:7-9")
    assert book.check().to_json()["ok"]


def test_code_that_is_gone_cannot_be_confirmed(book, cart, cited):
    write(cart, CART.replace(TOTAL, ""))
    with pytest.raises(InvalidInput, match="is gone; give the memory new `evidence`"):
        book.memories.update(cited, confirm=True)
    book.memories.update(cited, confirm=True, evidence="src/cart.py:3")
    assert seen(book, cited) == ("fresh", "src/cart.py:3")


def test_paths_work_from_a_subfolder(cart, monkeypatch):
    monkeypatch.chdir(cart.parent)
    with Lorebook() as book:
        made = book.memories.create("note", "T", "S", evidence=["cart.py:3, src\\cart.py#L5-L6", f"{cart}:1"])
    assert [s.location for s in made.sightings] == ["src/cart.py:3", "src/cart.py:5-6", "src/cart.py:1"]


def test_a_callers_own_hash_is_believed(book, cart):
    given = {"path": "src/cart.py", "startLine": 3, "end_line": 3, "kind": "configuration"}
    assert book.memories.create("note", "A", "One.", evidence=[given]).sightings[0].state == "fresh"
    old = given | {"contentHash": "0" * 64}
    assert seen(book, book.memories.create("note", "B", "Two.", evidence=[old]).id)[0] == "changed"


def test_an_implementation_is_anchored_by_its_metadata(book, cart):
    metadata = {"subject": "total", "path": "src/cart.py", "start_line": 5, "end_line": 6}
    assert seen(book, book.memories.create("implementation", "T", "S", metadata=metadata).id)[1] == "src/cart.py:5-6"


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ("src/cart.py:", "names no lines"),
        ("src/none.py", "has no file src/none.py"),
        ("src/cart.py:9-3", "not a range"),
        ("src/cart.py:8-99", "ends at line 9"),
        ("src/none.py:1", "no UTF-8 text file"),
        pytest.param("x" * 300 + "/a.py:1", "evidence", id="long name"),
        ("a\0.py:1", "evidence"),
        ("src:1", "no UTF-8 text file"),
        (".env:1", "ignored by git"),
        (".git/config:1", "outside the project"),
        ("../outside.txt:1", "outside the project"),
    ],
)
def test_bad_evidence_is_refused(book, repo, cart, place, said):
    write(repo / ".gitignore", ".env\n")
    write(repo / ".env", "KEY=1\n")
    write(repo.parent / "outside.txt", "text\n")
    with pytest.raises(InvalidInput, match=said):
        book.memories.create("note", "T", "S", evidence=place)


def test_stored_evidence_opens_nothing_outside_the_project(book, repo):
    write(repo.parent / "outside.txt", "private\n")
    (repo / "link.txt").symlink_to(repo.parent / "outside.txt")
    for stored in store(book, *({"title": "T", "evidence": f"{path}:1"} for path in ("link.txt", "../outside.txt"))):
        assert seen(book, stored.record.id)[0] == "forbidden"
    assert "private" not in book.check().text()


def test_another_branchs_evidence_does_not_fail_the_check(book, repo, cart, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "side", tmp_path / "side")
    write(tmp_path / "side/new.py", "x = 1\n")
    with Lorebook(tmp_path / "side") as side:
        side.memories.create("note", "T", "S", evidence="new.py:1")
    assert (book.check().to_json()["ok"], len(book.check().to_json()["stale"])) == (True, 1)


LINES = st.lists(st.text("ab é", max_size=3).map(lambda line: line + "\n"), max_size=6)


@given(LINES, LINES.filter(bool), LINES, LINES)
def test_code_is_found_whatever_is_put_above_it(before, body, after, added):
    start, end = len(before) + 1, len(before) + len(body)
    digest, aids = FileLines("".join(before + body + after)).fingerprint(start, end)
    edited = FileLines("".join(added + before + body + after))
    found = edited.find(Evidence("f", start, end, digest, extra=aids))
    assert edited.text(found, found + end - start) == "".join(body)


SHOP = "class Cart:\n    def total(self):\n        return 1\n\n\nclass Order:\n    def total(self):\n        return 2\n"


@pytest.fixture
def named(book, cart):
    return book.memories.create("note", "Sums", "Totals are plain sums.", evidence="src/cart.py::total").id


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CART, ("fresh", "src/cart.py:5-6")),
        ("\ufeff" + CART.replace("\n", "\r\n"), ("fresh", "src/cart.py:5-6")),
        ("\ufeff# Adds up.\n" + TOTAL.rstrip(), ("moved", "src/cart.py:2-3")),
        ("\f\n" + CART, ("moved", "src/cart.py:7-8")),
        (SHOP + CART, ("moved", "src/cart.py:13-14")),
        ("\n\n" + CART.replace("sum(", "max("), ("changed", "src/cart.py:7-8")),
        (CART.replace(TOTAL, TOTAL + "    log()\n"), ("changed", "src/cart.py:5-7")),
        (CART.replace(TOTAL, "@cache\n" + TOTAL), ("changed", "src/cart.py:5-7")),
        (CART.replace("def total", "def add_up"), ("missing", "src/cart.py::total")),
        (SHOP.partition("\n\n")[0], ("missing", "src/cart.py::total")),
        (b"\xff\xfe", ("missing", "src/cart.py::total")),
    ],
)
def test_a_symbol_is_followed_and_watched_whole(book, cart, named, text, expected):
    write(cart, text)
    assert seen(book, named) == expected


def test_confirming_rebinds_to_the_symbol_without_git(book, repo, cart, named):
    for extra in ("    one()\n", "    one()\n    two()\n"):
        write(cart, extra.replace("    ", "") + CART.replace(TOTAL, TOTAL + extra))
        assert "src/cart.py::total has changed" in book.check().text()
        book.update(named, confirm=True)
    assert seen(book, named) == ("fresh", "src/cart.py:7-10")
    cart.rename(repo / "src/bag.py")
    assert seen(book, named) == ("moved", "src/bag.py:7-10")
    write(cart, "x = 1\n")
    with pytest.raises(InvalidInput, match=r"src/cart\.py::total is gone"):
        book.update(named, confirm=True)


def test_every_interface_takes_a_symbol(book, repo, cart):
    write(repo / "a.java", "class A {\n  /**\n   Doc.\n   */\n  @Old\n  void f() {}\n  void f(int x) {}\n}\n")
    options = ("--type", "note", "--title", "T", "--statement", "One.")
    made = run_json(repo, "create", *options, "--evidence", "src/cart.py::tax, a.java::A#f,src/cart.py:3")
    cited = [(e.get("symbol"), e["startLine"], e["endLine"]) for e in book.get(made["id"]).json["evidence"]]
    assert cited == [("tax", 8, 9), ("A.f", 5, 7), (None, 3, 3)]
    with agent_in_process(repo) as agent:
        said = agent.call("remember", type="note", statement="Two.", evidence=["src/cart.py::total"])
    assert "Evidence: src/cart.py:5-6 (total)" in said
    given = {"path": "src/cart.py", "symbol": "LIMIT"}
    assert seen(book, book.remember("note", "Three.", evidence=[given]).value.id) == ("fresh", "src/cart.py:3")


def test_a_symbol_survives_export_and_import(book, repo, cart, named, tmp_path):
    exported = write(tmp_path / "all.json", run(repo, "export").stdout)
    write(tmp_path / "other/src/cart.py", CART.replace(TOTAL, TOTAL + "    log()\n"))
    git(tmp_path / "other", "init", "-q")
    run(tmp_path / "other", "import", exported)
    with Lorebook(tmp_path / "other") as other:
        assert seen(other, named) == ("changed", "src/cart.py:5-7")


def test_a_record_written_by_hand_may_name_a_symbol(book, repo, cart):
    write(repo / ".lorebook/memories/a.md", "---\nid: a\nevidence: [src/cart.py::total]\n---\nSums.\n")
    noted = "---\nid: b\nevidence: [{path: src/cart.py, start: 3, symbol: my note}]\n---\nLimit.\n"
    write(repo / ".lorebook/memories/b.md", noted)
    assert (seen(book, "a"), seen(book, "b")) == (("fresh", "src/cart.py:5-6"), ("fresh", "src/cart.py:3"))
    book.update("a", confirm=True)
    write(cart, CART.replace("sum(", "max("))
    assert seen(book, "a") == ("changed", "src/cart.py:5-6")


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ("shop.py::total", r"several symbols in shop\.py: Cart\.total, Order\.total"),
        ("shop.py::Cart.totl", r"defines no 'Cart\.totl'\. The nearest names: Cart\.total"),
        ("twice.py::f", r"cite one of twice\.py:1-1, twice\.py:3-3"),
        ("notes.txt::total", "defines no symbols"),
        ("shop.py::", "or a `symbol`"),
        ("none.py::total", "no UTF-8 text file"),
    ],
)
def test_a_bad_symbol_is_refused_with_the_candidates(book, repo, place, said):
    write(repo / "shop.py", SHOP)
    write(repo / "twice.py", "def f(): pass\ndef g(): pass\ndef f(): pass\n")
    write(repo / "notes.txt", "total\n")
    with pytest.raises(InvalidInput, match=said):
        book.remember("note", "S", evidence=place)


@pytest.mark.parametrize("anchor", ["src/cart.py", "src"])
@pytest.mark.parametrize("how", ["plain", "staged", "committed"])
def test_a_memory_is_stale_once_its_file_is_gone(book, repo, cart, anchor, how):
    key = book.remember("note", "Totals are plain sums.", files=[anchor, "planned.py", "*.js"]).value.id
    assert book.memories.stale_ids() == []
    cart.unlink()
    cart.parent.rmdir()
    if how != "plain":
        git(repo, "add", "-A")
    if how == "committed":
        commit_all(repo)
    assert seen(book, key) == ("missing", anchor)
    assert book.search("totals")[0].stale
    assert f"{anchor} is gone" in book.check().text()
    assert book.update(key, confirm=True).json["files"] == ["planned.py", "*.js"]
    assert book.check().json["ok"]


@pytest.mark.parametrize("committed", [True, False])
def test_a_memory_follows_its_renamed_file(book, repo, cart, committed):
    key = book.remember("decision", "Totals are plain sums.", files="src/cart.py").value.id
    book.remember("decision", "Tax is rounded up.", files="src/cart.py")
    cart.rename(repo / "src/bag.py")
    if committed:
        commit_all(repo)
    assert book.check().json["ok"]
    assert key in [hit.id for hit in book.search("", files="src/bag.py")]
    assert book.update(key, confirm=True).json["files"] == ["src/bag.py"]


def test_confirming_lines_that_git_never_had_finds_their_place_or_asks(book, cart, cited):
    write(cart, CART.replace("sum(", "max("))
    book.update(cited, confirm=True)
    write(cart, "# one\n# two\n" + CART.replace("sum(", "min("))
    book.update(cited, confirm=True)
    assert seen(book, cited) == ("fresh", "src/cart.py:7-8")
    write(cart, CART.replace(TOTAL, "def other():\n    pass\n\n" + TOTAL.replace("sum(", "any(")))
    with pytest.raises(InvalidInput, match="unclear which took their place"):
        book.update(cited, confirm=True)


def test_cited_code_is_shown_without_its_secrets(book, repo):
    def files(word):
        write(repo / "db.py", f'DB_PASSWORD = "Vt8{word}Qm41"\nPOOL = {len(word)}\n')
        write(repo / "prod.env", f"SHOP={word}\n")

    files("before")
    commit_all(repo)
    book.remember("gotcha", "The pool is small.", evidence=["db.py:1-2"])
    book.remember("note", "Production names its shop.", evidence=["prod.env:1-1"])
    files("later")
    checked = book.check()
    shown = f"{checked.text()} {checked.to_json()}"
    assert "+POOL = 5" in shown and "prod.env:1" in shown
    assert "Qm41" not in shown and "SHOP=" not in shown
