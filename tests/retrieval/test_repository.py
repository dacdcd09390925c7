"""Questions about a repository's documents, code and history."""

import base64
import random
import re

import pytest

from tests.support import agent_in_process, commit_all, git, run, run_json, store, write


def commit_on(repo, day, message):
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", message, f"--date={day}T12:00:00Z")


def test_a_word_that_every_section_has_does_not_decide(book, repo):
    alike = "".join(f"## Cache expiry for tenant {n}\n\nThe cache of tenant {n} expires hourly.\n\n" for n in range(70))
    write(repo / "cache.md", alike + "## AES\n\nCached values are ciphered with AES-GCM.\n")
    assert book.search("how is the cache encrypted")[0].title == "AES"


def test_a_short_document_comes_first_for_its_alias(book, repo):
    write(repo / "rota.md", "---\naliases: [pager duty]\n---\n# Rota\n\nAnn, then Bo.\n")
    write(repo / "pages.py", "def page_total():\n    return 1\n")
    assert book.search("pager duty")[0].path == "rota.md"


def test_look_alikes_do_not_push_out_the_answer(book, repo):
    alike = "".join(f"## Upload quota for bucket {n}\n\nAn upload to bucket {n} has a quota.\n\n" for n in range(80))
    write(repo / "uploads.md", alike + "## Malware\n\nClamAV inspects each incoming file for viruses.\n")
    assert book.search("are uploads scanned for infections")[0].id == "uploads.md#malware"


@pytest.fixture
def queues(repo):
    parts = ("Context", "Options", "Decision", "Consequences", "Review")
    sections = (f"## {part}\n\nThe message queue broker was weighed here under {part.lower()}.\n\n" for part in parts)
    write(repo / "docs/queue.md", "# Message queue broker\n\n" + "".join(sections))
    write(repo / "docs/ops.md", "# Operations\n\nOur broker is RabbitMQ, which runs on two hosts.\n")
    return "message queue broker"


def test_further_matches_of_a_file_fold_under_its_best(book, repo, queues):
    hits = book.search(queues)
    assert [hit.path for hit in hits] == ["docs/queue.md", "docs/queue.md", "docs/ops.md"]
    folded = hits[0].also
    assert len(folded) == 3 and len({hit.id for hit in (*hits, *folded)}) == 6
    assert [(also["id"], also["location"]) for also in run_json(repo, "search", queues)[0]["also"]] == [
        (hit.id, hit.location) for hit in folded
    ]
    first = folded[0]
    line = f"   also in this file: {first.title} :{first.lines[0]}-{first.lines[1]}; "
    assert line in run(repo, "search", queues, "--text").stdout
    assert book.search(queues, why_not=first.id).why_not.startswith(f"fold: {first.id} is folded under hit #1")
    assert book.search(queues, why_not="docs/ops.md").why_not == "found: docs/ops.md is hit #3."
    assert "came #3" in book.search(queues, limit=2, why_not="docs/ops.md").why_not
    assert len(book.search(queues, paths="docs/queue.md")) == 5


@pytest.mark.parametrize("query", ["terraform rollback", "undoing infra", "botched provisioning"])
def test_a_document_is_found_by_its_name_aliases_and_description(book, repo, queues, query):
    header = "---\naliases: [undoing infra]\ndescription: After botched provisioning\n---\n"
    write(repo / "Terraform rollback.md", header + "# Procedure\n\nPress the red button and wait a minute.\n")
    best = book.search(query)[0]
    assert (best.path, best.weak) == ("Terraform rollback.md", False)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.rst", "Intro\n=====\n\nHello.\n\n``Proxy`` *rules*\n-----------------\n\n{}\n"),
        ("a.adoc", "= Intro\n\nHello.\n\n[[proxy]]\n== `Proxy` *rules*\n\n{}\n"),
        ("a.md", "# Intro\n\nHello.\n\n## Proxy rules {{#proxy}}\n\n{}\n"),
        ("a.mdx", "import Tab from './tab'\n\n# Intro\n\nHello.\n\n## Proxy rules\n\n<Tab>{}</Tab>\n"),
        (".cursor/rules/a.mdc", "---\nglobs: *.ts\n---\n# Intro\n\nHello.\n\n## Proxy rules\n\n{}\n"),
    ],
)
def test_each_markup_gives_sections_with_clean_titles(book, repo, path, text):
    write(repo / path, text.format(fact := "Outbound traffic goes through the squid gateway."))
    best = book.search("squid gateway")[0]
    assert (best.id, best.entry.heading, best.snippet.text) == (f"{path}#proxy-rules", "Intro › Proxy rules", fact)


