"""Reading a labelled set: a folder in BEIR layout, or a file of questions about git repositories."""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

from lorebook import limits
from lorebook.errors import InvalidFile, InvalidInput
from lorebook.model.values import as_mapping, as_names, as_text
from lorebook.sources.corpus import read_jsonl
from lorebook.store.files import is_plain_path, read_text
from lorebook.store.git import COMMIT
from lorebook.store.project import STORE, Folders, Project
from lorebook.text.dates import parse_time
from lorebook.text.display import one_line
from lorebook.text.file_rules import judge_path

FIXTURES = Path(__file__).with_name("fixtures")
QUERIES = "queries.jsonl"
QRELS = "qrels/test.tsv"
CORPORA = ("corpus.jsonl", "corpus.jsonl.gz")
UNANSWERABLE = "unanswerable"
_GRADE = re.compile(r"[+-]?\d{1,6}(?:[.,]0*)?")
_REPOSITORY = re.compile(r"(?:[\w-][\w.-]*/)?[\w-][\w.-]*")
LINES = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?")
"""A label that names lines of a file."""


class Place(NamedTuple):
    """What a question is put to. With no repository or commit, that is the user's project as it is."""

    repository: str = ""
    commit: str = ""
    root: str = ""


@dataclass(frozen=True)
class Query:
    id: str
    text: str
    relevant: Mapping[str, int] = field(default_factory=dict)
    """The grade, above zero, of each entry that answers the query."""
    exclude: tuple[str, ...] = ()
    asked_at: datetime | None = None
    category: str | None = None
    asks_for: Literal["entries", "passage", "files"] = "entries"
    """All the labelled entries; any one labelled passage, file or commit; or all the labelled files of code."""
    obsolete: tuple[str, ...] = ()
    """Labels of what was once the answer."""
    place: Place = field(default_factory=Place)

    @property
    def unanswerable(self) -> bool:
        return self.category == UNANSWERABLE and not self.relevant


@dataclass(frozen=True)
class Dataset:
    name: str
    folder: Path
    """Or its one file."""
    corpus: Path | None
    """None when the queries are about the user's own project."""
    queries: Sequence[Query]
    skipped: int = 0
    """Queries without labels. BEIR keeps those of every split in one file."""

    @property
    def family(self) -> str:
        """Sets that are numbered, such as locomo-26 and locomo-41, are one family."""
        return self.name.rstrip("0123456789-") or self.name


def fixture_folders() -> list[Path]:
    return sorted(path.parent for path in FIXTURES.glob(f"*/{QUERIES}"))


def read_datasets(folders: Sequence[Path]) -> list[Dataset]:
    """Each set once, under a name that no other has."""
    paths = {path.resolve(): path for path in folders}.values()
    datasets = [_read_questions(path) if path.is_file() else read_dataset(path) for path in paths]
    seen: Counter[str] = Counter()
    for at, dataset in enumerate(datasets):
        seen[dataset.name] += 1
        if seen[dataset.name] > 1:
            datasets[at] = replace(dataset, name=f"{dataset.name}~{seen[dataset.name]}")
    return datasets


def read_dataset(folder: Path) -> Dataset:
    """A folder's queries with their labels. With no qrels file, all are kept, to be timed."""
    if STORE in (given := folder.absolute()).parts:  # It came with a repository.
        root = Path(*given.parts[: given.parts.index(STORE)])
        inside = root.resolve() / given.relative_to(root)
        if not all(is_plain_path(root.resolve(), inside / name) for name in (QUERIES, QRELS, *CORPORA)):
            raise InvalidFile(folder, "holds a link; a set in a store must be made of plain files")
        if root.is_dir() and not folder.exists():  # A private store is elsewhere, and goes by the same name.
            folder = Project.open(root, Folders.default()).store / given.relative_to(root / STORE)
    if not (folder / QUERIES).is_file():
        inner = next(folder.glob(f"*/{QUERIES}"), None)
        fix = f"name the sets inside it, such as {inner.parent}" if inner else f"a set also needs {QRELS}"
        raise InvalidInput(f"{folder} is not a folder with a {QUERIES}; {fix}")
    queries = _read_queries(folder / QUERIES)
    kept = list(queries.values())
    if (folder / "qrels").exists():
        labels = _read_qrels(folder / QRELS, queries)
        labelled = (replace(query, relevant=labels.get(query.id, {})) for query in kept)
        kept = [query for query in labelled if query.relevant or query.unanswerable]
        if not kept:
            raise InvalidFile(folder / QRELS, "gives no query an answer; add a line with a score above 0")
    corpus = next((folder / name for name in CORPORA if (folder / name).exists()), None)
    return Dataset(given.resolve().name, given, corpus, kept, len(queries) - len(kept))


def _read_queries(path: Path) -> dict[str, Query]:
    queries: dict[str, Query] = {}
    for number, row in read_jsonl(path):
        try:
            query = _query(row)
        except InvalidInput as error:
            raise InvalidFile(path, str(error), number) from None
        if queries.setdefault(query.id, query) is not query:
            raise InvalidFile(path, f"the _id {query.id!r} is used twice; give each query its own", number)
    if not queries:
        raise InvalidFile(path, 'holds no queries; add a line such as {"_id": "q1", "text": "why Postgres?"}')
    return queries


