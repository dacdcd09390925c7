"""Keeping a store out of git, without a trace in anything that is committed."""

import re
import shlex

from lorebook.agents.blocks import Block
from lorebook.agents.edits import Part, real_path
from lorebook.errors import InvalidInput
from lorebook.store.git import run_git
from lorebook.store.project import STORE, Project

_WHAT = "the store stays out of git"


def privacy_part(project: Project) -> Part:
    """A rule in the clone's own excludes, which all its worktrees follow. With no clone yet, one inside the store."""
    if project.checkout is None:
        return Block(real_path(project, f"{STORE}/.gitignore"), "# private", "# end of private", "*").part(_WHAT)
    store = (project.root / STORE).relative_to(project.checkout.root).as_posix()
    pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", f"/{store}/")
    excludes = (project.checkout.common_dir / "info" / "exclude").resolve()
    return Block(excludes, f"# lorebook: {store!a}", f"# end of lorebook: {store!a}", pattern).part(_WHAT)


def check_can_be_private(project: Project) -> None:
    """All worktrees share the main one's private store, so a linked worktree's own records would be lost to view."""
    checkout = project.checkout
    linked = checkout and checkout.main_root not in (None, checkout.root)
    if linked and project.store == project.root / STORE and any(project.store.glob("*/**/*.md")):
        raise InvalidInput("this linked worktree has records; merge them, and run --private in the main worktree")


def tracking_notes(project: Project) -> list[str]:
    if not (project.checkout and run_git(project.root, "ls-files", "--", STORE)):
        return []
    command = shlex.join(["git", "rm", "-r", "--cached", STORE])
    return [f"git already tracks {STORE}/, and goes on doing so until you run: {command}"]
