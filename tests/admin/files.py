"""What `init` left in a folder."""

from lorebook import Lorebook, examine
from lorebook.admin import jsonc


def tree(folder):
    """Every file and folder outside .git."""
    paths = (path for path in folder.rglob("*") if path.relative_to(folder).parts[0] != ".git")
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def config(path):
    return jsonc.parse(path.read_text("utf-8-sig")).value


def actions(report):
    return {change["path"]: change["action"] for change in report["changes"]}


def faults(folder):
    """The problems that `doctor` finds in the agents' set-up."""
    with Lorebook(folder) as book:
        return [fault.problem for found in examine(book).findings if found.check == "agents" for fault in found.faults]
