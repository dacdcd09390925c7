"""`lorebook --help` leads with the commands of daily use, and leaves none out."""

import re

import click

from lorebook.cli.main import cli
from tests.support import run


def listed(repo):
    return re.findall(r"^  ([a-z]+)  +(.*)", run(repo, "--help").stdout, re.MULTILINE)


def test_the_ten_commands_of_daily_use_come_first(repo):
    first = [name for name, _ in listed(repo)[:10]]
    assert first == ["search", "about", "context", "get", "create", "board", "status", "init", "index", "ui"]


def test_every_command_is_listed_once_with_a_whole_sentence(repo):
    assert [name for name, _ in listed(repo)] == cli.list_commands(click.Context(cli))
    assert [name for name, summary in listed(repo) if summary.endswith("...") or not summary.endswith(".")] == []
