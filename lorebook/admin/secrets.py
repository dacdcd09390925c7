"""`doctor`'s check for credentials in records that were written by hand, or before their kind was recognised."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from lorebook.admin.checkup import Checkup, Fault
from lorebook.catalog import Selection
from lorebook.model.record import MEMORY_STATUSES, TASK_STATUSES, Stored
from lorebook.model.record_data import to_data
from lorebook.store.history import Event, history_text
from lorebook.store.leaks import masked_history, name_holds_secret
from lorebook.text.secrets import mask_secrets

if TYPE_CHECKING:
    from lorebook import Lorebook


def check_secrets(book: Lorebook) -> Checkup:
    """A fault names neither the record's title nor its file, since either may show the credential."""
    faults = []
    everything = Selection(statuses=(*MEMORY_STATUSES, *TASK_STATUSES), origins=("project", "user"))
    for stored in book.catalog.select(everything):
        record, history = stored.record, history_text(stored.store, stored.record.id)
        in_text: set[str] = set()
        in_history: set[str] = set()
        mask_secrets(to_data(record) | {"links": []}, in_text)
        masked_history(history, in_history)
        in_name = name_holds_secret(stored.path.name, record.title, history)
        places = {"text": in_text, "history": in_history, "file name": in_name}
        if where := " and ".join(place for place, found in places.items() if found):
            kinds = ", ".join(sorted(in_text | in_history))
            fix = (
                f"Replace the credential, since git may have it. `lorebook doctor --fix` masks it; "
                f"`lorebook purge {record.short_id}` erases the record and says where git has it."
            )
            problem = f"{record.short_id} has a credential in its {where} ({kinds})"
            faults.append(Fault(problem, fix, partial(_mask, book, stored)))
    return Checkup("none in a record or its history", faults)


def _mask(book: Lorebook, stored: Stored) -> None:
    with book.catalog.change(user=stored.origin == "user") as change:
        change.mask_traces(change.log(stored, Event("update", "a credential was masked")), stored.record.title)
