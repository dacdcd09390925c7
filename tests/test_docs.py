"""The manual's examples print what it shows, its links lead somewhere, and its tables match the code."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from lorebook.evals.dataset import FIXTURES
from lorebook.store.settings import PROJECT_KEYS, STAGES, USER_KEYS, Settings
from scripts.reference import PAGE, reference
from tests.examples import Reader, blocks
from tests.exchange.test_from_totem import totem_database
from tests.support import write

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
SOURCE = {path: path.read_text("utf-8") for path in ROOT.glob("lorebook/**/*.py")}
posix = pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The repository that the tour's first block makes, as the working directory."""
    monkeypatch.setenv("HOME", str(tmp_path / "person"))
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    subprocess.run(["sh", "-ec", blocks(DOCS / "tour.md", "sh")[0]], cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path / "shop")
    return Path.cwd()


def add_what_the_pages_name(shop):
    write(shop / ".git/info/exclude", "notes/\nhandbook.txt\nissues.jsonl.gz\nscifact/\n.totem/\n")
    for name in ("notes/a.txt", "handbook.txt"):
        write(shop / name, "A line.\n")
    write(shop / "issues.jsonl.gz", gzip.compress(json.dumps({"_id": "1", "text": "A bug."}).encode()))
    write(Path.home() / ".agendum/projects/shop/board/item-001.md", "---\nid: item-001\ntitle: Cart\n---\n")
    shutil.copytree(FIXTURES / "bookmarks", shop / "scifact")
    (shop / ".totem").mkdir()
    totem_database(shop / ".totem")


@posix
@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(shop, page):
    text = page.read_text("utf-8")
    if page.name == "tour.md":
        text = text.replace(blocks(page, "sh")[0], "")
    else:
        add_what_the_pages_name(shop)
    assert not (faults := Reader(shop).follow(text)), "\n\n".join(faults)


@posix
def test_the_readme_shows_this_repositorys_answer_and_leads_to_one_in_another(shop):
    here, elsewhere = PAGES[0].read_text("utf-8").split("## Try it")
    assert not (faults := Reader(ROOT).follow(here) + Reader(shop).follow(elsewhere)), "\n\n".join(faults)
    assert (shop / ".mcp.json").exists()


@posix
@pytest.mark.parametrize(
    ("language", "example", "right"),
    [
        ("console", "$ echo one; echo two\none\ntwo", True),
        ("console", "$ echo one; echo two\none\nthree", False),
        ("console", "$ echo one; echo two\none", False),
        ("console", "$ echo one; echo two\n...\ntwo\n...", True),
        ("console", "$ echo one; echo two\no...o", False),
        ("console", "$ echo one >&2", False),
        ("console", "$ false", False),
        ("console", "$ false; echo $?\n1", True),
        ("console", "$ echo 2031-05-06 score 0.88 in $PWD\n2027-01-02 score 0.91 in /home/you/shop", True),
        ("console", "$ echo score 0.50\nscore 0.91", False),
        ("console", "$ echo cart.py:6-9\ncart.py:6-8", False),
        ("console", "$ echo 1111aaaa\n2222bbbb\n$ test 2222bbbb = 1111aaaa", True),
        ("console", "$ echo 1111aaaa 3333cccc\n2222bbbb 2222bbbb", False),
        ("pycon", ">>> 1 + 1\n2", True),
        ("pycon", ">>> 1 + 1\n3", False),
        ("sh", "lorebook hub list --no-such-option", False),
    ],
)
def test_an_example_fails_if_it_shows_something_else(shop, language, example, right):
    assert (Reader(shop).follow(f"```{language}\n{example}\n```") == []) == right


def test_the_example_files_are_read(book, repo):
    write(repo / ".lorebook/memories/webhooks.md", blocks(DOCS / "storage.md", "markdown")[0])
    write(repo / ".lorebook/config.yaml", blocks(DOCS / "settings.md", "yaml")[0])
    assert book.search("duplicate webhook events")[0].record.details == "Seen in production after a timeout."
    assert book.views.settings.off == {"graph"}


