"""What a plan says about order, in sentences, arrows, tables and diagrams, reduced to "this waits for that".

Both sides are still words here, such as `Setup (Phase 1)` or `T002, T003`. `names.py` finds the tasks that they name.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from lorebook.board.plans.outline import Block

SELF = "this phase"
"""Stands for the task or the group that the text belongs to."""
_LONGEST = 2_000
_TALLEST, _WIDEST = 300, 200
_Words = tuple[int, re.Match[str]]
"""A piece of a drawing, with its row."""
_RIGHT = r"[-=─━]+>|-\.->|[─━]*[→⟶⇒➔➜►▶]"
_BEFORE = rf"{_RIGHT}|\b(?:before|prior to|(?:un)?blocks?|precedes?|enables?|unlocks?|then|followed by"
_BEFORE += r"|(?:prerequisites?|required|needed) (?:for|of|by))\b"
_AFTER = r"←|<-+|依赖于?|\b(?:(?:cannot|can't|\w+ not|don't) (?:\w+ ){1,2}(?:until|before)|until|after|once|follows?"
_AFTER += r"|(?:starts?|begins?) (?:only )?when"
_AFTER += (
    r"|d[eé]pend(?:s|e|ent|ing)? (?:\w+ly )?(?:on|upon|de)|depends|(?:dependenc(?:y|ies)|deps|prerequisites?)(?= ?:)"
)
_AFTER += r"|requires?|needs?(?! to)|blocked (?:by|on)|waits? (?:for|on)|builds? on|rel(?:y|ies) on)\b"
_VERB = re.compile(rf"(?P<after>{_AFTER})|(?P<before>{_BEFORE})", re.I)
_ARROW = re.compile(rf"{_RIGHT}|←|<-+")
_NOT_UNTIL = re.compile(r"\bno (.{1,60}?) (?:work )?(?:can|may|should) (?:begin|start) (?:until|before)\b", re.I)
_DENIAL = re.compile(r"\b(?:no|not|never|none|nothing|neither|may|might|optional(?:ly)?)\b|n't\b|^\W*or\b", re.I)
_BESIDE = re.compile(r"\b(?:but|except|without|independent(?:ly)?|parallel (?:with|to)|alongside|because|so)\b", re.I)
_CLAUSE_END = re.compile(r"[.;。；](?:\s+|$)(?!then\b)|\s[-—–]\s(?!(?:Tasks? |Phase |T)?\d+\b(?! [a-z]))", re.I)
_NAME = r"\b(?:(?:tasks?|phases?|T|US)[ -]?\d|\d+\.\d)"
_ONLY_NAMES = re.compile(rf"{_NAME}(?:[\d\W]|tasks?|phases?|and|to|T|US|(?<=\d)[a-z])*|final phase", re.I)
_STEP = re.compile(r"\W*(?:wave|batch|round|step|level|layer) ?\d+[^:]{0,40}:(.*)", re.I)
_STROKE = re.compile(r"[<◄◀←]?(?:[─-╿↓▼⬇↘|]|\+?-{2,}\+?|(?<!\S)v(?!\S))+[>→►▶]?|^\s*(?:→|->)|(?:→|->)\s*$")
_WORDS = re.compile(r"\S+(?: \S+)*")
_OPEN_UP, _OPEN_DOWN = "│┃║|+├┤┼┴└┘╰╯↓▼⬇↘v", "│┃║|+├┤┼┬┌┐╭╮↓▼⬇↘v"
_NODE = re.compile(r"\b(\w+)[\[({]+\"?([^\[\](){}\"]*)[^\]>]*?[\])}]+")


@dataclass(frozen=True)
class Wait:
    later: str
    earlier: str
    arrow: bool = False


def waits(text: str, subject: str = "") -> Iterator[Wait]:
    """The waits in a line. `subject` is what a clause such as `depends on T001` speaks of."""
    text = _NOT_UNTIL.sub(r"all \1 after", unmarked(text[:_LONGEST]))
    text = re.sub(r"\(([^()]*)\)", _aside, text)
    for clause in _CLAUSE_END.split(text):
        if re.match(r"\W*or\b", clause, re.I):
            continue
        head, colon, rest = clause.partition(":")
        if colon and not _VERB.search(head + colon):
            subject, clause = head, rest
        yield from _clause_waits(clause, subject)
        subject = subject or _VERB.split(clause)[0]


def _aside(match: re.Match[str]) -> str:
    """Brackets stay if they name tasks or state an order. Others are remarks."""
    inner = match[1].strip()
    if _ONLY_NAMES.fullmatch(inner) or re.fullmatch(_NAME + r"\S*", inner):
        return f"({inner.replace(',', ' &')})"
    return f" {inner}" if _VERB.match(inner) and re.search(rf"{_NAME}|\d$", inner, re.I) else ""


def _clause_waits(clause: str, subject: str) -> Iterator[Wait]:
    verbs = list(_VERB.finditer(clause))
    if not verbs:
        return
    left = clause[: verbs[0].start()]
    first = ""
    for verb, following in zip(verbs, [*verbs[1:], None], strict=True):
        if _DENIAL.search(left.rpartition(",")[2]):
            return
        right = clause[verb.end() : following.start() if following else None]
        arrow, rest = bool(_ARROW.fullmatch(verb[0])), right
        if not first and not left.strip() and verb[0].lower() in ("after", "once", "before") and not subject:
            right, left, *_ = [*re.split("[,:]", right), ""]  # After T001, do T002.
        elif following and not _ARROW.fullmatch(following[0]) and following[0].lower() != "then":
            # `T2 needs T1 and blocks T3` goes on about T2. `T2 needs T1, T4 needs T3` starts again.
            if joined := re.fullmatch(r"(.*)(?:,|\band\b|\bbut\b)(.*)", right):
                right, rest = joined[1], joined[2] if re.search(r"\d|[A-Z][a-z]|no", joined[2]) else ""
        elif following and arrow and (joined := re.fullmatch(r"(.*),(.*)", right)) and _is_pair_list(clause):
            right, rest = joined[1], joined[2]
        # The subject comes last, for when the words before the verb name nothing: `US2: each can start after US1`.
        left = f"{_BESIDE.split(left)[0]}\n{subject}" if not first else left or first
        first = first or left
        right = _DENIAL.split(_BESIDE.split(right)[0])[0]
        if right.strip(" :"):
            yield Wait(left, right, arrow) if verb["after"] else Wait(right, left, arrow)
        left = rest


def _is_pair_list(clause: str) -> bool:
    """Whether it is like `T1 → T2, T1 → T3`, where a name comes twice, and so not one chain."""
    names = re.findall(r"\w*\d[\w.]*", clause)
    return len(names) > len(set(names))


def unmarked(text: str) -> str:
    """Without the marks of emphasis and code."""
    return re.sub(r"[*`]|(?<!\w)_+|(?<!_)_+(?!\w)", "", text).strip()


def is_free_of_order(text: str) -> bool:
    """Whether a line with no waits in it says that there are none."""
    return bool(
        _DENIAL.search(text) or re.search(r"parallel|independent|together|immediate|any order|\[P\]|∥|并行", text, re.I)
    )


def unread_clauses(text: str) -> Iterator[str]:
    """The clauses that set two labels side by side with no known verb, such as `T002 feeds T003`."""
    for clause in _CLAUSE_END.split(re.sub(r"\([^()]*\)", "", unmarked(text))):
        related = re.search(r"\bT\d+ (?!(?:and|to|through|or) )(?:[a-z]+ ){1,3}T\d", clause)
        if related and not _VERB.search(related[0]) and not is_free_of_order(related[0]):
            yield clause


def lines_of(block: Block) -> Iterator[tuple[int, str]]:
    """A block's statements with their line numbers. Tables and diagrams are put as sentences and arrows."""
    lines = [line[:_LONGEST] for line in block.text.split("\n")]
    if block.is_code:
        read = _mermaid if re.match(r"\s*(?:graph|flowchart)\b", block.text) else _drawing
        yield from read(lines, block.start + 2)
    elif len(lines) > 2 and re.fullmatch(r"[\s|:-]+", lines[1]):
        yield from _table(lines, block.start + 1)
    elif block.item:
        yield block.start + 1, " ".join(block.text.split())[:_LONGEST]
    else:
        start, text = 0, ""
        for at, line in enumerate(map(str.strip, lines)):
            unfinished = re.search(r"(?:[,→>(]|\b(?:on|and|by|before|after|blocks))$", text[-9:])
            if text and not (unfinished or line[:1].islower() or _ARROW.match(line)):
                yield block.start + 1 + start, text
                start, text = at, ""
            text = f"{text} {line}".strip()[:_LONGEST]
        yield block.start + 1 + start, text


