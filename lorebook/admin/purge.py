"""`purge`: removing a record from every file, index and log that Lorebook keeps.

The files go first, in one changeset that also leaves a marker. The marker goes once the caches are clean, so a purge
that was cut short is finished by running it again, or by `doctor --fix`.
"""

import shutil
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lorebook.admin.erase import Quotes, StoreFiles, erase_notes
from lorebook.board.display import some
from lorebook.book import Lorebook
from lorebook.errors import LorebookError, NotFound, StoreError
from lorebook.index.sqlite.caches import holds_record, scrub_cache
from lorebook.indexing import kept_passages
from lorebook.model.filter import Filter
from lorebook.model.record import Stored, short_id
from lorebook.names import bare, next_handles, paths_and_line
from lorebook.replacing import remove_file
from lorebook.sources.conversations.archive import Archive
from lorebook.sources.conversations.conversation import NAME
from lorebook.sources.github.copy import Copy
from lorebook.sources.github.source import names_github
from lorebook.store import journal
from lorebook.store.changeset import Changeset
from lorebook.store.git import Checkout, GitError, run_git
from lorebook.store.history import history_name, read_history
from lorebook.store.private import clear_leftovers
from lorebook.store.project import STORE, Origin, Project
from lorebook.store.settings import known_projects
from lorebook.text.display import counted
from lorebook.view import Options, View, Views

_MARKERS = "purging"
_USER = "user\n"


@dataclass
class GitTraces:
    commits: list[str] = field(default_factory=list)
    """Those that add or change one of its files: on any branch, in a stash or only in the reflog."""
    paths: list[str] = field(default_factory=list)
    """The files' names in those commits."""
    staged: list[str] = field(default_factory=list)
    """The worktrees in whose git index it is."""


@dataclass
class PurgeReport:
    id: str
    removed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    """Files that linked to it, or quoted it in a history or a task's outcome, and conversations that quoted it."""
    caches: int = 0
    quoted_in: list[str] = field(default_factory=list)
    """Other records and sources that have some of its text. They are the user's to edit."""
    git: GitTraces | None = None
    """None if git could not be asked."""
    warnings: list[str] = field(default_factory=list)

    @property
    def in_git(self) -> bool | None:
        return bool(self.git.commits or self.git.staged) if self.git else None

    def to_json(self) -> dict[str, Any]:
        data = asdict(self)
        return data | {"quotedIn": data.pop("quoted_in"), "inGit": self.in_git}

    def text(self) -> str:
        lines = [f"Purged {self.id if names_github(self.id) else short_id(self.id)}."]
        lines += [f"  removed  {name}" for name in self.removed] + [f"  edited   {name}" for name in self.edited]
        lines.append(f"  cleared  the indexes, vectors and query logs of {counted(self.caches, 'project')}")
        if self.quoted_in:
            lines += ["", "Some of its text is also in these, which were left as they are:"]
            lines += [f"  {name}" for name in self.quoted_in]
        return "\n".join([*lines, "", *self._about_git(), *self.warnings])

    def _about_git(self) -> list[str]:
        if (git := self.git) is None:
            return []
        lines = [f"git still has it staged in {root}; `git add` the removal there." for root in git.staged]
        if git.commits:
            shown = some(git.commits, 5)
            lines += [f"git still has it in {counted(len(git.commits), 'commit')} ({shown}), as:"]
            lines += [f"  {path}" for path in git.paths]
            lines += ["Checking one out brings it back. Only rewriting history, as git filter-repo does, removes it."]
        if self.in_git:
            return [*lines, "If it held a credential, replace that credential."]
        return ["No commit, stash or staged file in git has it."]


def purge(book: Lorebook, name: str) -> PurgeReport:
    """Erase the record with this name, whatever its status, or a conversation or an issue. There is no undoing it."""
    book.close()  # Its background connection would keep the cache's files open.
    if (conversation := conversation_named(name)) is not None:
        book.sources.erase_conversations(conversation)
        note = "The client's own transcripts, and memories that cite them, were left as they are."
        removed = [f"the text kept of {conversation or 'all conversations'}"]
        return PurgeReport(conversation or "conversations", removed, caches=1, warnings=[note])
    if names_github(bare(name)):
        book.sources.erase_github(bare(name))
        return PurgeReport(bare(name), [f"the copy of {bare(name)}"], caches=1, warnings=["GitHub still has it."])
    with book.views.open() as view:
        return erase_record(view, name)