def test_an_inline_picture_is_neither_indexed_nor_shown(book, repo):
    blob = base64.b64encode(random.Random(0).randbytes(400_000)).decode()
    write(repo / "plan.md", f"# Floor plan\n\n![plan](data:image/png;base64,{blob})\n\nThe lifts are to the north.\n")
    (hit,) = book.search("where are the lifts on the floor plan")
    assert len(hit.entry.body) < 200 and "The lifts are to the north." in hit.snippet.text


@pytest.mark.parametrize("query", ["what changed in the latest release?", "what is new in the newest version"])
def test_the_latest_release_is_the_newest_in_the_changelog(book, repo, query):
    releases = {
        "Unreleased": "Describe your change here.",
        "1.4.0 (3rd March, 2025)": "Added streaming of large bodies.",
        "1.3.0 (9th June, 2023)": "Changed the release script, which this version needs.",
        "1.0.0 (1st May, 2021)": "This release changed everything that was new.",
    }
    write(repo / "CHANGELOG.md", "# Changelog\n\n" + "".join(f"## {k}\n\n* {v}\n\n" for k, v in releases.items()))
    commit_on(repo, "2025-03-04", "Start")
    best = book.search(query)[0]
    assert (best.title, f"{best.time:%F}", best.weak) == ("1.4.0 (3rd March, 2025)", "2025-03-03", False)


def test_what_changed_in_a_file_is_its_latest_commits_in_order(book, repo):
    history = [
        ("2024-01-05", "src/tax.py", "Change src/tax.py, which changed recently"),
        ("2025-02-01", "src/tax.py", "Round half up"),
        ("2025-03-01", "src/tax.py", "Exempt books"),
        ("2025-04-01", "src/ship.py", "Change what was recently changed in shipping"),
    ]
    for day, path, message in history:
        write(repo / path, f"def rate():\n    return {day[5:7]!r}\n")
        commit_on(repo, day, message)
    hits = book.search("what changed recently in src/tax.py?", kinds="commit")
    assert [hit.title for hit in hits if "src/tax.py" not in hit.title][:2] == ["Exempt books", "Round half up"]
    best = book.search("what changed recently in src/tax.py?")[0]
    assert (best.title, best.files, best.weak) == ("Exempt books", ["src/tax.py"], False)


def test_the_parts_of_every_kind_of_hit_add_up(repo, queues):
    write(repo / "src/broker.py", "def connect_broker():\n    return open_message_queue()\n")
    commit_all(repo, "Connect to the message queue broker")
    hits = run_json(repo, "search", queues, "--explain")["hits"]
    assert {hit["kind"] for hit in hits} == {"code", "document", "commit"}
    assert all(sum(hit["explanation"]["parts"].values()) == pytest.approx(hit["score"]) for hit in hits)
    sums = re.findall(r"score: (\S+) = (.*) time", run(repo, "search", queues, "--explain", "--text").stdout)
    assert len(sums) == len(hits)
    for total, parts in sums:
        assert sum(map(float, re.findall(r"-?\d\.\d+", parts))) == pytest.approx(float(total), abs=0.006)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("yarn.lock", "a lock file"),
        (".env", "holds credentials"),
        ("api.py", "a generated file"),
        ("drafts/a.py", "the setting `exclude`"),
        ("build/a.py", "ignored by git"),
        ("tests/old.py", "not UTF-8"),
        ("a.md", "the setting `documents` is off"),
    ],
)
def test_why_not_says_why_a_file_is_left_out(book, repo, path, reason):
    write(repo / ".lorebook/config.yaml", "exclude: [drafts/]\ndocuments: false\n")
    write(repo / ".gitignore", "build/\n")
    write(repo / path, {"api.py": "# @generated\nx = 1\n", "tests/old.py": b"x = '\xe9'\n"}.get(path, "x = 1\n"))
    assert reason in book.search("x", why_not=path).why_not


