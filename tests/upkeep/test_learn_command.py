from click.testing import CliRunner

from lorebook.cli.main import cli
from tests.support import run


def test_a_piped_lesson_is_read_as_utf8(book, repo):
    run(repo, "learn", "-", stdin="Größe first\r\nthen the rest\r\n".encode("utf-8-sig"))
    assert "not UTF-8" in run(repo, "learn", "-", stdin="Größe".encode("latin-1"), ok=False).stderr
    assert [stored.record.statement for stored in book.learnings.list()] == ["Größe first\nthen the rest"]


def test_a_lesson_for_the_user_store_needs_no_project(book):
    assert CliRunner().invoke(cli, ["learn", "I review tests first", "--user"]).exit_code == 0
    assert [stored.origin for stored in book.learnings.list()] == ["user"]
