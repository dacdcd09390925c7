"""The repositories that a hub serves, and the addresses from which it may fetch them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lorebook.errors import InvalidInput, NotFound
from lorebook.hub.database import Database
from lorebook.index.postgres.index import PostgresIndex
from lorebook.store.files import user_path
from lorebook.store.remotes import address_of
from lorebook.text.display import one_line

PROTOCOLS = ("https", "http", "ssh", "git", "file")
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")
_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)://(?:(?P<user>[^/]*)@)?(?P<host>[^/@]*)(?P<path>/.*)?")
_HOST = re.compile(r"(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(?::\d*)?")
_SHORT_SSH = re.compile(r"(?:\w[\w.+-]*@)?\w[\w.-]+:(?![:-])[^@]+")
_URL_CHARACTERS = 2000
COLUMNS = "id, name, url, key::text, commit, synced, problem"


@dataclass(frozen=True)
class Repository:
    id: int
    name: str
    url: str = field(repr=False)
    """It may hold credentials. Print `shown_url`."""
    key: str
    """Names its mirrors. No other repository of any hub has it."""
    commit: str
    """The one that searches show. Empty before the first sync."""
    synced: datetime | None
    """When the hub last found itself up to date."""
    problem: str
    """Why the last sync failed, if it did."""

    @property
    def shown_url(self) -> str:
        return without_credentials(self.url, self.url)

    def to_json(self) -> dict[str, Any]:
        synced = self.synced.isoformat(timespec="seconds") if self.synced else None
        state = {"commit": self.commit or None, "synced": synced, "problem": self.problem or None}
        return {"name": self.name, "url": self.shown_url, **state}

    def text(self) -> str:
        state = f"at {self.commit[:10]}" if self.commit else "not synced yet"
        return f"{self.name}  {self.shown_url}  {state}" + (f"; last sync failed: {self.problem}" * bool(self.problem))


class Repositories:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, url: str, name: str | None = None) -> Repository:
        """Register a repository, and queue its first sync. Its name defaults to the last part of its address."""
        url = checked_url(url)
        last = re.split(r"[/:\\]", re.sub(r"[/\\]*\.git$", "", url.rstrip("/")))[-1].rpartition("@")[2]
        if not _NAME.fullmatch(name := (last if name is None else name).strip().lower()):
            rule = "up to 100 letters, digits, dots, dashes and underscores, and starts with a letter or a digit"
            raise InvalidInput(f"{one_line(name, 80)!r} cannot name a repository: a name (--name) has {rule}")
        if same := next((known for known in self.all() if address_of(known.url) == address_of(url)), None):
            raise InvalidInput(f"the hub already has that repository, as {same.name!r}")  # Claims must have one home.
        sql = f"""WITH
            added AS (INSERT INTO repositories(name, url) VALUES (%s, %s) ON CONFLICT DO NOTHING RETURNING *),
            indexed AS (INSERT INTO indexes(repository) SELECT id FROM added),
            queued AS (INSERT INTO sync_jobs(repository) SELECT id FROM added) SELECT {COLUMNS} FROM added"""
        if not (rows := self._database.rows(sql, name, url)):
            raise InvalidInput(f"the hub already has a repository named {name!r}; choose another name with --name")
        return Repository(*rows[0])

    def remove(self, name: str) -> Repository:
        """Forget a repository and all that the hub holds of it."""
        repository = self.get(name)
        index = PostgresIndex(self._database.connection, {repository.id: ""}, Path())
        with index.writing() as db:  # This waits for a sync that is under way.
            index.erase()
            db.rows("DELETE FROM repositories WHERE id = %s", repository.id)
        return repository

    def all(self) -> list[Repository]:
        return [Repository(*row) for row in self._database.rows(f"SELECT {COLUMNS} FROM repositories ORDER BY name")]

    def named(self, names: Collection[str]) -> list[Repository]:
        """In the order of their names. The error for an unknown one tells nothing of any other."""
        wanted = sorted({name.strip().lower() for name in names})
        sql = f"SELECT {COLUMNS} FROM repositories WHERE name = ANY(string_to_array(%s, ' ')) ORDER BY name"
        found = [Repository(*row) for row in self._database.rows(sql, " ".join(filter(_NAME.fullmatch, wanted)))]
        if unknown := set(wanted) - {repository.name for repository in found}:
            raise NotFound(f"the hub has no repository named {one_line(min(unknown), 100)!r}")
        return found

    def get(self, name: str) -> Repository:
        return self.named([name])[0]


def checked_url(given: str) -> str:
    """A URL that git can only fetch from, or a whole path. No error repeats it, as it may hold credentials."""
    url = given.strip()
    if not url or len(url) > _URL_CHARACTERS or not url.isprintable() or url.startswith("-"):
        raise InvalidInput(f"give a git URL or a path: one line of up to {_URL_CHARACTERS:,} characters, not an option")
    if parts := _URL.fullmatch(url):
        if parts["scheme"] not in PROTOCOLS:
            raise InvalidInput(f"a repository's URL starts with one of {', '.join(f'{p}://' for p in PROTOCOLS)}")
        has_host = _HOST.fullmatch(parts["host"]) or (parts["scheme"] == "file" and not parts["host"])
        if not has_host or unquote(parts["user"] or "").startswith("-") or re.search("[?#@]", parts["path"] or "?"):
            raise InvalidInput("that URL needs a plain host and path; in credentials, write / as %2F and @ as %40")
        return url
    if (path := user_path(url)).is_dir():
        if not ((path / ".git").exists() or (path / "HEAD").is_file()):
            raise InvalidInput(f"{path} is not the top folder of a git repository")
        return str(path.resolve())
    if _SHORT_SSH.fullmatch(url):
        return url
    raise InvalidInput("that is neither a folder nor a git URL, like https://HOST/PATH or USER@HOST:PATH")


def without_credentials(text: str, url: str) -> str:
    """The text without what the URL has before its host. A token may stand in the place of the user's name."""
    if not ((parts := _URL.fullmatch(url)) and (user := parts["user"])):
        return text
    text = re.sub(r"(?<=://)[^/\s]*@", "", text.replace(f"{user}@", ""))
    secret = user.partition(":")[2] or ("" if parts["scheme"] == "ssh" else user)
    # A short one is more likely a name that the rest of the text has for its own reasons.
    return text.replace(secret, "***").replace(unquote(secret), "***") if len(secret) >= 8 else text
