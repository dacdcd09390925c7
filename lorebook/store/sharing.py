"""Keeping a repository's general ignore rules, such as `*.jsonl`, from hiding a part of a store that is committed."""

from contextlib import suppress

from lorebook.errors import InvalidFile, StoreError
from lorebook.store.changeset import Changeset
from lorebook.store.ignore_rules import EXCEPTIONS, HISTORY, RECORD, Rule, hiding_rules
from lorebook.store.project import STORE, Project

_RULES = ".gitignore"


def share_whole_store(project: Project, change: Changeset) -> None:
    """Add the exceptions that the store needs. A new store gets those for its history in advance."""
    store = project.store
    if not project.checkout or project.is_private or (store / _RULES).is_symlink():
        return
    if not (store.is_dir() or any(file.root == store for file in change.files)):
        return
    with suppress(StoreError, InvalidFile):  # A write does not depend on this, and `doctor` tells.
        rules = hiding_rules(project, project.store)
        hidden = _by_accident(rules)
        if not (store / _RULES).exists() and not rules.keys() & {RECORD, HISTORY}:
            hidden += [HISTORY] if change.read(store, _RULES) else []
        lines = (change.read(store, _RULES) or "").splitlines() if hidden else []
        if added := [line for name in hidden for line in EXCEPTIONS[name] if line not in lines]:
            change.write(store, _RULES, "".join(f"{line}\n" for line in (*lines, *dict.fromkeys(added))))


def hidden_parts(project: Project) -> dict[str, str]:
    """The parts of the store that git ignores by accident, each with the rule that does it."""
    if not project.checkout or project.is_private or not project.store.is_dir():
        return {}
    rules = hiding_rules(project, project.store)
    return {EXCEPTIONS[name][-1].removeprefix("!/"): rules[name].pattern for name in _by_accident(rules)}


def _by_accident(rules: dict[str, Rule]) -> list[str]:
    """A rule is meant if it names the store or is inside it. Where records are ignored, so is all that quotes them."""
    if RECORD in rules:
        return []
    return [name for name, (file, pattern) in rules.items() if "lorebook" not in pattern and f"{STORE}/" not in file]