def _query(raw: dict[str, Any]) -> Query:
    row = _lowered(raw)
    metadata = _lowered(as_mapping(row.get("metadata") or {}))
    return Query(
        id=_required(row, "_id"),
        text=_text(row),
        exclude=as_names(metadata.get("exclude")),
        asked_at=parse_time(as_text(metadata["asked_at"])) if metadata.get("asked_at") else None,
        category=one_line(as_text(metadata.get("category") or "")).lower() or None,
    )


def _text(row: Mapping[str, Any]) -> str:
    if len(text := _required(row, "text")) > limits.QUERY_CHARACTERS:
        raise InvalidInput(f"the query is longer than the limit of {limits.QUERY_CHARACTERS:,} characters")
    return text


def _lowered(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in mapping.items()}


def _required(row: Mapping[str, Any], key: str) -> str:
    if row.get(key) is None or not (text := as_text(row[key]).strip()):
        raise InvalidInput(f'"{key}" is missing or empty; every query needs it')
    return text


def _read_qrels(path: Path, queries: Mapping[str, Query]) -> dict[str, dict[str, int]]:
    grades: dict[str, dict[str, int]] = {}
    for number, line in enumerate(read_text(path, limits.CORPUS_BYTES).split("\n"), 1):
        cells = _cells(line)
        if not cells or _is_header(cells):
            continue
        if len(cells) != 3 or not cells[1] or not _GRADE.fullmatch(cells[2]):
            expected = "expected query-id, corpus-id and a whole-number score, separated by tabs"
            raise InvalidFile(path, f"{expected}, not {one_line(line, 60)!r}", number)
        query_id, entry_id, grade = cells[0], cells[1], int(re.split("[.,]", cells[2])[0])
        if query_id not in queries:
            raise InvalidFile(path, f"{QUERIES} has no query {query_id!r}; add it or remove this line", number)
        if grades.setdefault(query_id, {}).setdefault(entry_id, grade) != grade:
            raise InvalidFile(path, f"{entry_id!r} already has another score for {query_id!r}; keep one", number)
    return {key: {entry: grade for entry, grade in found.items() if grade > 0} for key, found in grades.items()}


def _cells(line: str) -> list[str]:
    """The line's cells, without the quotes and trailing empty columns that spreadsheets add."""
    try:
        return [cell.strip() for cell in next(csv.reader([line.rstrip()], delimiter="\t"))]
    except csv.Error:
        return [line]


def _is_header(cells: list[str]) -> bool:
    return len(cells) == 3 and cells[0].lower().startswith(("query", "qid")) and cells[2].isalpha()


def _read_questions(path: Path) -> Dataset:
    """A set whose every answer is a file of code, and that has no `obsolete`, asks for files."""
    if path.name.lower() in (QUERIES, *CORPORA):
        raise InvalidInput(f"{path} is a part of a set; name its folder")
    queries, has_obsolete = [], False
    for number, row in read_jsonl(path):
        try:
            queries.append(_question(_lowered(row), number))
        except InvalidInput as error:
            raise InvalidFile(path, str(error), number) from None
        has_obsolete |= "obsolete" in _lowered(row)
    if not queries:
        raise InvalidFile(path, 'holds no questions; add a line such as {"text": "why?", "relevant": ["README.md"]}')
    if not has_obsolete and all(_is_code_file(label) for query in queries for label in query.relevant):
        queries = [replace(query, asks_for="files") for query in queries]
    return Dataset(path.name.partition(".")[0], path, None, queries)


def _question(row: dict[str, Any], number: int) -> Query:
    repository, commit, root = (as_text(row.get(key) or "").strip() for key in ("repo", "commit", "root"))
    if repository and not _REPOSITORY.fullmatch(repository):
        raise InvalidInput(f'"repo" should be a name such as pallets/flask, not {one_line(repository, 60)!r}')
    if commit and not COMMIT.fullmatch(commit.lower()):
        raise InvalidInput(f'"commit" should be a hash, not {one_line(commit, 60)!r}')
    if (folder := PurePosixPath(root.replace("\\", "/"))).is_absolute() or ".." in folder.parts:
        raise InvalidInput('"root" should be a folder inside the repository')
    prefix = "".join(f"{part}/" for part in folder.parts)
    if not (relevant := _labels(row.get("relevant"), prefix)):
        raise InvalidInput('"relevant" is missing or empty; list a path, a path:start-end or a commit:HASH')
    return Query(
        id=as_text(row.get("id") or number),
        text=_text(row),
        relevant=dict.fromkeys(relevant, 1),
        category=one_line(as_text(row.get("category") or "")).lower() or None,
        asks_for="passage",
        obsolete=_labels(row.get("obsolete"), prefix),
        place=Place(repository, commit.lower(), prefix),
    )


def _labels(value: object, root: str) -> tuple[str, ...]:
    """Labels are written from the top of the repository, and hits are named from the folder that is searched."""
    values = value if isinstance(value, list) else filter(None, [value])
    return tuple(as_text(label).strip().replace("\\", "/").removeprefix("./").removeprefix(root) for label in values)


def _is_code_file(label: str) -> bool:
    is_part = LINES.fullmatch(label) or re.search(r"#[\w-]+$", label)
    return not (label.startswith("commit:") or is_part) and judge_path(label).kind == "code"
