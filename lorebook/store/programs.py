"""Where the programs that Lorebook starts are found: never in a project, which may have come from anyone."""

import os
import sys
from functools import lru_cache
from pathlib import Path

_SUFFIX = ".exe" if os.name == "nt" else ""


def find_program(name: str, folder: Path) -> str | None:
    """The whole path of a program that is to work in `folder`.

    Given a bare name, Windows would look in the current folder first, and so would `shutil.which`.
    """
    candidates = (Path(place, name + _SUFFIX) for place in safe_path(folder).split(os.pathsep) if place)
    return next((str(path) for path in candidates if os.access(path, os.X_OK) and path.is_file()), None)


def safe_path(folder: Path) -> str:
    """`PATH` without its relative entries, and without those inside `folder` or a checkout around it."""
    return _without_project(os.environ.get("PATH", os.defpath), folder)


@lru_cache(maxsize=64)
def _without_project(path: str, folder: Path) -> str:
    folder, home, own = (Path(os.path.realpath(place)) for place in (folder, Path.home(), sys.prefix))
    around = [folder, *(parent for parent in folder.parents if os.path.lexists(parent / ".git"))]
    # People keep their home folder in git, and install programs there.
    projects = [root for root in around if not home.is_relative_to(root)]

    def is_safe(entry: str) -> bool:
        place = Path(os.path.realpath(entry))
        # The environment that Lorebook itself runs from is trusted, also where it lies in the project.
        return place.parent == own or not any(place.is_relative_to(root) for root in projects)

    entries = (entry.strip('"') for entry in path.split(os.pathsep))
    return os.pathsep.join(entry for entry in entries if Path(entry).is_absolute() and is_safe(entry))
