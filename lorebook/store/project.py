"""Where things are: the project, its store, the stores it also reads, and the user's folders."""

import os
from dataclasses import dataclass
from pathlib import Path

from lorebook.caching import cached_property
from lorebook.errors import NoProject, StoreError
from lorebook.store.files import is_plain_path, short_digest, user_path
from lorebook.store.git import Checkout, ignored

STORE = ".lorebook"
CONFIG = "config.yaml"
RECORD_FOLDERS = ("memories", "boards")
_PRIVATE = "store"


@dataclass(frozen=True)
class Folders:
    """The user's own folders."""

    home: Path
    """The user store and the user's settings."""
    cache: Path
    """What can be made again: the model, indexes and query logs."""

    @classmethod
    def default(cls) -> "Folders":
        import platformdirs

        home = os.environ.get("LOREBOOK_HOME") or platformdirs.user_data_dir("lorebook", appauthor=False)
        cache = os.environ.get("LOREBOOK_CACHE") or platformdirs.user_cache_dir("lorebook", appauthor=False)
        return cls(user_path(home).resolve(), user_path(cache).resolve())

    @property
    def models(self) -> Path:
        return self.cache / "models"

    @property
    def indexes(self) -> Path:
        return self.cache / "indexes"

    @property
    def projects(self) -> Path:
        """A file for each project that Lorebook has been used in, with the user's own sources for it."""
        return self.home / "projects"

    def caches(self) -> list[Path]:
        """The cache folder of each clone."""
        return sorted(path for path in self.indexes.glob("*") if path.is_dir())

    def conversations(self, key: str) -> Path:
        """The folder with the text of a clone's past conversations."""
        return self.home / "conversations" / key

    def token(self, key: str) -> Path:
        """The file with the token of a project's HTTP server."""
        return self.home / ".state" / "servers" / f"{key}.token"


@dataclass(frozen=True)
class Origin:
    """A store that an index reads."""

    name: str
    store: Path


@dataclass(frozen=True)
class Project:
    root: Path
    public_store: Path
    """Where the store is unless it is private. If git ignores it, that is in the main worktree."""
    state: Path
    """The lock, the journal and claims, shared by all worktrees."""
    checkout: Checkout | None
    folders: Folders
    reads_user_store: bool = True
    hides_conversations: bool = False
    """For a server that others may reach, even if it serves the user store."""

    @classmethod
    def open(cls, root: Path, folders: Folders, *, reads_user_store: bool = True) -> "Project":
        root = user_path(root).resolve()
        if not os.path.isdir(root):  # noqa: PTH112 (pathlib raises on an overlong name)
            raise NoProject(f"the project {root} is not a folder")
        store, checkout = root / STORE, Checkout.around(root)
        if store.is_symlink():
            raise StoreError(f"{store} is a link; a store must be a real folder inside its project")
        if checkout is None:
            return cls(root, store, store / ".state", None, folders, reads_user_store)
        inside, state, main = root.relative_to(checkout.root), _state_folder(checkout, root), checkout.main_root
        if main and main != checkout.root and not (state / _PRIVATE).is_dir() and _is_ignored(main / inside):
            store = main / inside / STORE
        return cls(root, store, state, checkout, folders, reads_user_store)

    @classmethod
    def user_store(cls, folders: Folders) -> "Project":
        """The user store, as the store in use."""
        return cls(folders.home, folders.home, folders.home / ".state", None, folders)

    @property
    def store(self) -> Path:
        """Where new records go. It is looked up each time, so that a running server follows a store that moves."""
        return self.private_store if self.is_private else self.public_store

    @cached_property
    def private_store(self) -> Path:
        """In the git folder, which neither `git clean` nor the removal of a worktree touches."""
        return self.state / _PRIVATE

    @property
    def is_private(self) -> bool:
        return self.checkout is not None and self.private_store.is_dir()

    @property
    def is_user_store(self) -> bool:
        return self.public_store == self.folders.home

    @property
    def main_root(self) -> Path:
        """The project in the clone's main worktree, which outlasts the linked ones."""
        main = self.checkout and self.checkout.main_root
        return main / self.root.relative_to(self.checkout.root) if self.checkout and main else self.root

    @property
    def key(self) -> str:
        """Names the clone, whichever worktree this is."""
        return short_digest(str(self.state))

    @property
    def cache(self) -> Path:
        """Holds the clone's vectors, and an index and a query log for each worktree."""
        return self.folders.indexes / self.key

    @property
    def worktree_key(self) -> str:
        """Those who may read less have an index of their own, so that no count or spelling tells of the rest."""
        audience = "-shared" if not self.reads_user_store else "-served" if self.hides_conversations else ""
        return short_digest(str(self.root)) + audience

    @property
    def reads_conversations(self) -> bool:
        return self.reads_user_store and not self.hides_conversations

    @property
    def origin(self) -> Origin:
        return Origin("user" if self.is_user_store else "project", self.store)

    def origins(self) -> list[Origin]:
        """Every store that is read. Where two have the same record, the earlier one's copy counts."""
        found = [self.origin]
        if self.is_private and (own := self.root / STORE).is_dir() and not own.is_symlink():
            found.append(Origin("project", own))  # What git tracks there, or a person has just written there.
        if self.checkout:
            for sibling in self.checkout.siblings():
                store = sibling.root / self.root.relative_to(self.checkout.root) / STORE
                if store != self.store and store.is_dir() and is_plain_path(sibling.root, store):
                    found.append(Origin(f"worktree:{sibling.branch}", store))
        if self.reads_user_store and not self.is_user_store:
            found.append(Origin("user", self.folders.home))
        return found

    def spare_copies(self) -> list[Path]:
        """The clone's copies of stores that git ignores. They are not searched."""
        return sorted(path for path in self.state.glob("copy-*") if path.is_dir()) if self.checkout else []

    def show(self, path: Path | str) -> str:
        """A path as it is shown: relative inside the project, whole outside it."""
        text = os.fspath(path)
        return "." if text == str(self.root) else text.removeprefix(f"{self.root}{os.sep}").replace(os.sep, "/")


def _state_folder(checkout: Checkout, root: Path) -> Path:
    inside = root.relative_to(checkout.root)
    return checkout.common_dir / "lorebook" / (short_digest(inside.as_posix()) if inside.parts else "")


def _is_ignored(root: Path) -> bool:
    store = root / STORE
    try:
        return root.is_dir() and is_plain_path(root, store) and bool(ignored(root, [f"{STORE}/{CONFIG}"]))
    except StoreError:  # Git refuses. The store is still read, as another worktree's.
        return False


def find_root(start: Path) -> Path:
    """The nearest folder at or above `start` with a store or a git checkout. The home folder is no project."""
    start = start.resolve()
    checkout = Checkout.around(start)
    for folder in (start, *start.parents):
        if folder in (Path.home().resolve(), folder.parent):
            break
        if (folder / STORE).is_dir() or (checkout and folder == checkout.root):
            return folder
        if checkout and (_state_folder(checkout, folder) / _PRIVATE).is_dir():
            return folder
    raise NoProject(
        f"no project: {start} is not inside a git repository or a folder with {STORE}/. "
        "Name one with the `project` argument or --project PATH, run `lorebook init` in it, "
        "or use the user store with --home."
    )
