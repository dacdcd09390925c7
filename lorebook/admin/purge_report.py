"""What `purge` did, and what it had to leave."""

from dataclasses import asdict, dataclass, field
from typing import Any

from lorebook.admin.git_traces import GitTraces
from lorebook.board.display import some
from lorebook.model.record import short_id
from lorebook.text.display import counted


@dataclass
class PurgeReport:
    id: str
    removed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    """Files that linked to it, or quoted it in a history or a task's outcome."""
    caches: int = 0
    quoted_in: list[str] = field(default_factory=list)
    """Other records and sources that have some of its text. They are the user's to edit."""
    git: GitTraces | None = None
    """None if git could not be asked."""
    warnings: list[str] = field(default_factory=list)

    @property
    def in_git(self) -> bool | None:
        return bool(self.git.commits or self.git.staged) if self.git else None

    def to_data(self) -> dict[str, Any]:
        data = asdict(self)
        return data | {"quotedIn": data.pop("quoted_in"), "inGit": self.in_git}

    def text(self) -> str:
        lines = [f"Purged {short_id(self.id)}."]
        lines += [f"  removed  {name}" for name in self.removed] + [f"  edited   {name}" for name in self.edited]
        lines.append(f"  cleared  the indexes, vectors and query logs of {counted(self.caches, 'project')}")
        if self.quoted_in:
            lines += ["", "Some of its text is also in these, which were left as they are:"]
            lines += [f"  {name}" for name in self.quoted_in]
        return "\n".join([*lines, "", *self._about_git(), *self.warnings])

    def _about_git(self) -> list[str]:
        if (git := self.git) is None:
            return []
        lines = [f"git still has it staged in {root}; `git add` the removal there." for root in git.staged]
        if git.commits:
            shown = some(git.commits, 5)
            lines += [f"git still has it in {counted(len(git.commits), 'commit')} ({shown}), as:"]
            lines += [f"  {path}" for path in git.paths]
            lines += ["Checking one out brings it back. Only rewriting history, as git filter-repo does, removes it."]
        if self.in_git:
            return [*lines, "If it held a credential, replace that credential."]
        return ["No commit, stash or staged file in git has it."]
