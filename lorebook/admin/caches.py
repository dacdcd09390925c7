"""Which of the user's caches belong to a project that still exists."""

from contextlib import suppress
from pathlib import Path

from lorebook.errors import LorebookError
from lorebook.index.sqlite.caches import indexed_root
from lorebook.store.project import Folders, Project
from lorebook.store.settings import known_projects


def cache_folders(folders: Folders) -> list[Path]:
    return sorted(path for path in folders.indexes.glob("*") if path.is_dir())


def live_projects(folders: Folders) -> list[Project]:
    """Each clone that Lorebook has been used in and that is still there."""
    found = []
    for note, root in known_projects(folders).items():
        with suppress(LorebookError):
            if (project := Project.open(root, folders)).key == note.stem:
                found.append(project)
    return found


def abandoned(folders: Folders) -> dict[Path, Path]:
    """The cache folder of each clone that is gone, and the index of each worktree that is, with where that was."""
    noted = {note.stem: root for note, root in known_projects(folders).items()}
    found = {}
    for folder in cache_folders(folders):
        roots = {index: root for index in sorted(folder.glob("*.index")) if (root := indexed_root(index))}
        places = [*filter(None, [noted.get(folder.name)]), *roots.values()]
        if places and not any(place.is_dir() for place in places):
            found[folder] = places[0]
        else:
            found |= {index: root for index, root in roots.items() if not root.is_dir()}
    return found
