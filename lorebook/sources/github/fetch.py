"""Bringing a copy up to date. This is the only use of the network, and it can be stopped at any point."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from lorebook import limits
from lorebook.errors import InvalidInput, NotFound
from lorebook.sources.github.api import PUBLIC, Api, Interrupted, Server
from lorebook.sources.github.copy import Bookmark, Copy
from lorebook.sources.github.thread import REPOSITORY, Remark, Thread, authorship
from lorebook.store.files import short_digest
from lorebook.store.git import COMMIT, run_git
from lorebook.store.project import Project
from lorebook.text.dates import as_instant
from lorebook.text.display import one_line, printable
from lorebook.text.secrets import mask_secrets

Item = dict[str, Any]
_ADDRESS = re.compile(r"(?:\w+://)?(?:[^@/]*@)?([\w.-]+)(?::\d+(?=/))?[:/]/?([^/]+/[^/]+?)(?:\.git)?/?")
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|[\U000e0000-\U000e007f]", re.DOTALL)
_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)
_FULL_PAGES = "per_page=100"
_SAVED_EVERY = 20


def repository_named(project: Project, server: Server, name: str) -> str:
    """`owner/repo` in lower case, from a name or an address; without either, from the clone's remotes."""
    if not name.strip():
        if not (remotes := _remotes(project, server)):
            raise InvalidInput(f"no remote of this clone is on {server.host}; name one, as in `--github OWNER/REPO`")
        return remotes[0]
    if re.fullmatch(REPOSITORY, plain := name.strip().lower(), re.ASCII):
        return plain
    if found := _at_address(name.strip(), server):
        return found
    shown = one_line(mask_secrets(name, set()), 80)
    raise InvalidInput(f"{shown!r} is no repository on {server.host}; give OWNER/REPO, and GH_HOST for another server")


def _remotes(project: Project, server: Server) -> list[str]:
    """A fork's issues are upstream. A remote gives only a name, and never the server."""
    lines = run_git(project.root, "config", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1)).splitlines()
    lines.sort(key=lambda line: (not line.startswith("remote.upstream."), not line.startswith("remote.origin.")))
    return [name for line in lines if (name := _at_address(line.partition(" ")[2], server))]


def _at_address(address: str, server: Server) -> str:
    hosts = (server.host, f"ssh.{server.host}", *([PUBLIC] if os.environ.get("GITHUB_API_URL") else []))
    found = _ADDRESS.fullmatch(address.lower()[: limits.PATH_CHARACTERS])
    return found[2] if found and found[1] in hosts and re.fullmatch(REPOSITORY, found[2], re.ASCII) else ""


def fetch(project: Project, server: Server, copy: Copy, progress: Callable[[str, int, int], None] | None) -> None:
    """Raises `Interrupted` if it could not finish. What was fetched by then is kept."""
    with copy.locked(), closing(Api(server, server.token(project.root))) as api:
        bookmark = copy.bookmark()
        if bookmark.api not in ("", server.api):
            remove = f"`lorebook sources remove github:{copy.repository}`"
            raise InvalidInput(f"{copy.repository} was fetched from {bookmark.api}; for another server, {remove} first")
        bookmark.api, run = server.api, _Fetch(api, copy, bookmark)
        try:
            try:
                run.changes("issues", run.take_issue)
            except NotFound as error:
                raise NotFound(f"{server.host} has no repository {copy.repository}, or {error}") from None
            with suppress(NotFound):  # A repository can have its issues or its pull requests switched off.
                run.changes("issues/comments", run.take_comment)
            with suppress(NotFound):
                run.changes("pulls/comments", run.take_line_comment)
                run.pulls()
            run.details(progress)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise Interrupted(f"{server.api} does not answer as GitHub does ({error!r})") from error
        finally:
            if copy.folder.is_dir():
                bookmark.is_own = _is_own(project, server, copy)
                copy.save(bookmark)


