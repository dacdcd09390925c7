"""A result in both of its forms."""

from typing import Any, NamedTuple


class Answer(NamedTuple):
    data: Any
    """Ready for JSON."""
    text: str
