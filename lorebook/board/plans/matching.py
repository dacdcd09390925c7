"""Which task of an edited plan is which task on the board.

Numbers shift when tasks are inserted, so they count last. A wrong match is worse than none, as new work would
inherit `done`.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

_SIMILAR = 0.6
_NEARBY = 100
# Strictest first, so that tasks with the same title in different phases keep their own records.
_EXACT = [
    attrgetter(*names.split())
    for names in ("fingerprint group text", "fingerprint group", "fingerprint text", "fingerprint", "title")
]


@dataclass(frozen=True)
class Sketch:
    title: str
    fingerprint: str
    """Of the title as the plan had it, which an edit on the board does not change."""
    label: str
    group: str
    text: str
    done: bool


def match(old: Sequence[Sketch], new: Sequence[Sketch]) -> dict[int, int]:
    """For each position in `new` that has a match, its position in `old`."""
    pairs: dict[int, int] = {}
    for key in _EXACT:
        free: dict[object, list[int]] = defaultdict(list)
        for at in reversed(_left(old, set(pairs.values()))):
            free[key(old[at])].append(at)
        for at in _left(new, set(pairs)):
            if same := free.get(key(new[at])):
                pairs[at] = same.pop()
    return pairs | _match_edited(old, new, pairs)


def _left(sketches: Sequence[Sketch], taken: set[int]) -> list[int]:
    return [at for at in range(len(sketches)) if at not in taken]


def _match_edited(old: Sequence[Sketch], new: Sequence[Sketch], exact: dict[int, int]) -> dict[int, int]:
    olds, news = _left(old, set(exact.values())), _left(new, set(exact))
    if not (olds and news):
        return {}
    titles, texts = _Likeness([s.title for s in (*old, *new)]), _Likeness([s.text for s in (*old, *new)])
    same_plan = len(exact) * 2 >= min(len(old), len(new))
    scored = []
    for rank, n in enumerate(news):
        for o in olds[max(rank - _NEARBY, 0) : rank + _NEARBY]:
            before, after = old[o], new[n]
            title, text = titles.between(o, len(old) + n), texts.between(o, len(old) + n)
            between_same = exact.get(n - 1, -1) == o - 1 and exact.get(n + 1, len(old)) == o + 1
            in_place = between_same or (before.label == after.label and before.label != "")
            # With nothing to compare but a wholly new title, the place decides, unless that would skip the work.
            bare = not (before.text and after.text) and (after.done or not before.done or title >= 0.4)
            if max(title, text) >= _SIMILAR or (in_place and same_plan and (bare or title + text >= 0.5)):
                scored.append((-(title + text + (0.2 if in_place else 0)), n, o))
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for _, n, o in sorted(scored):
        if n not in pairs and o not in taken:
            pairs[n] = o
            taken.add(o)
    return pairs


class _Likeness:
    """The share of two texts' words that both have, where a word that is all over the plan counts for little."""

    def __init__(self, texts: list[str]) -> None:
        self._words = [set(re.findall(r"[\u3040-\u9fff]|[^\W_]+", text.lower())) for text in texts]
        counts = Counter(word for words in self._words for word in words)
        self._weights = {word: 1 / math.sqrt(max(count - 1, 1)) for word, count in counts.items()}
        self._sizes = [sum(self._weights[word] for word in words) for words in self._words]

    def between(self, a: int, b: int) -> float:
        shared = sum(self._weights[word] for word in self._words[a] & self._words[b])
        return 2 * shared / (self._sizes[a] + self._sizes[b]) if shared else 0.0