def _table(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    head, _, *rows = ([unmarked(cell) for cell in line.strip().strip("|").split("|")] for line in lines)
    verbs = [_column_verb(name) for name in head]
    for number, row in enumerate(rows, first + 2):
        name = f"{head[0]} {row[0]}" if row[0].isdecimal() else row[0]
        cells = [cell if cell.strip("-—– ") else "none" for cell in row]
        said = [f"{verb} {cell}" for verb, cell in zip(verbs[1:], cells[1:], strict=False) if verb]
        if said := said or [cell for cell in row[1:] if _VERB.search(cell) or step_of(f"{name}: {cell}")]:
            yield number, f"{_caption(name)}: {'; '.join(said)}"


def _column_verb(name: str) -> str:
    if re.search(r"blocks|before|enables|dependents", name, re.I):
        return "blocks"
    return "depends on" if re.search(r"depend|blocked|requires|prereq|after|needs", name, re.I) else ""


def _mermaid(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    """Mermaid gives each node's text once, and after that only its id."""
    names = {node[1]: node[2] for line in lines for node in _NODE.finditer(line)}
    for number, line in enumerate(lines, first):
        bare = re.sub(r"\|[^|]*\|", "", _NODE.sub(r"\1", line))
        if _ARROW.search(bare):
            yield number, re.sub(r"\w+", lambda word: _node_name(word[0], names.get(word[0], "")), bare)


def _drawing(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    """In a text drawing, joined lines lead from the words left of them or above them to those right or below."""
    words = [list(_WORDS.finditer(_blanked(_STROKE, line))) for line in lines]
    attached: set[tuple[int, int]] = set()
    for strokes in _joined_strokes(lines):
        sources: list[_Words] = []
        targets: list[_Words] = []
        for row, stroke in strokes:
            for found in words[row]:
                if found.end() <= stroke.start() and not lines[row][found.end() : stroke.start()].strip():
                    if stroke[0][0] not in "│┃║|├└┌↓▼v":
                        (targets if stroke[0][0] in "<◄◀←" else sources).append((row, found))
                elif 0 <= found.start() - stroke.end() <= 1 and stroke[0][-1] not in "│┃║|┤┘┐↓▼v":
                    (sources if stroke[0][0] in "<◄◀←" and stroke[0][-1] in "─-" else targets).append((row, found))
            for column, sign in enumerate(stroke[0], stroke.start()):
                if sign in _OPEN_UP or (
                    sign in "→>" and not lines[row][: stroke.start()].strip() and len(stroke[0].strip()) < 3
                ):
                    sources += _words_at(lines, row - 1, column, _OPEN_DOWN)
                if sign in _OPEN_DOWN:
                    targets += _words_at(lines, row + 1, column, _OPEN_UP)
        starts, ends = ({(row, found.start()): found[0] for row, found in side} for side in (sources, targets))
        # Words that are at both ends have a frame around them.
        if starts and ends and starts.keys().isdisjoint(ends):
            earlier = " & ".join(_caption(_ARROW.split(text)[-1]) for text in starts.values())
            yield from (
                (first + row, f"{earlier} → {_caption(_ARROW.split(text)[0])}") for (row, _), text in ends.items()
            )
            attached |= {*starts, *ends}
    for row, line in enumerate(words):
        yield from (
            (first + row, found[0]) for found in line if (row, found.start()) not in attached or _VERB.search(found[0])
        )


def _joined_strokes(lines: list[str]) -> list[list[_Words]]:
    """The runs of line-drawing signs with their rows, in sets that touch from row to row."""
    sets: list[list[_Words]] = []
    above: dict[int, list[_Words]] = {}
    for row, line in enumerate(lines[:_TALLEST]):
        below: dict[int, list[_Words]] = {}
        for stroke in _STROKE.finditer(line[:_WIDEST]):
            sets.append(joined := [(row, stroke)])
            signs = list(enumerate(stroke[0], stroke.start()))
            for other in (above[column] for column, sign in signs if sign in _OPEN_UP and column in above):
                if other is not joined:
                    joined += other
                    other.clear()
                    for ends in (above, below):
                        ends.update({column: joined for column, found in ends.items() if found is other})
            below |= {column: joined for column, sign in signs if sign in _OPEN_DOWN}
        above = below
    return [joined for joined in sets if joined]


def _words_at(lines: list[str], row: int, column: int, onward: str) -> list[_Words]:
    """The words that a stroke points at. There are none if it goes on in that row, with one of the `onward` signs."""
    if not 0 <= row < len(lines) or lines[row][column : column + 1] in set(onward) - {"v", "+"}:
        return []
    pieces = list(_WORDS.finditer(_blanked(_ARROW, _blanked(_STROKE, lines[row]))))
    return [(row, found) for found in pieces if len(pieces) == 1 or found.start() - 1 <= column <= found.end()]


def _blanked(pattern: re.Pattern[str], line: str) -> str:
    return pattern.sub(lambda found: "\t" * len(found[0]), line)


def _caption(text: str) -> str:
    """The words that name a node or a row: `Phase 1` for `Phase 1: Setup`."""
    name = text.partition(":")[0] if re.match(r"[^:(]*\d[^:(]*:", text) else text.replace(":", " ")
    return name.strip()


def _node_name(key: str, text: str) -> str:
    return key if re.fullmatch(r"(?:T|US)\d+", key) or not text else re.split(r":|<br", text)[0]


def waves(block: Block) -> list[Wait] | None:
    """Kiro's `{"waves": [{"tasks": ["1.1"]}, ...]}`, where each wave waits for the one before. None for other text."""
    try:
        found = json.loads(block.text)["waves"]
        names = {str(wave.get("id", wave.get("wave"))): ", ".join(map(str, wave["tasks"])) for wave in found}
        stages = [(wave, ", ".join(map(str, wave["tasks"]))) for wave in found if wave["tasks"]]
        return [
            Wait(tasks, earlier)
            for (_, before), (wave, tasks) in pairwise(stages)
            for earlier in [
                names[str(key)] for key in wave.get("depends_on", wave.get("dependsOn", ())) if str(key) in names
            ]
            or [before]
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def step_of(line: str) -> str:
    """What a line such as `Wave 2: T003, T004` lists."""
    return step[1] if (step := _STEP.match(unmarked(line))) else ""
