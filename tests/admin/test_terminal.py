"""The command in a real shell, on a real terminal and in a real pipe."""

import os
import shutil
import subprocess
import sysconfig
from contextlib import suppress

import pytest

from tests.support import COMMAND, run, store, write

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal and POSIX pipes")


@pytest.fixture
def stored(book, repo, monkeypatch):
    monkeypatch.chdir(repo)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("LOREBOOK_OFF", "vector,rescore")
    return store(book, {"title": "Prices are in cents", "tags": ["billing", "money"]})[0]


def on_terminal(*arguments, typed=b"", **environment):
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    output = b""
    with subprocess.Popen([*COMMAND, *arguments], env=os.environ | environment, **streams):
        os.close(theirs)
        os.write(ours, typed)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output.decode()


@pytest.mark.parametrize("arguments", [("search", "prices"), ("topics",)])
def test_no_color_switches_colour_off(stored, arguments):
    assert "\x1b[" in on_terminal(*arguments)
    plain = on_terminal(*arguments, NO_COLOR="1")
    assert "\x1b" not in plain and ("cents" in plain or "billing" in plain)


@pytest.mark.parametrize("arguments", [("search", "prices"), ("list", "--text"), ("--help",), ("completion", "bash")])
def test_a_closed_pipe_ends_a_command_quietly(stored, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_purge_asks_first_on_a_terminal(stored):
    assert "Prices are in cents" in on_terminal("purge", stored.record.short_id, typed=b"n\n")
    assert stored.path.exists()
    on_terminal("purge", stored.record.short_id, typed=b"y\n")
    assert not stored.path.exists()


def test_a_broken_record_can_be_purged_on_a_terminal(stored):
    write(stored.path, "<<<<<<< HEAD\n" + stored.path.read_text())
    assert "broken or gone" in on_terminal("purge", stored.record.short_id, typed=b"y\n")
    assert not stored.path.exists()


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_a_script(repo, shell):
    assert f"_LOREBOOK_COMPLETE={shell}_complete" in run(repo, "completion", shell).stdout


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(("line", "word"), [("doc", "doctor"), ("doctor --f", "--fix"), ("init cur", "cursor")])
def test_bash_completes_commands_options_and_clients(monkeypatch, line, word):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    script = f"""eval "$(lorebook completion bash)"
        COMP_WORDS=(lorebook {line}); COMP_CWORD={len(line.split())}
        _lorebook_completion lorebook; echo "${{COMPREPLY[@]}}" """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == [word]