def _is_own(project: Project, server: Server, copy: Copy) -> bool:
    """Whether a remote names it, or the clone has one of its merges. Without remotes, the user's word counts."""
    if copy.repository in _remotes(project, server) or not run_git(project.root, "remote"):
        return True
    merges = "".join(f"{t.merge}\n" for part in copy.parts() for t in copy.threads(part).values() if t.merge)
    return " commit " in run_git(project.root, "cat-file", "--batch-check", stdin=merges)


@dataclass
class _Fetch:
    api: Api
    copy: Copy
    bookmark: Bookmark

    def _path(self, name: str, *query: str) -> str:
        return f"/repos/{self.copy.repository}/{name}?{'&'.join(filter(None, (_FULL_PAGES, *query)))}"

    def changes(self, name: str, take: Callable[[Item], None]) -> None:
        """Oldest change first. An edit meanwhile would shift numbered pages, so each page starts from a time."""
        since = self.bookmark.since

        def start() -> str:
            state = "state=all" if name == "issues" else ""
            return self._path(
                name, state, "sort=updated&direction=asc", since.get(name, "") and f"since={quote(since[name])}"
            )

        path = start()
        while path:
            items, following = self.api.page(path)
            for item in items:
                take(item)
            before = since.get(name, "")
            since[name] = max([before, *(_time(item["updated_at"]) for item in items)])
            self.copy.save(self.bookmark)
            path = following and (start() if since[name] > before else following)

    def pulls(self) -> None:
        """This list cannot start from a time, so it is read from the newest change back to the last one known."""
        mark = self.bookmark
        if mark.pulls_next:
            self._pulls_from(self._path("pulls").partition("?")[0] + "?" + mark.pulls_next)
        self._pulls_from(self._path("pulls", "state=all&sort=updated&direction=desc"))

    def _pulls_from(self, path: str) -> None:
        mark = self.bookmark
        while path:
            items, path = self.api.page(path)
            times = [_time(item["updated_at"]) for item in items]
            for item in items:
                thread = self.copy.thread(int(item["number"]))
                thread.head = _hash(item["head"]["sha"])
                thread.merge = _hash(item.get("merge_commit_sha")) if item.get("merged_at") else ""
                thread.state = "merged" if item.get("merged_at") else thread.state
            mark.pulls_top, known = mark.pulls_top or max(times, default=""), mark.since.get("pulls", "")
            if not path or min(times) < known:
                path, mark.since["pulls"], mark.pulls_top = "", max(known, mark.pulls_top), ""
            mark.pulls_next = path.partition("?")[2]
            self.copy.save(mark)

    def details(self, progress: Callable[[str, int, int], None] | None) -> None:
        """What takes requests of its own for each thread, the newest first."""
        threads = ((number, t) for part in self.copy.parts() for number, t in self.copy.threads(part).items())
        behind = sorted((n for n, t in threads if t.detailed != t.updated and (t.is_pull or _lost(t))), reverse=True)
        for done, number in enumerate(behind, 1):
            thread = self.copy.thread(number)
            with suppress(NotFound):
                self._detail(number, thread)
            thread.detailed = thread.updated
            if done % _SAVED_EVERY == 0:
                self.copy.save()
            if progress:
                progress("Fetching pull requests", done, len(behind))

    def _detail(self, number: int, thread: Thread) -> None:
        def listed(name: str) -> Iterator[Item]:
            return self.api.items(self._path(name))

        if _lost(thread):
            _replace(thread, "comment", list(listed(f"issues/{number}/comments")))
        if not thread.is_pull:
            return
        if not thread.head or thread.detailed_head != thread.head:
            # The first page is enough to tell that a pull request is about no file in particular.
            files = self.api.page(self._path(f"pulls/{number}/files")).items
            thread.files = [_clean(item["filename"]) for item in files]
            thread.commits = [name for item in listed(f"pulls/{number}/commits") for name in _commit_names(item)]
            thread.detailed_head = thread.head
        _replace(thread, "review", [item for item in listed(f"pulls/{number}/reviews") if item["state"] != "PENDING"])
        if thread.detailed and any(name.startswith("line-") for name in thread.remarks):
            _replace(thread, "line", list(listed(f"pulls/{number}/comments")))

    def take_issue(self, item: Item) -> None:
        thread, pull = self.copy.thread(int(item["number"])), item.get("pull_request")
        title, body = one_line(_clean(item["title"])), _clean(item.get("body"))
        if thread.wording != (wording := short_digest(f"{title}\n{body}")):  # Or what was purged would come back.
            thread.title, thread.body, thread.wording = title, body, wording
        labels = (label if isinstance(label, str) else label.get("name") for label in item.get("labels") or ())
        thread.author, thread.labels = _author(item), list(map(_clean, labels))
        thread.is_pull, thread.comments = pull is not None, int(item["comments"])
        is_merged = thread.merge or (pull and pull.get("merged_at"))
        thread.state = "merged" if is_merged else "open" if item["state"] == "open" else "closed"
        thread.at, thread.updated = _time(item["created_at"]), _time(item["updated_at"])

    def take_comment(self, item: Item) -> None:
        _take(self.copy.thread(int(item["issue_url"].rpartition("/")[2])), "comment", item)

    def take_line_comment(self, item: Item) -> None:
        _take(self.copy.thread(int(item["pull_request_url"].rpartition("/")[2])), "line", item)