def test_the_architecture_shows_all_that_a_source_a_feature_and_an_operation_need(repo):
    write(repo / "TODO.list", "Water the office plants\n")
    listed_and_used = """
from lorebook import Lorebook
from lorebook.retrieval import features, ranker
from lorebook.sources import registry
registry.SOURCES = (Todos, *registry.SOURCES)
features.common.FEATURES += (("", _brevity),)
ranker.shipped_weights()["all"]["words.few"] = 5
[hit] = Lorebook().search("who waters the plants?")
assert (hit.kind, hit.location, round(hit.parts["words"])) == ("todo", "TODO.list:1", 5), hit.parts
assert [operation.required for operation in TABLE if operation.name == "brief"] == [["name"]]
assert "TODO.list" in (said := brief(Lorebook(), "TODO.list").text()), said
"""
    program = "\n".join([*blocks(ROOT / "ARCHITECTURE.md", "python"), listed_and_used])
    done = subprocess.run([sys.executable, "-c", program], cwd=repo, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "run `python -m scripts.reference`"


def rows(page, heading):
    """The cells of the table under a heading, without its head."""
    section = (DOCS / page).read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [[cell.strip() for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", section, re.MULTILINE)[2:]]


def quoted(text):
    return re.findall("`([^`]+)`", text)


def test_the_settings_are_those_of_the_code():
    def described(key):
        default = getattr(Settings(), key, None)
        shown = [json.dumps(default).strip('"')] if isinstance(default, bool | str) else []
        return shown, "user" if key not in PROJECT_KEYS else "project" if key not in USER_KEYS else "both"

    table = {quoted(key)[0]: (quoted(default), where) for key, default, where, _ in rows("settings.md", "Keys")}
    assert table == {key: described(key) for key in (*USER_KEYS, *PROJECT_KEYS)}
    assert tuple(quoted(stage)[0] for stage, _ in rows("ranking.md", "Stages")) == STAGES


def test_the_environment_variables_are_those_of_the_code():
    code, table = "".join(SOURCE.values()), rows("settings.md", "Environment variables")
    read = re.findall(r'(?:environ\.get\(|environ\[|getenv\(|envvar=)"(\w+)"', code)
    named = re.findall(r'"((?:LOREBOOK|GH|GITHUB|XDG|CLAUDE|CODEX|GEMINI|HF)_[A-Z_]+)"', code)
    assert {*read, *named} - {name for row in table for name in quoted(" ".join(row))} == set()
    assert [name for names, _ in table for name in quoted(names) if f'"{name}"' not in code] == []


def test_the_library_has_the_calls_that_its_page_lists(book):
    parts = [(quoted(part)[0].removeprefix("book."), calls) for part, calls in rows("library.md", "The other parts")]
    calls = [(part, call) for part, calls in parts for call in quoted(calls)]
    assert calls and [(part, call) for part, call in calls if not hasattr(getattr(book, part), call)] == []


def resolves(path, anchor):
    if not (path.exists() and anchor):
        return path.exists()
    prose = re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    assert [link for link in links if not resolves(page.parent / link[0] if link[0] else page, link[1])] == []


def test_the_pages_that_the_code_names_exist():
    named = {link for text in SOURCE.values() for link in re.findall(r"\b(docs/\w+\.md)#?([\w-]*)", text)}
    assert {name for name, anchor in named if not resolves(ROOT / name, anchor)} <= {"docs/api.md"}  # An example.


def test_the_readme_lists_every_page_and_the_map_every_part():
    readme, architecture = (page.read_text("utf-8") for page in PAGES[:2])
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []
    parts = [f"{p.name}/" if p.is_dir() else p.name for p in ROOT.glob("lorebook/[a-z]*") if p.name != "py.typed"]
    assert [part for part in parts if f"`{part}`" not in architecture] == []
