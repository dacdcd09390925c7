"""Export, and import from Lorebook, totem and agendum."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lorebook import limits
from lorebook.errors import InvalidFile, NotFound
from lorebook.exchange.export import export_store
from lorebook.exchange.from_agendum import is_agendum_store, read_agendum
from lorebook.exchange.from_export import parse_json, read_export, read_totem_db
from lorebook.exchange.importer import Batch, Imported, check_size, import_batch
from lorebook.model.record import board_name
from lorebook.store.files import user_path
from lorebook.view import Views

if TYPE_CHECKING:
    from lorebook.model.values import AnyPath

_SQLITE = b"SQLite format 3\0"


class Exchange:
    def __init__(self, views: Views) -> None:
        self._views = views

    def export(self) -> dict[str, Any]:
        """Every record with its history, and the boards, as JSON values. A project's has nothing of the user store."""
        with self._views.open(force=True) as view:
            return export_store(view)

    def import_(
        self, source: AnyPath | Mapping[str, Any] | bytes, *, board: str | None = "", dry_run: bool = False
    ) -> Imported:
        """Add an export (its data, its bytes or its file), a `totem.db` or an agendum folder, whole or one board.

        Known ids are skipped. If anything cannot be read, nothing is written. The source is never changed.
        """
        only = board_name(board) if board else ""
        if isinstance(source, bytes):
            batch = read_export(parse_json(source, "the input"), "the input")
        elif isinstance(source, Mapping):
            batch = read_export(source, "the data")
        else:
            batch = _read_path(user_path(source), only)
        if only and batch.format != "agendum":
            batch = _one_board(batch, only)
        with self._views.open() as view:
            return import_batch(view, batch, dry_run=dry_run)


def _read_path(path: Path, only: str) -> Batch:
    try:
        if path.is_dir():
            return _read_folder(path, only)
        check_size(path.stat().st_size, path)
        with path.open("rb") as file:
            if (start := file.read(len(_SQLITE))) == _SQLITE:
                return read_totem_db(path)
            content = start + file.read(limits.IMPORT_BYTES)
    except OSError as error:
        raise InvalidFile(error.filename or path, f"cannot be read ({error.strerror})") from error
    return read_export(parse_json(content, str(path)), str(path))


def _read_folder(path: Path, only: str) -> Batch:
    """The folder may also be the one that holds the store."""
    stores = [store for name in (".agendum", ".totem/totem.db", "totem.db") if (store := path / name).exists()]
    if len(stores) > 1:
        raise InvalidFile(path, f"holds several stores; name one of {', '.join(map(str, stores))}")
    if stores:
        return _read_path(stores[0], only)
    if not is_agendum_store(path):
        raise InvalidFile(
            path, "holds no totem.db, and is not an agendum store (with projects/, memory/ or learnings/)"
        )
    return read_agendum(path, only)


def _one_board(batch: Batch, board: str) -> Batch:
    records = [item for item in batch.records if item.record.board == board]
    if not (records or board in batch.boards):
        raise NotFound(f"there is no board {board!r} in what was given; leave the board out to import all of it")
    return replace(batch, records=records, boards={name: text for name, text in batch.boards.items() if name == board})
