"""Where things are: the project, its store, the stores it also reads, and the user's folders."""

import os
from dataclasses import dataclass
from pathlib import Path

from lorebook.errors import NoProject, StoreError
from lorebook.store.files import is_plain_path, short_digest, user_path
from lorebook.store.git import Checkout, ignored

STORE = ".lorebook"
CONFIG = "config.yaml"
RECORD_FOLDERS = ("memories", "boards")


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


@dataclass(frozen=True)
class Origin:
    """A store that an index reads."""

    name: str
    store: Path


@dataclass(frozen=True)
class Project:
    root: Path
    store: Path
    """Where new records go."""
    state: Path
    """The lock, the journal and claims, shared by all worktrees."""
    checkout: Checkout | None
    folders: Folders
    reads_user_store: bool = True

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
        inside = root.relative_to(checkout.root)
        state = checkout.common_dir / "lorebook" / (short_digest(inside.as_posix()) if inside.parts else "")
        main = checkout.main_root
        if main and main != checkout.root and _is_private(main / inside):
            store = main / inside / STORE
        return cls(root, store, state, checkout, folders, reads_user_store)

    @classmethod
    def user_store(cls, folders: Folders) -> "Project":
        """The user store, as the store in use."""
        return cls(folders.home, folders.home, folders.home / ".state", None, folders)

    @property
    def is_user_store(self) -> bool:
        return self.store == self.folders.home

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
        return short_digest(str(self.root)) + ("" if self.reads_user_store else "-shared")

    @property
    def origin(self) -> Origin:
        return Origin("user" if self.is_user_store else "project", self.store)

    def origins(self) -> list[Origin]:
        """Every store that is read. Where two have the same record, the earlier one's copy counts."""
        found = [self.origin]
        if self.checkout:
            for sibling in self.checkout.siblings():
                store = sibling.root / self.root.relative_to(self.checkout.root) / STORE
                if store != self.store and store.is_dir() and is_plain_path(sibling.root, store):
                    found.append(Origin(f"worktree:{sibling.branch}", store))
        if self.reads_user_store and not self.is_user_store:
            found.append(Origin("user", self.folders.home))
        return found

    def show(self, path: Path | str) -> str:
        """A path as it is shown: relative inside the project, whole outside it."""
        text = os.fspath(path)
        return "." if text == str(self.root) else text.removeprefix(f"{self.root}{os.sep}").replace(os.sep, "/")


def _is_private(root: Path) -> bool:
    store = root / STORE
    try:
        return root.is_dir() and is_plain_path(root, store) and bool(ignored(root, [f"{STORE}/{CONFIG}"]))
    except StoreError:  # Git refuses. The store is still read, as another worktree's.
        return False


def find_root(start: Path) -> Path:
    """The nearest folder at or above `start` with a store or a git checkout. The home folder is no project."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if folder in (Path.home().resolve(), folder.parent):
            break
        if (folder / STORE).is_dir() or Checkout.at(folder):
            return folder
    raise NoProject(
        f"no project: {start} is not inside a git repository or a folder with {STORE}/. "
        "Name one with the `project` argument or --project PATH, run `lorebook init` in it, "
        "or use the user store with --home."
    )
