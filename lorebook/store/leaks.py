"""Credentials that a store already holds outside a record's fields: in its history, and in its file's name."""

import json
from contextlib import suppress
from typing import Any

from lorebook.store.record_file import slug_of
from lorebook.text.secrets import mask_secrets


def masked_history(text: str, found: set[str]) -> str:
    """A history's text with credentials masked. Lines that hold none stay as they are, for git to merge."""
    return "\n".join(_masked_line(line, found) for line in text.split("\n"))


def name_holds_secret(name: str, title: str, history: str) -> bool:
    """Whether a record's file was named after a title, its present one or an earlier one, that held a credential."""
    titles = [title]
    for line in history.split("\n"):
        with suppress(ValueError, RecursionError, LookupError, TypeError):
            titles.append(str(json.loads(line)["changes"]["title"]["from"]))
    slugs = ((slug_of(title), slug_of(mask_secrets(title, set()))) for title in titles)
    return any(plain in name and masked not in name for plain, masked in slugs if plain != masked)


def _masked_line(line: str, found: set[str]) -> str:
    try:
        event: Any = json.loads(line)
        masked = mask_secrets(event, found)
    except (ValueError, RecursionError):
        return str(mask_secrets(line, found))
    return line if masked == event else json.dumps(masked, ensure_ascii=False)
