"""What a call answers, in the two forms that front ends show."""

from dataclasses import dataclass
from typing import Any, Protocol


class Result(Protocol):
    def to_json(self) -> Any: ...

    def text(self) -> str: ...


@dataclass(frozen=True)
class Answer:
    """A result whose forms are ready."""

    json: Any
    words: str = ""
    value: Any = None
    """What it is about, such as the memory, the task, or a list of them."""

    def to_json(self) -> Any:
        return self.json

    def text(self) -> str:
        return self.words
