"""The sources that are folders of documents and code: the repository's own, and those that a config names."""

import posixpath
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook import limits
from lorebook.caching import cached_property
from lorebook.errors import InvalidFile
from lorebook.sources.corpus import Corpus
from lorebook.sources.source import Content, FilesIn, FileSource, Listing, NamedSource
from lorebook.store.access import glob_rules, open_paths
from lorebook.store.files import is_plain_path, read_text
from lorebook.store.git import Checkout
from lorebook.store.project import STORE
from lorebook.text.display import counted
from lorebook.text.file_rules import (
    HEAD_BYTES,
    Verdict,
    is_side_path,
    is_source_path,
    is_test_path,
    judge,
    judge_path,
    usefulness,
)

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_CAUSES = {
    "encoding": "not UTF-8 text; save it as UTF-8",
    "large": f"larger than the limit of {limits.CODE_BYTES:,} bytes",
    "binary": "is not UTF-8 text; only text files can be indexed",
    "secret": "holds credentials, and such files are never indexed",
}

_LEFT_OUT = {
    "encoding": "not UTF-8 text",
    "large": _CAUSES["large"],
    "secret": "a file of a kind that holds credentials",
    "legal": "a licence or a list of authors",
    "empty": "empty",
}


class Files(FileSource):
    reads_apart = True
    _chosen: tuple[list[str], list[str]] = ([], [])
    """The names that were last listed, and those of them that are wanted."""

    def listing(self, files_in: FilesIn) -> Listing:
        return self._list(self.project.root, files_in)

    def read(self, unit: str, known: Collection[str]) -> Content:
        try:
            return self._read(unit)
        except InvalidFile:
            # Tests and examples hold odd files on purpose, and so may a file in neither a markup nor a language.
            is_expected = judge_path(unit).kind == "document" or is_source_path(unit)
            if self.saved_in == "default" and (is_test_path(unit) or is_side_path(unit) or not is_expected):
                return Content([])
            raise

    def why_empty(self, unit: str) -> str:
        """Why a file of the project gives no entry, as it follows "it is". Empty if the file itself is no cause."""
        try:
            reason = self._verdict(unit).reason
            if reason is None:
                read_text(self.project.root / unit, limits.DOCUMENT_BYTES)
        except InvalidFile as error:
            return f"unreadable: {error.cause}"
        return _LEFT_OUT.get(reason, f"a {reason} file") if reason else ""

    def _read(self, unit: str) -> Content:
        from lorebook.sources.code import code_entries
        from lorebook.sources.documents import document_entries
        from lorebook.text.blobs import without_blobs
        from lorebook.text.secrets import mask_secrets

        if (verdict := self._verdict(unit)).reason:
            # Nobody expects to find a picture or a lock file, but a document or a source file must not vanish.
            is_document = judge_path(unit).kind == "document"
            if (verdict.reason in ("encoding", "large") and (is_document or is_source_path(unit))) or (
                verdict.reason == "binary" and is_document
            ):
                raise InvalidFile(unit, _CAUSES[verdict.reason])
            return Content([])
        text = mask_secrets(without_blobs(read_text(self.project.root / unit, limits.DOCUMENT_BYTES)), set())
        return Content(code_entries(unit, text) if verdict.kind == "code" else document_entries(unit, text))

    def _verdict(self, unit: str) -> Verdict:
        try:
            with (path := self.project.root / unit).open("rb") as file:
                return judge(self._judged_as(unit), file.read(HEAD_BYTES), path.stat().st_size)
        except OSError as error:
            raise InvalidFile(unit, f"cannot be read ({error.strerror})") from error

    def _judged_as(self, unit: str) -> str:
        """The path that decides whether a file is left out. Nothing lets in a file of credentials."""
        return unit if judge_path(unit).reason == "secret" else self._own_part(unit)

    def _own_part(self, unit: str) -> str:
        """Folders that `exclude` takes back, as `!vendor/` does, say nothing about a file."""
        return posixpath.basename(unit) if self._taken_back and self._taken_back.match_file(unit) else unit

    @cached_property
    def _taken_back(self) -> "GitIgnoreSpec | None":
        globs = [glob[1:] for glob in self.settings.exclude if glob.startswith("!")]
        return glob_rules(globs) if globs else None

    def _wants(self, kind: str) -> bool:
        return kind in self.kinds

    def _list(self, folder: Path, files_in: FilesIn) -> Listing:
        """The files that are neither ignored nor excluded, nor reached through a link."""
        project = self.project
        prefix = "" if folder == project.root else f"{project.show(folder)}/"
        if (listed := files_in(folder)) != self._chosen[0]:
            self._chosen = listed, self._choose(listed, prefix if folder.is_relative_to(project.root) else "")
        names, beyond = self._chosen[1][: limits.SOURCE_FILES], self._chosen[1][limits.SOURCE_FILES :]
        parents = {name.rpartition("/")[0] for name in names}
        plain = {parent for parent in parents if self._is_open(folder, folder / parent)}
        units = [prefix + name for name in names if name.rpartition("/")[0] in plain]
        if not (self.saved_in == "user" or project.checkout):
            units = list(open_paths(project, units))  # Rules above the folder count too.
        # Whether a source may be read through a link, or in a submodule, depends on more than its own folder.
        is_own = folder in (project.root, project.root / self.name) and Checkout.around(folder) == project.checkout
        watched = [folder, *(folder / parent for parent in plain)]
        return Listing(units, watched, _described(beyond), folder if is_own else None)

    def _choose(self, names: list[str], prefix: str) -> list[str]:
        """If there are too many, the most useful come first."""
        if not (names := [name for name in names if self._wants(judge_path(self._judged_as(prefix + name)).kind)]):
            return []
        excluded = glob_rules([*self.settings.exclude, f"{STORE}/", "**/skills/lorebook/"])
        # Globs are written from the project's root, unless they would hide the very folder that was named.
        start = "" if excluded.match_file(prefix) else prefix
        names = [name for name in names if not excluded.match_file(start + name)]
        return sorted(names, key=usefulness) if len(names) > limits.SOURCE_FILES else names

    def _is_open(self, top: Path, folder: Path) -> bool:
        project = self.project
        return is_plain_path(top, folder) and (project.is_user_store or not folder.is_relative_to(project.folders.home))


