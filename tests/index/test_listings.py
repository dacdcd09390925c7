"""A listing of the sources is kept between searches and between processes, and still misses nothing."""

import random
import shutil
import subprocess
import time

import pytest

from lorebook import Lorebook
from lorebook.model.filter import Filter
from tests.support import commit_all, git, write


def indexed(book):
    """As a search would find it. The pause lets the listing of files that were just written be kept."""
    time.sleep(0.05)
    with book.views.open() as view:
        view.include_sources()
        return {(entry.path, entry.title, entry.body) for entry in view.index.entries(Filter())}


def listed_afresh(book):
    with book.views.open() as view:
        view.look_again(sources=True)
    return indexed(book)


def save_by_renaming(path, text):
    write(path.with_name("draft.tmp"), text)
    path.with_name("draft.tmp").replace(path)


def link_folder(repo):
    (repo / "src").rename(repo.parent / "outside")
    (repo / "src").symlink_to(repo.parent / "outside")


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(repo.parent / "xdg"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(repo.parent / "gitconfig"))
    write(repo / ".gitignore", "*.out.py\nscratch/\n")
    for name in ("src/cart.py", "src/deep/tax.py", "logs/run.out.py", "scratch/try.py", "own/hidden.py"):
        write(repo / name, "walrus = 1\n")
    write(repo / "own/.gitignore", "*\n")
    (repo / "empty/inner").mkdir(parents=True)
    commit_all(repo, "First")
    git(repo, "commit", "--allow-empty", "-qm", "Second")
    write(repo / "src/loose.py", "walrus = 2\n")
    write(repo.parent / "rules", "loose.py\n")
    git(repo, "config", "include.path", "../../included")
    return repo


CHANGES = {
    "an edit": lambda repo: write(repo / "src/cart.py", "walrus = 3\n"),
    "an edit by renaming": lambda repo: save_by_renaming(repo / "src/cart.py", "walrus = 3\n"),
    "a deletion": lambda repo: (repo / "src/deep/tax.py").unlink(),
    "a new file": lambda repo: write(repo / "src/deep/new.md", "# Walrus\n"),
    "a file in an empty folder": lambda repo: write(repo / "empty/inner/new.py", "walrus = 1\n"),
    "a file among ignored ones": lambda repo: write(repo / "logs/new.py", "walrus = 1\n"),
    "a folder that became a link": link_folder,
    "a rule fewer": lambda repo: write(repo / ".gitignore", "*.out.py\n"),
    "a new file of rules": lambda repo: write(repo / "src/.gitignore", "loose.py\n"),
    "rules that ignore themselves": lambda repo: write(repo / "own/.gitignore", ".gitignore\n"),
    "the clone's rules": lambda repo: write(repo / ".git/info/exclude", "loose.py\n"),
    "the user's rules": lambda repo: write(repo.parent / "xdg/git/ignore", "loose.py\n"),
    "the clone's config": lambda repo: git(repo, "config", "core.excludesFile", "../rules"),
    "the user's config": lambda repo: git(repo, "config", "--global", "core.excludesFile", "../rules"),
    "an included config": lambda repo: write(repo.parent / "included", "[core]\nexcludesFile = ../rules\n"),
    "tracking an ignored file": lambda repo: git(repo, "add", "-f", "scratch/try.py"),
    "a commit": lambda repo: git(repo, "commit", "--allow-empty", "-qm", "Third"),
    "a branch moved without a log": lambda repo: git(
        repo, "-c", "core.logAllRefUpdates=false", "update-ref", git(repo, "symbolic-ref", "HEAD").strip(), "HEAD~"
    ),
    "a detached head": lambda repo: git(repo, "checkout", "-q", "HEAD~"),
    "the settings": lambda repo: write(repo / ".lorebook/config.yaml", "exclude: [src/deep/]\n"),
}


@pytest.mark.parametrize("same_process", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_a_kept_listing_misses_no_change(project, book, change, same_process):
    before = indexed(book)
    CHANGES[change](project)
    with Lorebook(project) as other:
        after = indexed(book if same_process else other)
    assert before != after == listed_afresh(book)


def test_files_are_not_listed_again_while_only_their_text_changes(project, book, monkeypatch):
    indexed(book)
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **named: commands.append(command) or run(command, **named))
    time.sleep(1)
    save_by_renaming(project / "src/cart.py", "walrus = 3\n")
    write(project / "scratch/more.py", "walrus = 4\n")
    assert ("src/cart.py", "cart.py", "walrus = 3") in indexed(book) and commands == []
    with Lorebook(project) as other:
        assert indexed(other) == indexed(book)
    assert not [command for command in commands if "ls-files" in command]


def test_a_project_inside_a_repository_follows_the_rules_above_it(project):
    with Lorebook(project / "src") as inner:
        before = indexed(inner)
        write(project / ".gitignore", "loose.py\n")
        assert {path.rpartition("/")[2] for path, _, _ in before - indexed(inner)} == {"loose.py"}


def test_any_run_of_changes_gives_what_a_new_listing_gives(project, book):
    chance = random.Random(5)
    for step in range(30):
        folder = project.joinpath(*chance.choices(["a", "b", "scratch"], k=chance.randint(1, 3)))
        folder.mkdir(parents=True, exist_ok=True)
        indexed(book)
        match chance.randrange(5):
            case 0:
                shutil.rmtree(folder)
            case 1:
                write(folder / ".gitignore", chance.choice(["*\n", "a/\n", "*.py\n", "!scratch/\n", "b/*\n", ""]))
            case 2:
                git(project, "add", "-A")
            case _:
                write(folder / f"{chance.choice('xy')}.py", f"walrus = {step}\n")
        assert indexed(book) == listed_afresh(book), step