def conversation_named(name: str) -> str | None:
    """The conversation that a name or a passage's id stands for. Empty for all of them, and None for anything else."""
    match = NAME.fullmatch(wanted := bare(name).lower())
    return match[1] if match else "" if wanted == "conversations" else None


def identify(book: Lorebook, name: str) -> tuple[str, Stored | None]:
    """What `purge` would erase: the whole id, and the record unless its file is broken or gone."""
    with book.views.open() as view:
        return _identify(view, name)


def erase_record(view: View, name: str) -> PurgeReport:
    project = view.project
    if view.settings.conversations:
        view.look_again(sources=True, wait=True)  # What is read from a transcript only later would not be redacted.
    with view.change(user=project.reads_user_store) as change:
        record_id, stored = _identify(view, name)
        file = stored.path.relative_to(stored.store).as_posix() if stored else ""
        stores = [StoreFiles(origin, record_id, file) for origin in _holders(project)]
        history = [event for files in stores for event in read_history(files.origin.store, record_id)]
        quotes = Quotes([copy for files in stores for copy in files.copies.values()], history)
        marker = f"{_MARKERS}/{record_id}"
        is_users = change.read(project.state, marker) == _USER or any(s.own for s in stores if s.origin.name == "user")
        report = _erase_here(view, change, record_id, stores, quotes)
        for holder in (project, *(_other_projects(project) if is_users else ())):
            report.edited += Archive(project.folders, holder.key).redact(quotes.redacted)
            report.edited += [key for copy in Copy.all_of(holder) for key in copy.redact(quotes.redacted)]
        change.write(project.state, marker, _USER if is_users else "")
    others = _other_projects(project) if is_users else []
    for other in others:
        _erase_in(other, quotes, report)
    report.caches = _scrub_caches(view, others, record_id)
    remove_file(project.state / marker)
    view.look_again(sources=True)
    sources = (entry for entry in view.index.entries(Filter()) if not entry.is_record)
    report.quoted_in += [project.show(path) for files in stores for path in files.quoting(quotes)]
    report.quoted_in += sorted({entry.path for entry in sources if quotes.found_in(f"{entry.title}\n{entry.body}")})
    names = [path.relative_to(files.origin.store).as_posix() for files in stores for path in files.copies]
    # A private store's records may have been committed before it became private, so git is asked about the project.
    places = [o.store for o in project.origins() if o.store != project.private_store and (is_users or o.name != "user")]
    try:
        report.git = _git_traces(dict.fromkeys([*places, project.root / STORE]), record_id, names)
    except GitError as error:
        report.warnings.append(f"Whether git still has it is unknown: {error}")
    return report


def unfinished_purges(project: Project) -> list[str]:
    return sorted(path.name for path in (project.state / _MARKERS).glob("*"))


def _identify(view: View, name: str) -> tuple[str, Stored | None]:
    """The index does not know a record whose file is broken or gone, so its history or a marker gives the id."""
    try:
        stored = view.record(name)
    except NotFound:
        histories = (path for origin in _holders(view.project) for path in origin.store.glob("history/*.jsonl"))
        known = {*unfinished_purges(view.project), *(path.stem for path in histories)}
        wanted = bare(name).lower()
        for problem in view.problems():
            if problem.is_record and problem.path in paths_and_line(view, bare(name))[0]:
                wanted = Path(problem.path).stem.rpartition("-")[2]  # A file's name ends in the short id.
        ids = [key for key in known if key.startswith(wanted) and len(wanted) >= len(short_id(key))]
        if len(ids) != 1 or view.by_id(ids):
            raise
        return ids[0], None
    return stored.record.id, stored


def _holders(project: Project) -> list[Origin]:
    """Every folder that may hold a record: the stores that are read, and the spare copies of ignored ones."""
    return [*project.origins(), *(Origin("copy", copy) for copy in project.spare_copies())]


def _erase_here(view: View, change: Changeset, record_id: str, stores: list[StoreFiles], quotes: Quotes) -> PurgeReport:
    project = view.project
    removed = [path for files in stores for path in files.own]
    tasks = {key for files in stores for copy in files.copies.values() for key in copy.linked("from_task")}
    edited = []
    for files in stores:
        _retire_handles(view, change, files)
        files.remove_own(change)
        edited += files.redact_outcomes(change, quotes, tasks)
    edited += _erase_mentions(project, change, stores, quotes)
    erase_notes(change, project.state, record_id, quotes, tasks)
    return PurgeReport(record_id, list(map(project.show, removed)), list(map(project.show, dict.fromkeys(edited))))


