"""The sentences of a long text that bear on a task."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lorebook.retrieval.snippets import matching_spans, prose_snippet
from lorebook.text.display import one_line
from lorebook.text.passages import sentences

if TYPE_CHECKING:
    from lorebook.embedding.embedder import Embedder
    from lorebook.retrieval.query import Query

_REFERS_BACK = re.compile(r"(?:it|they|this|that|these|those|so|otherwise|instead)\b", re.IGNORECASE)
_PEER = 0.7  # Another sentence is shown if it matches this well, as a share of the best.
_MOST_PEERS = 4
_MOST_EMBEDDED = 24


@dataclass(frozen=True)
class Focus:
    """What a text is read for."""

    query: "Query"
    model: "Embedder | None" = None
    """With one, meaning decides where the task's words single out no sentence."""

    def held_by(self, text: str) -> set[str]:
        return {term for _, _, term in matching_spans(text, self.query.stems)}

    def excerpt(self, text: str, width: int) -> str:
        """One line, with `…` where something is left out. Where no sentence stands out, it is the text's start.

        A search's snippet adds the sentences around the best one, which in an account of a day's work are filler.
        """
        spans = [(part.start, part.end) for part in sentences(text, 0, len(text))]
        said = [one_line(text[start:end]) for start, end in spans]
        if not any(scores := self._scores(said)):
            return one_line(text[: 4 * width], width)
        best_first = sorted(range(len(said)), key=lambda at: -scores[at])
        if len(said[best := best_first[0]]) > width:
            return one_line(prose_snippet(said[best], (0, len(said[best])), self.query.stems).text)
        # A sentence that starts with "it" or "so" belongs with the one before it.
        pairs = [(at - 1, at) for at in (best, best + 1) if 0 < at < len(said) and _REFERS_BACK.match(said[at])]
        peers = [at for at in best_first[:_MOST_PEERS] if scores[at] >= _PEER * scores[best]]
        chosen = {best}
        for at in (*(at for pair in pairs for at in pair), *peers):
            if sum(len(said[taken]) + 1 for taken in chosen | {at}) <= width:
                chosen.add(at)
        parts = [("… " if at and at - 1 not in chosen else "") + said[at] for at in sorted(chosen)]
        return " ".join(parts) + (" …" if max(chosen) < len(said) - 1 else "")

    def _scores(self, said: list[str]) -> list[float]:
        """A word counts for more the rarer it is, in the index and in this text."""
        held = [self.held_by(sentence) for sentence in said]
        uses, rarity = Counter(term for terms in held for term in terms), {t.stem: t.idf for t in self.query.terms}
        scores = [sum(rarity.get(term, 1.0) / uses[term] ** 0.5 for term in terms) for terms in held]
        if not self.model or max(map(len, held), default=0) >= 2 or not 1 < len(said) <= _MOST_EMBEDDED:
            return scores
        from lorebook.retrieval.meaning import cosines_with

        return [max(cosine, 0.0) ** 2 for cosine in cosines_with(self.model, self.query.meaning, said)]
