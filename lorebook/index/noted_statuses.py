"""Giving tasks' entries the status that the clone noted, so that a search agrees with the board."""

from lorebook.index.catalog import Catalog
from lorebook.index.database import IN_LIST, listed
from lorebook.index.entries import replace_entries
from lorebook.store.entry import record_entry
from lorebook.store.journal import read_stamp
from lorebook.store.ledger import OPEN, Ledger
from lorebook.store.record import RETIRED

_NOTED = f"""SELECT r.id, r.file, r.status, e.status FROM records r
    LEFT JOIN entries e INDEXED BY entries_by_key ON e.key = r.id AND e.file = r.file
    WHERE r.id {IN_LIST} AND +r.status {IN_LIST}"""


def follow_ledger(catalog: Catalog) -> None:
    """Call it after a refresh. It does nothing until the ledger or the entries change."""
    catalog.guarded(lambda: _follow(catalog))


def _follow(catalog: Catalog) -> None:
    db, ledger = catalog.db, Ledger(catalog.project)
    if db.meta("ledger") == (state := f"{read_stamp(catalog.project)} {db.last_id('entries')}"):
        return
    doubtful = [
        key
        for key, _, in_file, shown in db.rows(_NOTED, listed(ledger.ids()), listed(OPEN))
        if (note := ledger.get(key)) and not in_file == shown == note.status
    ]
    if doubtful:
        with db.transaction():
            found = catalog.by_id(doubtful)
            for key, file, _, shown in db.rows(_NOTED, listed(found), listed(OPEN)):
                record, _ = ledger.corrected(found[key])
                if record.status != shown:
                    replace_entries(db, [(file, [] if record.status in RETIRED else [record_entry(record)])])
    db.set_meta_if_free("ledger", state)