def _retire_handles(view: View, change: Changeset, files: StoreFiles) -> None:
    """So that the handle never comes to mean another record."""
    for copy in files.copies.values():
        if (prefix := copy.handle.rpartition("-")[0]).isalnum():
            next_handles(view, change, prefix, copy.board, 0, user=files.origin.name == "user")


def _erase_mentions(project: Project, change: Changeset, stores: list[StoreFiles], quotes: Quotes) -> list[Path]:
    """The caller holds the lock, so whatever is staged was left by a writer that died."""
    for root in (project.state, *(origin.store for origin in _holders(project))):
        shutil.rmtree(journal.staging_folder(project, root), ignore_errors=True)
    remove_file(project.state / "journal.new")
    clear_leftovers(project)
    edited = []
    for files in stores:
        edited += files.redact_histories(change, quotes) + files.unlink_others(change) + files.drop_cases(change)
    return edited


def _other_projects(project: Project) -> list[Project]:
    """Each other clone that Lorebook has been used in and that is still there, and the user store."""
    found = []
    for note, root in known_projects(project.folders).items():
        with suppress(LorebookError):
            if (other := Project.open(root, project.folders)).key == note.stem:
                found.append(other)
    return [other for other in (*found, Project.user_store(project.folders)) if other.key != project.key]


def _erase_in(other: Project, quotes: Quotes, report: PurgeReport) -> None:
    """What another project says of a record of the user's."""
    if not other.state.is_dir():
        return  # Nothing was ever written from there.
    try:
        with journal.locked(other):
            stores = [StoreFiles(o, report.id) for o in _holders(other) if o.name != "user"]
            report.edited += map(str, _erase_mentions(other, change := Changeset(other), stores, quotes))
            if change.files:
                journal.commit(other, change.files)
        report.quoted_in += [str(path) for files in stores for path in files.quoting(quotes)]
    except LorebookError as error:
        report.warnings.append(f"The histories of {other.root} were not checked: {error}")


def _scrub_caches(view: View, others: list[Project], record_id: str) -> int:
    """This clone's cache, those of `others`, and any that a project which has moved or gone left with the record."""
    project = view.project
    live = {other.cache for other in _other_projects(project)} | {project.cache}
    orphans = [f for f in project.folders.caches() if f not in live and holds_record(f, record_id)]
    used = [other for other in others if other.cache.is_dir()]
    # The vectors that are kept are those of indexed text, so each index must be whole first.
    view.look_again(sources=True)
    for other in used:
        theirs = Views(other, Options(), view.views.task_statuses)
        with suppress(LorebookError), closing(theirs), theirs.open() as their_view:
            their_view.look_again(sources=True)
    try:
        view.views.close()
        for holder in (project, *used):
            scrub_cache(holder.cache, record_id, kept_passages(holder))
        for folder in orphans:
            scrub_cache(folder, record_id, Archive(project.folders, folder.name).passages())
    except StoreError as error:
        again = f"stop running servers, and run `lorebook purge {record_id}` again"
        raise StoreError(f"the record's files are gone, but {error}; {again}") from error
    return 1 + len(used) + len(orphans)


def _git_traces(stores: Iterable[Path], record_id: str, names: Iterable[str]) -> GitTraces:
    """`names` are the record's files, relative to a store. It is also found under an earlier title."""
    own = {*names, history_name(record_id)}
    commits: dict[str, None] = {}
    paths: set[str] = set()
    staged, seen = [], set()
    for store in stores:
        # Commits can hold a store whose folder is no longer there.
        folder, prefix = (store, "") if store.is_dir() else (store.parent, f"{store.name}/")
        if not folder.is_dir() or (checkout := Checkout.around(folder)) is None:
            continue
        patterns = [*(f":(literal){prefix}{name}" for name in own), f":(glob){prefix}**/*-{short_id(record_id)}.md"]
        if run_git(folder, "ls-files", "--", *patterns):
            staged.append(str(checkout.root))
        if checkout.common_dir not in seen:
            seen.add(checkout.common_dir)
            everywhere = ("--all", "--reflog", "--full-history", "-m", "--no-renames")
            shown = ("--diff-filter=AM", "--name-only", "--format=%x00%h")
            for commit in run_git(folder, "log", *everywhere, *shown, "--", *patterns).split("\0")[1:]:
                name, *files = filter(None, commit.split("\n"))
                commits[name] = None
                paths.update(files)
    return GitTraces(list(commits), sorted(paths), staged)
