"""Sources: text that Lorebook reads and never writes, and the files that each one covers."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lorebook.errors import InvalidFile
from lorebook.store.access import IgnoreRules, glob_rules, open_paths
from lorebook.store.documents import MARKDOWN, TEXT
from lorebook.store.files import is_plain_path, signature_of
from lorebook.store.git import Checkout, ignored, visible_files
from lorebook.store.project import STORE, Project
from lorebook.store.settings import Settings

DOCUMENTS = "documents"
GIT_LOG = "git-log"


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    kind: str
    """`documents` (the repository's Markdown), `git-log` or `path`."""
    trusted: bool = False
    """Named by the user, rather than by a file that came with the repository."""


def configured_sources(project: Project, settings: Settings) -> list[Source]:
    """Where two sources cover a file, it belongs to the earlier."""
    found = [Source(name, project.root / name, "path") for name in settings.sources]
    if project.reads_user_store:
        found += [Source(name, project.root / name, "path", trusted=True) for name in settings.user_sources]
    if project.checkout and settings.documents:
        found.append(Source(DOCUMENTS, project.root, DOCUMENTS))
    if project.checkout and settings.git_log:
        found.append(Source(GIT_LOG, project.root, GIT_LOG))
    return found


def source_files(project: Project, source: Source, exclude: Iterable[str]) -> list[Path]:
    path = source.path
    if not source.trusted and path != project.root:
        if source.name not in (allowed := open_paths(project, [source.name])):
            raise InvalidFile(source.name, "a project's config cannot name a source that is ignored or outside it")
        path = allowed[source.name]
    if signature_of(path) is None:
        raise InvalidFile(source.name, "this source is gone; restore it, or run `lorebook sources remove` on it")
    if not path.is_dir():
        return [path]
    names = _folder_files(path, MARKDOWN if source.kind == DOCUMENTS else TEXT)
    excluded = glob_rules([*exclude, f"{STORE}/", "**/skills/lorebook/"]) if names else None
    # Globs are written from the project's root, unless they would hide the very folder that was named.
    prefix = f"{project.show(path)}/" if path != project.root and path.is_relative_to(project.root) else ""
    if excluded and prefix and excluded.match_file(prefix):
        prefix = ""
    files = [path / name for name in names if excluded and not excluded.match_file(prefix + name)]
    folders = {
        folder
        for folder in {file.parent for file in files}
        if is_plain_path(path, folder) and (project.is_user_store or not folder.is_relative_to(project.folders.home))
    }
    files = [file for file in files if file.parent in folders]
    if source.trusted or project.checkout:
        return files
    allowed = open_paths(project, map(project.show, files))  # Rules above the folder count too.
    return [file for file in files if project.show(file) in allowed]


def _folder_files(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    checkout = Checkout.around(folder)
    inside = folder.relative_to(checkout.root).as_posix() if checkout else ""
    if checkout and (inside == "." or not ignored(checkout.root, [inside])):
        return visible_files(folder, suffixes, without=STORE)
    return walk_files(folder, suffixes)


def walk_files(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    """The files of a folder that git knows nothing about, relative to it."""
    rules, found = IgnoreRules(folder), []
    for parent, children, files in os.walk(folder):
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        children[:] = [child for child in children if not rules.hide(f"{prefix}{child}/")]
        found += [prefix + f for f in files if f.lower().endswith(suffixes) and not rules.hide(prefix + f)]
    return sorted(found)