def test_the_tools_of_totem_and_agendum_search_neither_code_nor_commits(book, repo):
    write(repo / "src/pelican.py", 'def feed_pelican():\n    """Feed the pelican its herring."""\n')
    commit_all(repo, "Feed the pelican herring\n\nIt would not eat the sardines that we gave it before.")
    store(book, {"type": "gotcha", "title": "The pelican bites", "statement": "Feed the pelican herring with tongs."})
    query = "feed the pelican herring"
    assert {hit.kind for hit in book.search(query)} == {"memory", "code", "commit"}
    with agent_in_process(repo, "totem", "agendum") as client:
        answers = [
            client.call("memory_search_tool", query=query),
            client.call("engineering_context_tool", tags=["zoo"], task=query),
            client.call("pm_search", query=query),
            client.call("pm_memory", action="search", query=query),
        ]
    assert ["tongs" in answer for answer in answers[:3]] == [True] * 3
    assert [answer for answer in answers if re.search("pelican.py|sardines|commit", answer)] == []


def test_a_late_piece_of_a_long_definition_stands_for_the_whole(book, repo):
    steps = "".join(f"    v{n} = rows[{n}]\n" for n in range(250))
    overload = "@overload\ndef tally(rows):\n    return heron(rows)\n\n\n"
    write(repo / "a.py", f"{overload}def tally(rows,\n          limit):\n{steps}    return flamingo_checksum(rows)\n")
    hit = book.search("flamingo checksum")[0]
    assert (hit.symbol, hit.location) == ("tally", "a.py:6-258")
    assert hit.snippet.text.startswith("def tally(rows,\n          limit):\n")
    assert hit.snippet.numbers[:2] == (6, 7) and hit.snippet.numbers[-1] == 258
    assert [found.location for found in book.search("rows")].count("a.py:6-258") == 1
    assert book.search("heron")[0].location == "a.py:1-3"
    for name in (hit.location, "a.py::tally"):
        assert "258      return flamingo_checksum(rows)" in book.get(name).text()


def test_get_shows_any_piece_of_top_level_code(book, repo):
    write(repo / "a.py", "import os\n\n\ndef main():\n    pass\n\n\nprint(os.name)\n")
    assert "8  print(os.name)" in book.get("a.py::~2").text()


def test_a_cherry_picked_commit_is_one_hit(book, repo):
    write(repo / "a.py", "a = 1\n")
    commit_all(repo)
    git(repo, "checkout", "-qb", "release")
    write(repo / "b.py", "b = 1\n")
    commit_on(repo, "2024-03-01", "Stop the counter overflowing")
    git(repo, "checkout", "-q", "-")
    git(repo, "cherry-pick", "-x", "release")
    git(repo, "merge", "-q", "release", "-m", "Merge")
    write(repo / "b.py", "b = 2\n")
    commit_on(repo, "2024-04-01", "Stop the counter overflowing")
    for filters in ({}, {"paths": "b.py"}):
        hits = [hit for hit in book.search("counter overflowing", **filters) if hit.title.startswith("Stop")]
        assert sorted(len(hit.also) for hit in hits) == [0, 1]
    assert "also committed as: " in run(repo, "search", "counter overflowing", "--text").stdout
