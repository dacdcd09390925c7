"""The part of `init` that has git merge records by their fields."""

from lorebook.admin.report import SetUpReport
from lorebook.errors import LorebookError
from lorebook.store.git_merge import register_driver, unregister_driver
from lorebook.store.project import Project


def set_merge_driver(project: Project, report: SetUpReport, *, wanted: bool = True) -> None:
    """Register the driver, or take it out. Everything else works without it, so a refusal is only noted."""
    try:
        if project.checkout:
            (register_driver if wanted else unregister_driver)(project.checkout)
    except LorebookError as error:
        report.notes.append(f"Git's merge driver for records was left as it is: {error}")
