"""Which of the folders and files that a transcript names are the project's."""

import os
import re
import unicodedata
from pathlib import Path

from lorebook import limits
from lorebook.caching import cached_property
from lorebook.store.git import Checkout
from lorebook.store.project import STORE, Project


class Places:
    def __init__(self, project: Project) -> None:
        self._project, roots = project, {project.root}
        if checkout := project.checkout:
            roots |= {sibling.root / project.root.relative_to(checkout.root) for sibling in checkout.siblings()}
        self.main_root = str(project.main_root)
        self.roots = sorted(map(str, roots), key=len, reverse=True)
        """The project in each worktree. One that lies inside another comes first."""

    def holds(self, folder: str) -> bool:
        """Whether a conversation that began in this folder is the project's. One in a nested repository is not."""
        if not (_is_path(folder) and Path(folder).is_absolute()):
            return False
        real, ours = os.path.realpath(folder), self._project.checkout
        if self._inside(real) is None:
            return False
        theirs = Checkout.around(Path(real))
        return (theirs and theirs.common_dir) == (ours and ours.common_dir)

    def name_of(self, path: str, folder: str) -> str:
        """A file's name in the project, or nothing. Records' files are named after titles, which `purge` erases."""
        if not _is_path(whole := str(Path(folder or self._project.root, path))):
            return ""
        name = self._inside(os.path.normpath(whole)) or self._inside(os.path.realpath(whole)) or ""
        return "" if name.startswith(f"{STORE}/") else name

    def shortened(self, text: str) -> str:
        """The text with paths relative to the project, as the project's own texts have them."""
        return self._prefixes.sub("", text)

    @cached_property
    def _prefixes(self) -> re.Pattern[str]:
        return re.compile("|".join(re.escape(root + os.sep) for root in self.roots))

    def _inside(self, path: str) -> str | None:
        path = unicodedata.normalize("NFC", path) + os.sep
        for root in (unicodedata.normalize("NFC", root) + os.sep for root in self.roots):
            if os.path.normcase(path).startswith(os.path.normcase(root)):
                return path[len(root) : -1].replace(os.sep, "/")
        return None


def _is_path(text: str) -> bool:
    return len(text) <= limits.PATH_CHARACTERS and text.isprintable()