def _lost(thread: Thread) -> bool:
    """Whether a comment was deleted, which no list of changes says."""
    return sum(name.startswith("comment-") for name in thread.remarks) > thread.comments


def _take(thread: Thread, kind: str, item: Item) -> None:
    name = f"{kind}-{int(item['id'])}"
    edited = _time(item["updated_at"]) if item.get("updated_at") else short_digest(_clean(item.get("body")))
    if name in thread.remarks and thread.remarks[name].edited == edited:
        return
    is_noise = (item.get("user") or {}).get("type") == "Bot" or item.get("minimized")
    thread.remarks[name] = Remark(
        author=_author(item),
        at=_time(item.get("created_at") or item.get("submitted_at") or thread.at),
        edited=edited,
        text="" if is_noise else _clean(item.get("body")),
        path=_clean(item.get("path")),
        line=int(item.get("line") or item.get("original_line") or 0),
    )


def _replace(thread: Thread, kind: str, items: list[Item]) -> None:
    left = {f"{kind}-{item['id']}" for item in items}
    thread.remarks = {name: it for name, it in thread.remarks.items() if name in left or not name.startswith(kind)}
    for item in items:
        _take(thread, kind, item)


def _commit_names(item: Item) -> Iterator[str]:
    yield _hash(item["sha"])
    if written := (item["commit"].get("author") or {}).get("date"):
        subject = " ".join(item["commit"]["message"].strip().partition("\n\n")[0].split("\n"))
        yield authorship(mask_secrets(subject, set()), datetime.fromisoformat(written))


def _clean(text: str | None) -> str:
    """Masked, and without what GitHub's pages hide from a reader: templates' hints, or words meant for an agent."""
    pieces = _CODE.split((text or "")[: limits.CORPUS_ROW_CHARACTERS].replace("\r\n", "\n"))
    # Inside code a comment is on show, unless the code is itself inside a comment.
    marked = "".join(piece.replace("<!--", "<\0!--") if at % 2 else piece for at, piece in enumerate(pieces))
    return str(mask_secrets(printable(_HIDDEN.sub("", marked).replace("\0", "")), set())).strip()


def _author(item: Item) -> str:
    return one_line(str((item.get("user") or {}).get("login") or "ghost"), 60)


def _hash(value: str | None) -> str:
    return value if value and COMMIT.fullmatch(value) else ""


def _time(text: str) -> str:
    """Checked, and as GitHub writes it, which sorts as text."""
    as_instant(datetime.fromisoformat(text))
    return text
