"""Documents, code and commits of any shape: nothing is lost or misplaced, and none takes more than its share."""

import os
import re
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lorebook import limits
from lorebook.model.entry import CARD
from lorebook.model.filter import Filter
from lorebook.sources.code import code_entries
from lorebook.sources.documents import document_entries
from lorebook.text.markup import read_markup
from tests.conversations.clients import Claude
from tests.faults.test_fuzz import capped, soup
from tests.support import commit_all, git, run_process, write

MANY = settings(max_examples=max(settings.default.max_examples, 300))
DOCUMENTS = ("a.md", "a.mdx", "a.rst", "a.adoc", "a.txt", "CHANGES", "CHANGELOG.md", "releases/1.2.rst")
MARKUP = ("\n", "\n", "\n\n", " ", "  ", "\t", "word", "word\n", "word " * 120, "\n# ", "\n## ", "\n== ", "\n====\n")
MARKUP += ("\n----\n", "---\n", "+++\n", "title: ", "tags: ", "date: ", "\n- ", "\n> ", "\n```\n", "`", "*", "[", "]")
MARKUP += ("\n.. _a:\n", "\n[1] word [2]\n", "<a ", ">", "{", "}", "1.2.0", " (2024-02-30)", "Unreleased", "\f", "\x85")
CODE = ("\n", "\n", "\n\n", "    ", "def a():", "class A", "function a()", "fn a()", "int a()", "{", "}", "(", ")", ":")
CODE += ("/*", "*/", "//", "#", '"', '"""', "import ", "a", " = ", ";", "end", "it('a', ", "é", "\f", "\u2028", "\0")


def clean(text):
    return re.sub("[\r\ufeff\xa0]", "", text.encode(errors="replace").decode())


def check_entries(read, name, text):
    """Keys are unique, bodies are the lines that they claim to be, in order, and a Windows file reads the same."""
    entries, lines, last = read(name, text), text.split("\n"), 0
    assert len({entry.key for entry in entries}) == len(entries)
    for entry in (entry for entry in entries if entry.kind != CARD):
        first, end = entry.lines()
        assert last < first <= end <= len(lines)
        assert name.endswith(".mdx") or "\n".join(lines[entry.body_line - 1 : end]).startswith(entry.body.rstrip())
        last = end
    return entries


@MANY
@given(st.sampled_from(DOCUMENTS), soup(*MARKUP).map(clean))
@example("a.md", "word " * 120 + "\n----\n")
@example("a.rst", "word " * 120 + "\n----\n")
@example("a.adoc", "= Books\n\n[1] word [2]\n")
def test_a_document_keeps_its_words_and_their_lines(name, text):
    check_entries(document_entries, name, text)
    document = read_markup(name, text)
    assert read_markup(name, "\ufeff" + text.replace("\n", "\r\n")) == document
    # Front matter, tags and attributes are not text.
    if not text.lstrip().startswith(("---", "+++")) and not re.search(r"<a|\{|\[(?!1\] |2\])|\]\(|\]\[", text):
        assert sum(f"{part.heading} {part.body}".count("word") for part in document.sections) >= text.count("word")


@MANY
@given(st.sampled_from(["a.py", "a.ts", "a.c", "a.rs", "a.rb", "a.sh"]), soup(*CODE).map(clean))
def test_code_keeps_every_line(name, text):
    pieces = check_entries(code_entries, name, text)[:-1]
    assert "".join(piece.body + "\n" for piece in pieces).split() == text.split()
    assert code_entries(name, "\ufeff" + text.replace("\n", "\r\n"))[:-1] == pieces


@pytest.mark.parametrize(
    ("text", "headings"),
    [
        ("".join(f"{'  ' * depth}- item\n" for depth in range(30)) + "\n# After\n", ["After"]),
        (">" * 30 + " quoted\n# After\n", ["After"]),
        ("> # Quoted\n> Also\n> ===\n\n- # Listed\n\n  # Inside\n", []),
        ("> quoted\nand continued\n---\n", []),
        ("- item\n  - inner\nand continued\n---\n", []),
        ("> quoted\n>\nAfter\n===\n", ["After"]),
    ],
)
def test_only_headings_outside_quotes_and_lists_cut_a_document(text, headings):
    assert [part.heading for part in read_markup("a.md", text).sections if part.heading] == headings


