"""`doctor`: running every check and the safe fixes. The checks of the installation are here too."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lorebook.admin.diagnosis import Checkup, Diagnosis, Fault, Finding
from lorebook.admin.setup_checks import check_set_up
from lorebook.admin.store_checks import (
    check_driver,
    check_files,
    check_handles,
    check_links,
    check_secrets,
    check_store,
)
from lorebook.book import Lorebook
from lorebook.embedding.models import can_run_models
from lorebook.errors import LorebookError, ModelUnavailable
from lorebook.index.sqlite.caches import discard_index, indexed_root
from lorebook.index.vector_sync import fill_vectors
from lorebook.indexing import Sources
from lorebook.replacing import remove_file
from lorebook.store.project import Folders
from lorebook.store.settings import known_projects, needs_model
from lorebook.text.display import counted
from lorebook.view import View

_ROUNDS = 2  # One repair can call for another: a rebuilt index needs its vectors.
_BACKLOG = 50  # The next search embeds this many by itself.


def examine(book: Lorebook, *, fix: bool = False) -> Diagnosis:
    """Without `fix`, only the index is written to, and nothing is downloaded."""
    try:
        with book.views.open() as view:
            view.look_again(sources=True)
            return Diagnosis([_run(name, view, fix) for name in CHECKS])
    except LorebookError as error:
        fault = Fault(str(error), "Put that right first: the other checks need the settings and the index.")
        return Diagnosis([Finding("store", "", [fault], [])])


def _run(name: str, view: View, fix: bool) -> Finding:
    """A fault counts as fixed only if the check no longer finds it."""
    checkup = _checked(name, view)
    tried: dict[str, str] = {}
    for _ in range(_ROUNDS if fix else 0):
        if repairs := {f.problem: f.repair for f in checkup.faults if f.repair and f.problem not in tried}:
            tried |= {problem: _failure_of(repair) for problem, repair in repairs.items()}
            view.look_again(sources=True)
            checkup = _checked(name, view)
    faults = [
        Fault(f.problem, f"The fix failed: {why}") if (why := tried.get(f.problem)) else f for f in checkup.faults
    ]
    left = {fault.problem for fault in faults}
    return Finding(name, checkup.summary, faults, [problem for problem in tried if problem not in left])


def _checked(name: str, view: View) -> Checkup:
    try:
        return CHECKS[name](view)
    except LorebookError as error:
        return Checkup("", [Fault(str(error), "Put that right, and run `lorebook doctor` again.")])


def _failure_of(repair: Callable[[], object]) -> str:
    try:
        repair()
    except (LorebookError, OSError) as error:
        return str(error)
    return ""


def check_model(view: View) -> Checkup:
    settings = view.settings
    if not needs_model(settings.off):
        return Checkup("switched off in the settings")
    try:
        view.model(download=False)
    except ModelUnavailable as error:
        if not can_run_models():
            return Checkup("", [Fault(str(error), "Use the install command in the README.")])
        if settings.model_path:
            return Checkup("", [Fault(str(error), "Point model_path or LOREBOOK_MODEL_PATH at a copy, or unset it.")])
        problem = f"{settings.model} is missing or broken, so search has only keywords and the graph"
        download = partial(view.model, retry=True)
        return Checkup("", [Fault(problem, "Run `lorebook index` to download it.", download)])
    return Checkup(settings.model)


def check_index(view: View) -> Checkup:
    index = view.index
    if model := view.model_if_available(download=False):
        index.vectors(model.profile.space)
    if damaged := index.damage():
        problem = f"{' and '.join(damaged)} in {view.project.cache} failed SQLite's check"
        return Checkup("", [Fault(problem, "Run `lorebook sources rebuild`.", Sources(view.views).forget)])
    faults = []
    if model and (pending := index.pending()) > _BACKLOG:
        problem = f"{pending:,} entries have no vectors yet"
        faults.append(Fault(problem, "Run `lorebook index`.", partial(fill_vectors, index, model, wait=True)))
    return Checkup(counted(index.size(), "entry", "entries"), faults)


def check_caches(view: View) -> Checkup:
    faults = [
        Fault(f"{root} is gone, but its index is not", f"Delete {cache}.", partial(_remove_cache, cache))
        for cache, root in _abandoned(view.project.folders).items()
    ]
    return Checkup("none of a project that is gone", faults)


def _abandoned(folders: Folders) -> dict[Path, Path]:
    """The cache folder of each clone that is gone, and the index of each worktree that is, with where that was."""
    noted = {note.stem: root for note, root in known_projects(folders).items()}
    found = {}
    for folder in folders.caches():
        roots = {index: root for index in sorted(folder.glob("*.index")) if (root := indexed_root(index))}
        places = [*filter(None, [noted.get(folder.name)]), *roots.values()]
        if places and not any(place.is_dir() for place in places):
            found[folder] = places[0]
        else:
            found |= {index: root for index, root in roots.items() if not root.is_dir()}
    return found


def _remove_cache(cache: Path) -> None:
    if cache.is_dir():
        shutil.rmtree(cache)
    else:
        discard_index(cache)
        remove_file(cache.with_suffix(".queries"))


CHECKS: dict[str, Callable[[View], Checkup]] = {
    "model": check_model,
    "store": check_store,
    "files": check_files,
    "index": check_index,
    "handles": check_handles,
    "merges": check_driver,
    "links": check_links,
    "secrets": check_secrets,
    "caches": check_caches,
    "agents": check_set_up,
}
