"""Giving tasks' entries the status that the board shows, so that a search agrees with it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace

from lorebook.index.catalog import Catalog
from lorebook.index.database import IN_LIST, listed
from lorebook.index.entries import replace_entries
from lorebook.store.entry import record_entry
from lorebook.store.files import short_digest
from lorebook.store.journal import read_stamp
from lorebook.store.record import RETIRED

_SHOWN = f"""SELECT r.id, r.file, r.status, e.status FROM records r
    LEFT JOIN entries e INDEXED BY entries_by_key ON e.key = r.id AND e.file = r.file WHERE r.id {IN_LIST}"""


def show_statuses(catalog: Catalog, basis: str, corrections: Callable[[], Mapping[str, str]]) -> None:
    """`corrections` gives the statuses that differ from the files', by id.

    It is called only if the store, the entries or `basis`, which stands for all else that it rests on, have changed.
    """
    db = catalog.db

    def show() -> None:
        state = f"{read_stamp(catalog.project)} {db.last_id('entries')} {short_digest(basis)}"
        if db.meta("ledger") == state:
            return
        wanted, before = corrections(), json.loads(db.meta("corrected tasks") or "[]")
        ids = listed({*wanted, *before})

        def wrong() -> dict[str, tuple[int, str]]:
            rows = ((key, file, wanted.get(key, status), shown) for key, file, status, shown in db.rows(_SHOWN, ids))
            return {key: (file, s) for key, file, s, shown in rows if shown != (None if s in RETIRED else s)}

        if wrong() or set(before) != wanted.keys():
            with db.transaction():
                rows = wrong()
                for key, stored in catalog.by_id(list(rows)).items():
                    file, status = rows[key]
                    entries = [] if status in RETIRED else [record_entry(replace(stored.record, status=status))]
                    replace_entries(db, [(file, entries)])
                db.set_meta("corrected tasks", json.dumps(list(wanted)))
        db.set_meta_if_free("ledger", state)

    catalog.guarded(show)