def test_comments_in_a_code_block_do_not_count_as_headings():
    text = "# Script\n\n```\n" + "#\n" * (limits.DOCUMENT_HEADINGS + 1) + "```\n"
    assert document_entries("a.md", text)[0].title == "Script"


def test_a_document_has_only_so_many_tags():
    text = f"---\ntags: [{', '.join(f't{n}' for n in range(500))}]\n---\n# A\n\nword\n"
    assert len(document_entries("a.md", text)[0].tags) == limits.DOCUMENT_TAGS


SLOW = {
    "quoted headings": ("a.md", "> # a\nb\n" * 30_000, ""),
    "nested lists": ("a.md", ("- " * 9 + "a\n") * 40_000, ""),
    "own blocks": ("a.md", "<!-- lorebook:end -->\n" + "<!-- lorebook:start -->\n" * 20_000, ""),
    "list items": ("a.md", "- a\n" * 1_200_000, "lines"),
    "underlined headings": ("a.rst", "a\n--\n" * 60_000, "headings"),
    "releases": ("CHANGES", "1.0\n\n" * 60_000, "headings"),
}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits")
@pytest.mark.parametrize("case", SLOW)
def test_a_repetitive_document_is_read_or_refused_within_the_cap_and_the_rest_is_found(repo, case):
    name, text, limit = SLOW[case]
    write(repo / name, text)
    write(repo / "good.md", "The needle is here.\n")
    done = run_process(repo, "search", "needle", preexec_fn=capped, env={"LOREBOOK_OFF": "vector,rescore"})
    assert "good.md" in done.stdout
    assert re.search(f"{name}.* the limit of [\\d,]+ {limit}", done.stderr) if limit else done.stderr == ""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits")
def test_a_prompt_of_many_unclosed_elements_is_read_within_the_cap(book, repo):
    book.sources.follow_conversations()
    Claude(repo).user("The needle " + "".join(f"<ide_{n}> </ " for n in range(300_000)))
    done = run_process(repo, "search", "needle", preexec_fn=capped, env={"LOREBOOK_OFF": "vector,rescore"})
    assert "conv-" in done.stdout


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits")
def test_a_plan_of_many_quotes_is_read_within_the_cap(repo):
    plan = write(repo / "plan.txt", "> # a\nb\n" * 6_000 + "\n- [ ] The needle\n")
    assert "The needle" in run_process(repo, "board", "ingest", plan, "--preview", preexec_fn=capped).stdout


def commits_of(book):
    with book.views.open() as view:
        view.look_again(sources=True)
        return {entry.key: entry for entry in view.index.entries(Filter(kinds=["commit"]))}


def test_odd_commits_spoil_no_other(book, repo):
    """Imported histories have commits that `git commit` would not make."""
    commit_all(repo, "First")
    tree, made = git(repo, "rev-parse", "HEAD^{tree}"), [git(repo, "rev-parse", "HEAD")]
    times = (b"0 +0000", b"-5 +0000", b"99999999999 +9999", b"9" * 30 + b" +0000", b"1\nencoding latin1", b"")
    messages = (
        b"",
        b"\n\n",
        b"a\0b\n\nc\0d",
        b"\xff\xfe",
        b"\xef\xbb\xbfA\r\n\r\nb\r\nc\r\n",
        b"long " * 1000 + b"end",
    )
    for time in times:
        for message in messages:
            person = b"A <a@example.org> " + time
            data = f"tree {tree}\nparent {made[-1]}\n".encode() + b"author %s\ncommitter %s\n\n" % (person, person)
            command = ["git", "hash-object", "-t", "commit", "-w", "--literally", "--stdin"]
            made.append(subprocess.check_output(command, cwd=repo, input=data + message).decode().strip())
    git(repo, "update-ref", "HEAD", made[-1])
    found = commits_of(book)
    assert found.keys() == set(made) and found[made[0]].title == "First"
    assert (found[made[-2]].title, found[made[-2]].body) == ("A", "b\nc")
    assert len(found[made[-1]].title) <= limits.TITLE_CHARACTERS and found[made[-1]].body.endswith("long end")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_a_commit_names_files_that_git_quotes(book, repo):
    names = {'say "é".txt', "back\\slash.txt", "tab\there.txt"}
    for name in names:
        write(repo / name, "text\n")
    commit_all(repo)
    assert [set(entry.files) for entry in commits_of(book).values()] == [names]
