"""What `doctor` looks at. Each check only looks; a fault carries its repair if that is safe."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lorebook.admin.caches import abandoned
from lorebook.admin.checkup import Checkup, Fault, check_set_up
from lorebook.admin.merges import check_driver, check_handles, conflict_fault
from lorebook.admin.purge import purge, unfinished_purges
from lorebook.admin.secrets import check_secrets
from lorebook.admin.store_safety import check_store
from lorebook.catalog import Selection
from lorebook.embedding.models import can_run_models
from lorebook.errors import ModelUnavailable
from lorebook.index.sqlite.caches import discard_index
from lorebook.model.filter import EVERY_STATUS, Filter
from lorebook.replacing import remove_file
from lorebook.store.project import RECORD_FOLDERS, STORE
from lorebook.store.settings import needs_model
from lorebook.text.display import counted

if TYPE_CHECKING:
    from lorebook import Lorebook

_BACKLOG = 50  # The next search embeds this many by itself.


def check_model(book: Lorebook) -> Checkup:
    settings = book.catalog.settings
    if not needs_model(settings.off):
        return Checkup("switched off in the settings")
    try:
        book.catalog.view.model(download=False)
    except ModelUnavailable as error:
        if not can_run_models():
            return Checkup("", [Fault(str(error), "Use the install command in the README.")])
        if settings.model_path:
            return Checkup("", [Fault(str(error), "Point model_path or LOREBOOK_MODEL_PATH at a copy, or unset it.")])
        problem = f"{settings.model} is missing or broken, so search has only keywords and the graph"
        download = partial(book.catalog.view.model, retry=True)
        return Checkup("", [Fault(problem, "Run `lorebook index` to download it.", download)])
    return Checkup(settings.model)


def check_index(book: Lorebook) -> Checkup:
    from lorebook.index.vector_sync import fill_vectors

    catalog = book.catalog
    catalog.refresh(sources=True, force=True)
    index = catalog.view.index
    if model := catalog.view.model_if_available(download=False):
        index.vectors(model.profile.space)
    if damaged := index.damage():
        problem = f"{' and '.join(damaged)} in {book.project.cache} failed SQLite's check"
        return Checkup("", [Fault(problem, "Run `lorebook sources rebuild`.", book.sources.forget)])
    faults = []
    if model and (pending := index.pending()) > _BACKLOG:
        problem = f"{pending:,} entries have no vectors yet"
        faults.append(Fault(problem, "Run `lorebook index`.", partial(fill_vectors, index, model, wait=True)))
    return Checkup(counted(catalog.size(), "entry", "entries"), faults)


def check_files(book: Lorebook) -> Checkup:
    project = book.project
    faults = []
    for problem in book.catalog.problems():
        if problem.path == f"{STORE}/":
            continue  # `check_store` has the repair for that.
        if problem.is_record:
            faults.append(
                conflict_fault(book, problem) or Fault(str(problem), "Mend the file; Lorebook never overwrites it.")
            )
        else:
            faults.append(Fault(str(problem), "Mend it, or list it under `exclude`."))
    for origin in project.origins():
        for path in (path for name in RECORD_FOLDERS for path in (origin.store / name).rglob("*.unmerged")):
            fix = "Copy what you need into the record beside it, then delete it."
            faults.append(Fault(f"{project.show(path)} holds an edit that could not be merged", fix))
    for key in unfinished_purges(project):
        repair = partial(purge, book, key)
        faults.append(Fault(f"the purge of {key} was cut short", f"Run `lorebook purge {key}`.", repair))
    return Checkup(counted(book.catalog.count(Selection())[0][0], "record"), faults)


def check_links(book: Lorebook) -> Checkup:
    """Removing a link is not safe: its target may be on another branch, or in a file that cannot be read."""
    catalog = book.catalog
    rows = catalog.view.index.summaries(Filter(statuses=EVERY_STATUS))
    ids, handles = {row.id for row in rows}, {row.handle for row in rows if row.turn}
    # A user's record may link into any project, so it is left out.
    links = sorted(
        (row.id, kind, target)
        for row in rows
        if row.links and row.status != "deleted" and row.origin != "user"
        for link in json.loads(row.links)
        for kind, target in link.items()
        if target not in ids and not (kind == "depends_on" and target in handles)
    )
    found = catalog.by_id([key for key, _, _ in links])
    faults = [
        Fault(
            f"{found[key].record.short_id} has a {kind} link to {target}, which is not here",
            f"Merge or restore that record, or take the link out of {book.project.show(found[key].path)}.",
        )
        for key, kind, target in links
        if key in found
    ]
    return Checkup("each leads to a record", faults)


def check_caches(book: Lorebook) -> Checkup:
    faults = [
        Fault(f"{root} is gone, but its index is not", f"Delete {cache}.", partial(_remove_cache, cache))
        for cache, root in abandoned(book.project.folders).items()
    ]
    return Checkup("none of a project that is gone", faults)


def _remove_cache(cache: Path) -> None:
    if cache.is_dir():
        shutil.rmtree(cache)
    else:
        discard_index(cache)
        remove_file(cache.with_suffix(".queries"))


CHECKS: dict[str, Callable[[Lorebook], Checkup]] = {
    "model": check_model,
    "store": check_store,
    "files": check_files,
    "index": check_index,
    "handles": check_handles,
    "merges": check_driver,
    "links": check_links,
    "secrets": check_secrets,
    "caches": check_caches,
    "agents": lambda book: check_set_up(book.project),
}
