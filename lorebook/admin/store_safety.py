"""`doctor`'s check that git can neither destroy the store nor leave a part of it behind."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.admin.checkup import Checkup, Fault
from lorebook.store import journal
from lorebook.store.private import exposed_files
from lorebook.store.sharing import hidden_parts, share_whole_store
from lorebook.store.spare_copies import keep_copies, lacks_copy, lost_copies, restore
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook import Lorebook


def check_store(book: Lorebook) -> Checkup:
    project, mend, faults = book.project, partial(_mend, book), []
    for copy, records in lost_copies(project).items():
        problem = f"{counted(records, 'record')} went with a store that git ignores; {project.show(copy)} is a copy"
        fix = "Run `lorebook doctor --fix` to restore the copy, or delete it if you meant to remove the store."
        faults.append(Fault(problem, fix, partial(_restore, book, copy)))
    for store in (exposed := exposed_files(project)):
        problem = f"{project.show(store)}/ holds private files, which `git clean` would remove"
        faults.append(Fault(problem, "Run `lorebook init` to move them into the git folder.", mend))
    if not exposed and lacks_copy(project):
        problem = f"git ignores {project.show(project.store)}/, and its spare copy is missing or behind"
        faults.append(Fault(problem, "Run `lorebook init`.", mend))
    for part, rule in hidden_parts(project).items():
        faults.append(
            Fault(f"the ignore rule {rule} keeps the store's {part} out of git", "Run `lorebook init`.", mend)
        )
    return Checkup(f"{project.show(project.store)}/" + (", private" if project.is_private else ""), faults)


def _mend(book: Lorebook) -> None:
    with book.catalog.change() as change:  # Starting a change gathers a private store's files.
        share_whole_store(book.project, change)
    with journal.locked(book.project):
        keep_copies(book.project)


def _restore(book: Lorebook, copy: Path) -> None:
    with journal.locked(book.project):
        restore(book.project, copy)
    book.catalog.refresh(force=True)
