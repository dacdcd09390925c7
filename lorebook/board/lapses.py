"""Lapses: tasks that were finished or claimed, and whose work git no longer has.

A lapse is worked out and never stored, so a task is done again as soon as its work is back. The rules, in order:

1. Work that this worktree has, committed or not, stands, unless its revert is staged.
2. Work that was reverted on any branch has lapsed.
3. Work that any branch, remote branch, worktree or stash has stands. So does work that a later task rewrote.
4. All other work has lapsed.

A task that changed no file is followed by its change of status in the store, and so are a cancelled one and a
claim whose worktree or branch is gone. A task that another clone finished lapses only if a
revert here names its commits, or takes out the marks in its outcome.

The answer is cached until a branch, git's index, a finished task or a file with uncommitted work changes. Each
commit's patch is read once, for all tasks together.
"""

import os
from pathlib import Path

from lorebook.board.ledger import Ledger
from lorebook.model.filter import Filter
from lorebook.store.files import read_cache, short_digest, signature_of, write_cache
from lorebook.store.git import Checkout, GitError
from lorebook.view import View


def find_lapses(view: View) -> dict[str, str]:
    """Why each lapsed task is pending again, by id."""
    project = view.project
    if not project.checkout:
        return {}
    ledger, done = Ledger(project), Filter(kinds=["task"], statuses=["done"], origins=["project", "worktree"])
    checkouts = [project.checkout, *project.checkout.siblings()]
    roots = [checkout.root / project.root.relative_to(project.checkout.root) for checkout in checkouts]
    claims = _doubtful_claims(ledger, checkouts, roots)
    finished = view.index.checksum(done)
    if not (claims or finished[0] or ledger.closed_signature()):
        return {}
    state = repr([_refs_signature(checkouts), ledger.closed_signature(), finished, claims])
    cache = project.cache / f"{project.worktree_key}.lapses"
    known = read_cache(cache)
    if known.get("state") == state and all(signature_of(path) == was for path, was in known["watched"].items()):
        return dict(known["lapses"])
    from lorebook.board.work_audit import Audit, subjects_of

    subjects = subjects_of(
        view, ledger, {*claims, *ledger.closed_ids(), *(row.id for row in view.index.summaries(done))}
    )
    try:
        audit = Audit(project, checkouts, roots, subjects) if subjects else None
        lapses = audit.lapses() if audit else {}
    except GitError:  # Nothing new can be learnt, and reading goes on.
        return dict(known.get("lapses", {}))
    write_cache(cache, {"state": state, "watched": audit.watched if audit else {}, "lapses": lapses})
    return lapses


def _doubtful_claims(ledger: Ledger, checkouts: list[Checkout], roots: list[Path]) -> dict[str, str]:
    """The claims whose branch is no longer checked out in their worktree."""
    places = [(root.name, checkout.branch) for root, checkout in zip(roots, checkouts, strict=True)]
    return {
        key: note.at.isoformat()
        for key in sorted(ledger.open_ids())
        if (note := ledger.get(key)) and isinstance(claim := note.state.get("claim"), dict)
        if (claim.get("worktree"), claim.get("branch")) not in places
    }


def _refs_signature(checkouts: list[Checkout]) -> str:
    """It changes whenever a branch, a stash, a worktree's HEAD or what is staged here does. No process is started."""
    common = checkouts[0].common_dir
    paths = [f"{common}/{name}" for name in ("packed-refs", "refs/stash", "logs/refs/stash", "reftable/tables.list")]
    paths += [f"{checkout.git_dir}/{name}" for checkout in checkouts for name in ("HEAD", "reftable/tables.list")]
    paths += [f"{checkouts[0].git_dir}/{name}" for name in ("index", "REVERT_HEAD")]
    for kind in ("heads", "remotes"):
        paths += [f"{folder}/{name}" for folder, _, names in os.walk(common / "refs" / kind) for name in names]
    return short_digest(repr([(path, signature_of(path)) for path in sorted(paths)]))
