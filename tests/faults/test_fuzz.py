"""Any input gives a result or a `LorebookError`: no other exception, and no hang."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lorebook import Lorebook, LorebookError, limits
from lorebook.model.record_data import from_data
from lorebook.retrieval.periods import find_period
from lorebook.retrieval.report import results_text
from lorebook.store.record_file import parse_record, render_record
from lorebook.text.dates import parse_time
from tests.support import new_repository, run_process, store, write


def soup(*pieces):
    """Text made mostly of a grammar's own pieces, which gets further than random characters do."""
    piece = st.one_of(*[st.sampled_from(pieces)] * 4, st.text(st.characters(), max_size=4))
    return st.lists(piece, max_size=25).map("".join)


TIME = ("last ", "in ", "since ", "before ", "past ", " ago", "week", "month", "year", "day", "s", "May ", "feb ")
TIME += (
    "2026",
    "1970",
    "-",
    "02",
    "31",
    "0",
    "999 ",
    ", ",
    " ",
    "T",
    ":",
    "Z",
    "+23:59",
    "0001",
    "9999",
    "/",
    "monday",
)
QUERY = (
    *TIME,
    '"',
    "`",
    "*",
    "AND ",
    "NEAR(",
    ")",
    "^",
    "C++",
    "a_b",
    "getUser",
    "数据库",
    "\0",
    "\ud800",
    "İ",
    "cahce",
)
YAML = ("title: ", "tags: ", "evidence: ", "links: ", "metadata: ", "created: ", "importance: ", "format: ", "id: ")
YAML += ("\n", "\n  ", "\n- ", "[", "]", "{", "}", ", ", ": ", "? ", "&a ", "*a", "!!binary ", "|", ">", "'", '"', "#")
YAML += ("\\ud800", "---", "...", "a.py:1-2", "path: ", "start: ", "1e999", "nan", "null", "1", "x", "\t", "\x85", "%")
PLAN = ("## ", "### Task ", "1", "2", ": ", "- [ ] ", "- [x] ", "T001 ", "1.1 ", "\n", "\n\n", "  ", "```", "> ", "~~")
PLAN += ("**Depends:** ", "Task 1", "**Files:** ", "`a.py`", "**Acceptance Criteria:**", "- ", "[P] ", "---", "x", "-")
PLACE = ("a.py", "src", "/", "..", ":", "1", "0", "99999999999", "-", "#L", "\\", "\0", ".git", "*", "-x", " ", "\n")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    repo = new_repository(tmp_path_factory.mktemp("fuzz") / "repo")
    write(repo / "a.py", "one\ntwo\n")
    write(repo / "notes.md", "# Cache\n\nThe 数据库 is read through getUser in C++.\n")
    with Lorebook(repo) as book:
        store(book, {"title": "The cache expires", "tags": ["cache"]})
        yield book


@given(soup(*QUERY))
def test_any_text_is_a_query(shared, text):
    assert results_text(shared.search(text, explain=True), explain=True).startswith("query:")


@given(soup(*TIME))
def test_time_phrases_and_dates(text):
    period = find_period(text, datetime(2027, 1, 2, tzinfo=UTC))
    assert period is None or (period.phrase in text and period.bounds[0] <= period.bounds[1])
    with suppress(LorebookError):
        assert parse_time(text).utcoffset().total_seconds() == 0


@given(soup(*YAML))
@example("\x85title: ")
def test_front_matter(text):
    path, text = Path("/store/memories/a.md"), f"---\n{text.encode(errors='replace').decode()}\n---\n"
    try:
        record = parse_record(text, path.parents[1], path)
    except LorebookError as error:
        assert str(error).startswith(str(path))
    else:
        assert parse_record(render_record(record, path, (text, record)), path.parents[1], path) == record


@given(soup(*PLAN))
def test_plans(shared, text):
    with suppress(LorebookError):
        shared.tasks.ingest(text=text, preview=True)
    assert shared.tasks.list() == []


@given(soup(*PLACE))
def test_evidence_and_paths(shared, text):
    with suppress(LorebookError):
        shared.search("cache", paths=[text], files=[text])
    with suppress(LorebookError):
        evidence = from_data({"id": "a", "title": "a", "evidence": [text]}).evidence
        assert all(seen.stale or seen.path.strip("/").endswith("a.py") for seen in shared.views.tree.check(evidence))
        assert all(captured.path == "a.py" for captured in shared.views.tree.capture(evidence))


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))
OVERSIZED = {
    "aliases": (".lorebook/memories/a.md", lambda: f"---\n{LAUGHS}---\n", "aliases"),
    "nesting": (".lorebook/memories/a.md", lambda: "---\na: " + "[" * 900_000 + "\n---\n", "nest"),
    "record": (".lorebook/memories/a.md", lambda: "x " * limits.RECORD_BYTES, "larger than the limit"),
    "config": (".lorebook/config.yaml", lambda: LAUGHS, "aliases"),
    "document": ("a.md", lambda: "x " * limits.DOCUMENT_BYTES, "larger than the limit"),
    "headings": ("a.md", lambda: "# a\nb\n" * 60_000, "headings"),
    "row": ("rows.jsonl", lambda: "[" * 3 * limits.CORPUS_ROW_CHARACTERS, "longer than"),
    "nested row": ("rows.jsonl", lambda: "[" * 900_000, "nested too deeply"),
    "query": ("unused.txt", str, "a query is limited"),
}


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits")
@pytest.mark.parametrize("case", OVERSIZED)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(repo, case):
    name, text, message = OVERSIZED[case]
    write(repo / ".lorebook/config.yaml", "sources: [rows.jsonl]\n" if "row" in case else "")
    write(repo / name, text())
    query = "x" * (limits.QUERY_CHARACTERS + 1 if case == "query" else 1)
    done = run_process(repo, "search", query, preexec_fn=capped, env={"LOREBOOK_OFF": "vector,rescore"})
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits")
@pytest.mark.parametrize(
    "unit", ["a", "\n", " ", "\\", "a.", "`", "](", "eyJ-", "://a:", "-----BEGIN PRIVATE KEY-----", "<"]
)
def test_repetitive_input_just_under_the_limits_stays_within_the_cap(repo, unit):
    text = "# x\n" + unit * (900_000 // len(unit) // 2) + "x"
    write(repo / ".lorebook/memories/a.md", f"---\nid: big\n---\n{text}")
    write(repo / "a.md", text)
    for arguments in (["update", "big", "--importance", "0.9"], ["search", f"x {text[:19_000]}", "--text"]):
        done = run_process(repo, *arguments, preexec_fn=capped, env={"LOREBOOK_OFF": "vector,rescore"})
        assert done.returncode == 0, done.stderr