def _described(beyond: list[str]) -> str:
    folders = Counter("/".join(name.split("/")[:-1][:2]) or "." for name in beyond)
    where = ", ".join(f"{folder}/ ({count:,})" for folder, count in folders.most_common(5))
    files = counted(len(beyond), "file")
    return f"{files} past the limit of {limits.SOURCE_FILES:,}, most in {where}; `exclude` makes room" if beyond else ""


class Documents(Files):
    """The repository's own documents, and its rules for agents."""

    kinds, setting = ("document",), "documents"


class Code(Files):
    """The repository's own source files, scripts and config files."""

    kinds, setting = ("code",), "code"


class NamedFiles(NamedSource, Files):
    """A folder, or one text file of any name."""

    kinds = ("document", "code")

    @classmethod
    def takes(cls, name: str) -> bool:
        return not Corpus.takes(name)

    def listing(self, files_in: FilesIn) -> Listing:
        return self._list(place, files_in) if (place := self.place()).is_dir() else super().listing(files_in)

    def _wants(self, kind: str) -> bool:
        return kind == "document" or (kind == "code" and self.settings.code)

    def _own_part(self, unit: str) -> str:
        """Nor do the folders above the one that was named."""
        return super()._own_part(unit).removeprefix(f"{self.name}/") if unit != self.name else Path(unit).name

    def _verdict(self, unit: str) -> Verdict:
        """A file that is named by itself is wanted, whatever it looks like."""
        verdict = super()._verdict(unit)
        if unit != self.name:
            return verdict
        if verdict.reason in _CAUSES:
            raise InvalidFile(unit, _CAUSES[verdict.reason])
        return Verdict("code" if is_source_path(unit) else "document")
