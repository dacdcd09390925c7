"""An assembled context, with the account of how it was chosen."""

from dataclasses import asdict, dataclass
from typing import Any

from lorebook.model.record import short_id
from lorebook.text.display import one_line


@dataclass(frozen=True)
class Choice:
    """What became of one candidate."""

    id: str
    title: str
    section: str
    shown: str
    """`full`, `short` or `line`; or, if left out, `no room`, `duplicate` or `irrelevant`."""
    score: float
    why: str

    @property
    def selected(self) -> bool:
        return self.shown in ("full", "short", "line")


@dataclass(frozen=True)
class Context:
    text: str
    tokens: int
    """The estimate for the whole text, which is at most the budget."""
    budget: int
    choices: tuple[Choice, ...] = ()
    """Best first. With `explain`, the hits that were judged irrelevant follow."""
    stale_ids: tuple[str, ...] = ()
    conflicts: tuple[dict[str, Any], ...] = ()
    warnings: tuple[str, ...] = ()
    explained: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def selected_ids(self) -> list[str]:
        return [choice.id for choice in self.choices if choice.selected]

    @property
    def omitted_ids(self) -> list[str]:
        """What belonged in the context and found no room."""
        return [choice.id for choice in self.choices if choice.shown == "no room"]

    def explanation(self) -> str:
        lines = [f"{self.tokens:,} of {self.budget:,} tokens used."]
        for choice in self.choices:
            lines.append(f"{choice.shown:10} {choice.score:.2f} [{one_line(short_id(choice.id))}] {choice.title}")
            lines.append(f"{'':15} {choice.why}")
        return "\n".join(lines)

    def report(self) -> str:
        """The text, followed by the explanation if one was asked for. That is outside the budget."""
        return f"{self.text}\n\n## WHY\n{self.explanation()}".lstrip() if self.explained else self.text

    def to_json(self) -> dict[str, Any]:
        data = {
            "context": self.text,
            "selectedIds": self.selected_ids,
            "omittedIds": self.omitted_ids,
            "conflicts": list(self.conflicts),
            "warnings": list(self.warnings),
            "staleIds": list(self.stale_ids),
            "budget": self.budget,
            "estimatedTokens": self.tokens,
        }
        return data | ({"choices": [asdict(choice) for choice in self.choices]} if self.explained else {})
