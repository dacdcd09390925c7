"""Which files stored text may point at: those inside the project that git does not ignore."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.errors import InvalidInput
from lorebook.store.files import is_plain_path, read_if_there
from lorebook.store.git import Checkout, ignored
from lorebook.store.project import Project

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def open_paths(project: Project, names: Iterable[str]) -> dict[str, Path]:
    """The real place of each name that may be read. Links count by where they lead."""
    real = {name: Path(os.path.realpath(project.root / name)) for name in names if "\0" not in name}
    inside = {name: path for name, path in real.items() if is_plain_path(project.root, path)}
    hidden = _ignored(project, set(inside.values()) - {project.root})
    return {name: path for name, path in inside.items() if path not in hidden}


def _ignored(project: Project, paths: set[Path]) -> set[Path]:
    by_checkout: dict[Checkout | None, list[Path]] = defaultdict(list)
    for path in paths:
        by_checkout[Checkout.around(path.parent)].append(path)  # A submodule has its own rules.
    hidden: set[Path] = set()
    for checkout, group in by_checkout.items():
        root = checkout.root if checkout else project.root
        names = [path.relative_to(root).as_posix() for path in group]
        found = ignored(root, names) if checkout else ignore_rules(root).match_files(names)
        hidden.update(root / name for name in found)
    return hidden


def glob_rules(patterns: Iterable[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise InvalidInput(f"bad glob: {error}") from None


def ignore_rules(folder: Path) -> "GitIgnoreSpec":
    """For a folder outside git: its .gitignore, and hidden files, where credentials tend to be."""
    rules = folder / ".gitignore"
    return glob_rules([".*", *("" if rules.is_symlink() else read_if_there(rules) or "").splitlines()])


def relative_name(project: Project, path: str) -> str:
    """A caller's path as records store it: relative to the project's root, with forward slashes.

    A relative path is taken from the root, unless it exists only from the working directory.
    """
    given = Path(path.replace("\\", "/"))
    here = Path.cwd() / given
    from_here = here.is_relative_to(project.root) and os.path.lexists(here)
    place = here if from_here and not os.path.lexists(project.root / os.path.normpath(given)) else project.root / given
    place = Path(os.path.normpath(place))
    if not place.is_relative_to(project.root) and "\0" not in path:
        place = Path(os.path.realpath(place))
    return project.show(place)
