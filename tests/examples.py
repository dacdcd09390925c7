"""Runs the examples of a page of the manual, in order, and compares what they print with what the page shows.

A block's language says what is done with it:

    console  Each `$ ` command runs on a terminal, and must print the lines below it. A command goes on after a
             backslash, or in lines that start with `>`. It must exit with 0.
    pycon    Each `>>> ` statement must print the lines below it, as in doctest.
    sh       The block shows no output, and each command must succeed. One that needs a network or keeps running only
             has its options checked, and those of other programs are skipped.
    python   The block shows no output, and must succeed.

Shown output must be the real output, character for character, except for these:

    ...             Any text within a line. Alone on a line, any number of lines.
    An id           Eight or more hexadecimal digits stand for any id, but for the same one throughout the page. Later
                    commands get the real id in its place.
    A date          Any date.
    A score         A number with two or three decimals may be off by 0.1, since processors round differently.
    /home/you/shop  The folder that the examples run in.
"""

import doctest
import io
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout, suppress

FOLDER = "/home/you/shop"
ID = r"\b[0-9a-f]{8,}\b"
DATE = r"\d{4}-\d\d-\d\d"
SCORE = r"\b\d\.\d{2,3}\b"
VARYING = re.compile(rf"(^\.\.\.\n|\.\.\.|{FOLDER}|{DATE}|{ID}|{SCORE})", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*\n(?:>.*\n)*)((?:(?!\$ ).*\n)*)", re.MULTILINE)
OTHER_PROGRAMS = re.compile(r"(uv|cd|claude|curl|export|pg_dump|python) ")
ONLY_CHECKED = re.compile(r"lorebook (serve|ui|hub|fit|eval DATA|index --github)\b")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


class Reader:
    """Someone who follows a page from top to bottom, in one folder."""

    def __init__(self, folder):
        self.folder = folder
        self.ids = {}
        self.variables = {}

    def follow(self, text):
        """What went differently than the text says."""
        found = re.findall(r"^```(console|pycon|sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        return [fault for language, block in found for fault in getattr(self, f"_{language}")(block)]

    def _console(self, block):
        assert block.startswith("$ "), block
        for command, shown in COMMAND.findall(block):
            command = re.sub(r"(?m)^> ?", "", command)
            code, printed = self._on_terminal(re.sub(ID, lambda found: self.ids.get(found[0], found[0]), command))
            if not self._matches(shown, printed) or code:
                yield f"$ {command}The page shows:\n{shown}It exited with {code}, and printed:\n{printed}"

    def _pycon(self, block):
        for example in doctest.DocTestParser().get_examples(block):
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(example.source, "<manual>", "single"), self.variables)
            if not self._matches(example.want.replace("<BLANKLINE>", ""), printed.getvalue()):
                yield f">>> {example.source}The page shows:\n{example.want}It printed:\n{printed.getvalue()}"

    def _sh(self, block):
        for line in block.replace("\\\n", "").splitlines():
            command = line.replace("uv run lorebook", "lorebook")
            if not OTHER_PROGRAMS.match(command):
                yield from self._succeeds("sh", "-c", command + " --help" * bool(ONLY_CHECKED.match(command)))

    def _python(self, block):
        return self._succeeds(sys.executable, "-c", block)

    def _succeeds(self, *program):
        done = subprocess.run(program, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            yield f"{program[-1]}\nIt exited with {done.returncode}:\n{done.stderr}"

    def _on_terminal(self, command):
        """Lorebook prints JSON into a pipe, and the manual shows what a person sees."""
        screen, terminal = os.openpty()
        streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
        with subprocess.Popen(["sh", "-c", command], cwd=self.folder, **streams) as process:
            os.close(terminal)
            printed = b""
            with os.fdopen(screen, "rb", 0) as reading, suppress(OSError):  # Linux ends a terminal with an error.
                while chunk := reading.read(4096):
                    printed += chunk
        return process.returncode, printed.decode().replace("\r\n", "\n")

    def _matches(self, shown, printed):
        pieces = VARYING.split(shown)
        varying = pieces[1::2]
        pattern = "".join(f"({self._pattern(p)})" if n % 2 else re.escape(p) for n, p in enumerate(pieces))
        if not (found := re.fullmatch(pattern, printed)):
            return False
        for said, real in zip(varying, found.groups(), strict=True):
            if re.fullmatch(ID, said) and self.ids.setdefault(said, real) != real:
                return False
            if re.fullmatch(SCORE, said) and abs(float(said) - float(real)) > 0.1:
                return False
        return True

    def _pattern(self, piece):
        if re.fullmatch(ID, piece):
            return f"[0-9a-f]{{{len(piece)}}}"
        fixed = {"...\n": r"(?:.*\n)*?", "...": ".*?", FOLDER: re.escape(str(self.folder))}
        return fixed.get(piece) or (DATE if re.fullmatch(DATE, piece) else SCORE)
