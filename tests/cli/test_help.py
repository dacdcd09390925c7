"""`lorebook --help` leads with the commands of daily use, and leaves none out."""

import re
from importlib import import_module
from pkgutil import iter_modules

import lorebook.cli
from tests.support import run


def listed(repo):
    return re.findall(r"^  ([a-z]+)  +(.*)", run(repo, "--help").stdout, re.MULTILINE)


def test_the_ten_commands_of_daily_use_come_first(repo):
    first = [name for name, _ in listed(repo)[:10]]
    assert first == ["search", "about", "context", "get", "create", "board", "status", "init", "index", "ui"]


def test_every_command_is_listed_once_with_a_whole_sentence(repo):
    modules = [import_module(f"lorebook.cli.{module.name}") for module in iter_modules(lorebook.cli.__path__)]
    defined = {value.name for module in modules for name, value in vars(module).items() if name.endswith("_command")}
    assert sorted(name for name, _ in listed(repo)) == sorted(defined)
    assert [name for name, summary in listed(repo) if summary.endswith("...") or not summary.endswith(".")] == []
