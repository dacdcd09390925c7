"""The checks among a task's steps, such as ``Run: `pytest` `` and `Expected: PASS`, as its criteria."""

import re

from lorebook.board.plans.outline import Outline

_LABEL = r"\s*(?:[-*+] +)?\*{{0,2}}{}\*{{0,2}}[:：]\*{{0,2}}\s*(.*)"
_RUN = re.compile(_LABEL.format("run"), re.I)
_EXPECTED = re.compile(_LABEL.format("expected(?: output| result)?"), re.I)
_STEP = re.compile(r"\W*Step\b", re.I)
# A test that is written first must fail first, which says nothing of the finished task.
_FAILS = re.compile(r"(?<!\b0 )(?<!\bno )(?<!without )(?<!\bzero )(?:\bfail|\berror|\bred\b|失败)", re.I)
_MOST = 10


def expectations(outline: Outline, start: int, end: int) -> list[str]:
    """The last few outcomes that are expected of a command, given after `Run:` or in a code block of one line."""
    found, command = [], ""
    for number in range(start, end):
        line = outline.lines[number]
        if number in outline.quoted:
            if number in outline.fences:
                code = outline.fences[number].strip()
                command = f"`{code}`" if code and "\n" not in code else ""
        elif run := _RUN.match(line):
            command = run[1].strip()
        elif expected := _EXPECTED.match(line):
            if command and expected[1] and not _FAILS.search(expected[1]):
                found.append(f"{command}: {expected[1].strip()}")
            command = ""
        elif _STEP.match(line):
            command = ""
    return list(dict.fromkeys(found))[-_MOST:]
