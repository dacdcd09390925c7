"""The rule that keeps `.lorebook/` out of git, without a trace in anything that is committed."""

import shlex
from contextlib import suppress

from lorebook.admin.blocks import Block
from lorebook.admin.edits import LeavesProject, Part, real_path
from lorebook.store.git import run_git
from lorebook.store.private import OWN_RULE, exclude_rule
from lorebook.store.project import STORE, Project

_WHAT = "the store stays out of git"


def privacy_part(project: Project) -> Part:
    """A rule in the clone's own excludes, which all its worktrees follow. With no clone yet, one inside the store."""
    if project.checkout is None:
        return _inside_store(project)
    excludes, pattern, title = exclude_rule(project.checkout, project.root)
    return Block(excludes, f"# {title}", f"# end of {title}", pattern).part(_WHAT)


def privacy_parts(project: Project) -> list[Part]:
    """Every rule that there may be: the store may have been made private before its folder became a repository."""
    parts = [privacy_part(project)] if project.checkout else []
    with suppress(LeavesProject):
        parts.append(_inside_store(project))
    return parts


def _inside_store(project: Project) -> Part:
    return Block(real_path(project, f"{STORE}/.gitignore"), f"# {OWN_RULE}", f"# end of {OWN_RULE}", "*").part(_WHAT)


def tracking_notes(project: Project) -> list[str]:
    if not (project.checkout and run_git(project.root, "ls-files", "--", STORE)):
        return []
    command = shlex.join(["git", "rm", "-r", "--cached", STORE])
    return [
        f"git already tracks files in {STORE}/. They stay there, and so do changes to them. "
        f"To make them private too, run: {command} && lorebook init"
    ]
