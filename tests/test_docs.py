"""The manual's examples run, its links lead somewhere, and its reference matches the code."""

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
from lorebook.store.settings import PROJECT_KEYS, STAGES, USER_KEYS
from scripts.reference import PAGE, reference
from tests.exchange.test_from_totem import totem_database
from tests.support import commit_all, run, store, write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", *sorted(ROOT.glob("docs/*.md"))]
# These install, benchmark, or need another program or a running server; other tests cover what they show.
NOT_RUN = re.compile(r"uv (?!run lorebook)|cd |claude |curl |python -m |lorebook (fit|eval (#|.*DATA|--ablate))")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = (" ".join(line.split()) for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines())
    for line in (line.removeprefix("uv run ") if "run lorebook" in line else line for line in lines):
        if line and not NOT_RUN.match(line):
            yield re.sub(r"^(lorebook (serve|ui)\b)", r"\1 --help", line)


@pytest.fixture
def example(book, repo, tmp_path, monkeypatch):
    """A project with everything that the examples name."""
    home = tmp_path / "person"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    for name in ("notes/a.txt", "handbook.txt", "docs/releasing.md", "src/cart.py", "src/refunds.py"):
        write(repo / name, "A line.\n" * 10)
    write(repo / "questions.jsonl", '{"text": "a line", "relevant": ["src/cart.py:1-2"]}')
    write(repo / "docs/plan.md", "## Task 1: Refunds\n")
    write(repo / "issues.jsonl.gz", gzip.compress(json.dumps({"_id": "1", "text": "A bug."}).encode()))
    write(home / ".agendum/projects/shop/board/item-001.md", "---\nid: item-001\ntitle: Cart\n---\n")
    for name in ("scifact", "cosqa"):
        shutil.copytree(FIXTURES / "bookmarks", repo / name)
    (repo / ".totem").mkdir()
    totem_database(repo / ".totem")
    store(book, {"id": "3f9a1c2e", "title": "We dropped Redis", "statement": "It lost data."})
    for importance in ("0.6", "0.7"):
        run(repo, "update", "3f9a1c2e", "--importance", importance)
    run(repo, "search", "redis", "--expect", "3f9a1c2e")
    commit_all(repo)
    return repo


@pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_the_examples_run(example, page):
    programs = [["sh", "-c", command] for command in commands(page)]
    for program in programs + [[sys.executable, "-c", block] for block in blocks(page, "python")]:
        done = subprocess.run(program, cwd=example, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, f"{program[2]}\n{done.stderr}"


def test_the_example_files_are_read(book, repo):
    write(repo / ".lorebook/memories/webhooks.md", blocks(ROOT / "docs/format.md", "markdown")[0])
    write(repo / ".lorebook/config.yaml", blocks(ROOT / "docs/search.md", "yaml")[0])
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


def test_every_setting_is_documented():
    text = (ROOT / "docs/search.md").read_text("utf-8")
    assert [name for name in (*USER_KEYS, *PROJECT_KEYS, *STAGES) if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def test_the_readme_lists_every_page_and_the_map_every_part():
    readme, architecture = (page.read_text("utf-8") for page in PAGES[:2])
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []
    parts = [f"{p.name}/" if p.is_dir() else p.name for p in ROOT.glob("lorebook/[a-z]*") if p.name != "py.typed"]
    assert [part for part in parts if f"`{part}`" not in architecture] == []
