"""Tokens: who may use the hub, and which repositories each may see."""

import re
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from lorebook.errors import InvalidInput, NotFound
from lorebook.hub.database import Database
from lorebook.hub.repositories import COLUMNS, Repositories, Repository
from lorebook.operations.access import Refused
from lorebook.store.remotes import address_of
from lorebook.text.display import one_line

EVERY = "*"
_NAME = re.compile(r"\w[\w .@+-]{0,59}")
_VISIBLE = f"""SELECT {COLUMNS} FROM repositories
    WHERE %s OR id IN (SELECT repository FROM grants WHERE token = %s) ORDER BY name"""


@dataclass(frozen=True)
class Member:
    """The holder of a token. Every request reaches a repository through this, and so only one of its own."""

    name: str
    read_only: bool
    sees_all: bool
    repositories: tuple[Repository, ...]

    @property
    def names(self) -> list[str]:
        return [repository.name for repository in self.repositories]

    def repository(self, name: str) -> Repository:
        """An unknown repository and a forbidden one get the same answer."""
        for repository in self.repositories:
            if repository.name == name.strip().lower():
                return repository
        raise NotFound(f"the hub has no repository named {one_line(name, 100)!r} for this token")

    def at(self, addresses: Sequence[str]) -> Repository | None:
        """The repository at the first of these addresses that has one. Of two at one address, the older."""
        known = {address_of(r.url): r for r in sorted(self.repositories, key=lambda r: -r.id)}
        return next((known[address] for address in addresses if address in known), None)

    def require_writing(self) -> None:
        if self.read_only:
            raise Refused("this token is read-only")

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "repos": self.names, "allRepos": self.sees_all, "readOnly": self.read_only}

    def text(self) -> str:
        seen = "every repository" if self.sees_all else ", ".join(self.names) or "no repository"
        return f"{self.name}  {seen}" + "  (read-only)" * self.read_only


def digest_of(token: str) -> str:
    """A token is 256 random bits, so a quick hash is enough."""
    return sha256(token.encode()).hexdigest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, repositories: Collection[str], *, read_only: bool = False) -> tuple[Member, str]:
        """The new member and their token, which is not kept. `*` stands for all repositories, later ones too."""
        if not _NAME.fullmatch(name := name.strip()):
            raise InvalidInput("a token's name has up to 60 letters, digits, spaces and the signs . @ + - _")
        if not repositories:
            raise InvalidInput(f"name the token's repositories with --repos A,B, or all with --repos '{EVERY}'")
        ids = [repository.id for repository in Repositories(self._database).named(set(repositories) - {EVERY})]
        token = f"lorebook_{secrets.token_urlsafe(32)}"
        sql = """WITH added AS (INSERT INTO tokens(name, digest, read_only, sees_all) VALUES (%s, %s, %s, %s)
                ON CONFLICT DO NOTHING RETURNING id),
            granted AS (INSERT INTO grants SELECT id, unnest(%s::int[]) FROM added) SELECT id FROM added"""
        if not self._database.rows(sql, name, digest_of(token), read_only, EVERY in repositories, ids):
            raise InvalidInput(f"there is already a token named {name!r}; revoke it, or choose another name")
        return self._members("name = %s", name)[0], token

    def all(self) -> list[Member]:
        return self._members("true")

    def revoke(self, name: str) -> None:
        """It stops working at once, on every replica. Its claims stay until they are released."""
        name = name.strip()
        if not (_NAME.fullmatch(name) and self._database.rows("DELETE FROM tokens WHERE name = %s RETURNING 1", name)):
            raise NotFound(f"there is no token named {one_line(name, 80)!r}; `lorebook hub token list` shows them")

    def holder(self, token: str) -> Member | None:
        return next(iter(self._members("digest = %s", digest_of(token))), None)

    def _members(self, condition: str, *values: str) -> list[Member]:
        rows = self._database.rows
        found = rows(f"SELECT id, name, read_only, sees_all FROM tokens WHERE {condition} ORDER BY name", *values)
        return [
            Member(name, read_only, sees_all, tuple(Repository(*row) for row in rows(_VISIBLE, sees_all, key)))
            for key, name, read_only, sees_all in found
        ]
