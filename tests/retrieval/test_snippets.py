"""What is shown of a hit: whole sentences, real lines of code, and no more than a client takes."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebook import limits
from lorebook.retrieval.snippets import LONGEST, code_snippet, prose_snippet
from lorebook.text.terms import WORD, split_humps, stem
from tests.support import agent_in_process, commit_all, run, run_json, write

WORDS = ["Happy", "happiness", "skies", "dying", "getUserById", "user", "a_user", "is", "naïve", "src/user.py", "x."]
words = st.sampled_from(WORDS)
FILLER = "The service starts in the morning and is watched by a rota. " * 6


@given(st.lists(words, max_size=120), st.lists(words, min_size=1, max_size=3))
def test_a_snippet_highlights_whole_the_words_with_a_stem_of_the_query(passage, query):
    stems, text = {stem(word) for word in WORD.findall(" ".join(query))}, " ".join(passage)
    snippet = prose_snippet(text, (0, len(text)), stems)
    expected = [
        found.span()
        for found in re.finditer(r"\w+(?:[/.]\w+)*", snippet.text)
        if stems & set(map(stem, WORD.findall(f"{found[0]} {split_humps(found[0])}")))
    ]
    assert list(snippet.highlights) == expected
    assert len(snippet.text) <= LONGEST


@given(st.lists(st.sampled_from(["def total(", "):", "    return total", "", "# total", "\tx = 1", "}"]), max_size=30))
def test_each_line_of_a_code_snippet_is_the_line_with_its_number(lines):
    snippet = code_snippet("\n".join(lines), 10, "Cart.total", {"total"})
    assert snippet.text == "\n".join(lines[number - 10] for number in snippet.numbers)
    assert len(set(snippet.numbers)) == len(snippet.numbers) <= 10


@pytest.mark.parametrize(
    "answer",
    [
        "We moved the thumbnails out of the main database, where they had been kept since the first prototype and\n"
        "where every team had long expected to find them next to the rows of the products that they illustrate,\n"
        "because a restore took eleven hours (e.g. in March).",
        "We moved the thumbnails out of the main database, where they had been kept since the first prototype and "
        "where every team had long expected to find them next to the rows of the products that they illustrate. "
        "The reason is that a restore took eleven hours.",
    ],
)
def test_a_snippet_has_whole_sentences_with_their_reason(book, repo, answer):
    write(repo / "storage.md", f"# Storage\n\n{FILLER}{answer} {FILLER}")
    assert book.search("why did thumbnails leave the database")[0].snippet.text == " ".join(answer.split())


def test_commands_keep_their_lines_and_highlights_split_nothing(repo):
    commands = "make worker  # twice\n  ./run --worker=2"
    prose = "The worker's log is in var/worker/out.log, see `tail -f worker`:"
    write(repo / "run.md", f"# Run\n\n{prose}\n\n```sh\n{commands}\n```\n")
    assert run_json(repo, "search", "worker")[0]["snippet"] == f"{prose}\n{commands}"
    text = run(repo, "search", "worker", "--text").stdout
    assert re.findall("«(.*?)»", text) == ["worker's", "var/worker/out.log", "`tail -f worker`"]


STEPS = "        self.steps += 1\n" * 12
PARCELS = f"""import math


class Parcel:
    # A label may say <b>anything</b>.
    @cached
    def postage(self, zone):
{STEPS}        if zone.is_island:
            return self.price + FERRY_SURCHARGE
        return self.price
"""


def test_a_code_hit_is_a_symbol_with_its_signature_and_the_lines_that_matter(book, repo):
    write(repo / "src/parcel.py", PARCELS.replace("\n", "\r\n"))
    query, lines = "ferry surcharge for islands", PARCELS.split("\n")
    hit = book.search(query, kinds="code")[0]
    assert (hit.symbol, hit.location, hit.snippet.numbers[0]) == ("Parcel.postage", "src/parcel.py:5-22", 7)
    assert {20, 21} <= set(hit.snippet.numbers) and len(hit.snippet.numbers) == 5
    data = run_json(repo, "search", query, "--kind", "code")[0]
    assert (data["symbol"], data["startLine"], data["endLine"]) == ("Parcel.postage", 5, 22)
    assert data["snippet"].split("\n") == [lines[number - 1] for number in data["snippetLines"]]
    with agent_in_process(repo) as client:
        texts = [client.call("search", query=query), run(repo, "search", query, "--text").stdout]
        texts += [client.call("get", id=name) for name in (hit.id, hit.location)]
    for text in texts:
        assert "src/parcel.py:5-22" in text
        assert f" 7  {lines[6]}\n" in text and f"21  {lines[20]}\n" in text


def test_code_cannot_steer_a_terminal(repo):
    write(repo / "bell.py", 'def ring():\n    return "\x1b[2J\u202e"\n')
    for command in (("search", "ring"), ("get", "bell.py::ring")):
        assert 'return "\ufffd[2J\ufffd"' in run(repo, *command, "--text").stdout


def test_a_commit_is_shown_with_its_files_however_many(book, repo):
    for number in range(120):
        write(repo / f"art/{number:03}.png", b"\0")
    commit_all(repo, "Import the artwork")
    write(repo / "src/größe.py", "SIZE = 1\n")
    commit_all(repo, "Measure parcels")
    small, large = (book.search(query, kinds="commit")[0] for query in ("measure parcels", "artwork"))
    assert "files: src/größe.py" in run(repo, "search", "measure parcels", "--text").stdout
    assert run_json(repo, "search", "measure parcels", "--kind", "commit")[0]["files"] == ["src/größe.py"]
    assert book.get(small.short_id).text().endswith("Changed 1 file\n  src/größe.py")
    assert len(book.get(large.id).to_json()["files"]) == 120
    assert book.get(large.id).text().endswith("art/099.png\n  … and 20 more")


def test_an_agent_gets_no_more_than_its_client_takes_and_a_count_of_the_rest(indexed, repo):
    indexed(*((f"r{n}", f"Refund {n} was paid late. {FILLER}") for n in range(120)))
    with agent_in_process(repo) as client:
        text = client.call("search", query="late refund", limit=100, explain=True)
    shown = len(re.findall(r"^\d+\. ", text, re.MULTILINE))
    assert limits.ANSWER_CHARACTERS - 2000 < len(text) <= limits.ANSWER_CHARACTERS
    assert f"… and {100 - shown} more hits" in text
    assert "\n100. " in run(repo, "search", "late refund", "-n100", "--explain", "--text").stdout


@pytest.mark.parametrize("mark", ["-", "*", "+", "1.", "12)", "  -"])
def test_list_items_and_paragraphs_start_a_line_and_wrapped_lines_do_not(book, repo, mark):
    items = f"{mark} It stores\n  vectors. It is small.\n{mark} It installs fast"
    write(repo / "why.md", f"# Why\n\nTwo reasons:\n{items}\n\nNothing else - yet.\n")
    snippet, mark = book.search("installs")[0].snippet, mark.strip()
    items = f"{mark} It stores vectors. It is small.\n{mark} It installs fast"
    assert snippet.text == f"Two reasons:\n{items}\nNothing else - yet."
    assert [snippet.text[start:end] for start, end in snippet.highlights] == ["installs"]
