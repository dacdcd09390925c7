"""`doctor`: run every check, apply the safe fixes if asked, and report what is left."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lorebook.admin.checks import CHECKS
from lorebook.admin.checkup import Checkup, Fault
from lorebook.errors import LorebookError
from lorebook.text.display import counted, printable

if TYPE_CHECKING:
    from lorebook import Lorebook

_SHOWN = 10
_ROUNDS = 2  # One repair can call for another: a rebuilt index needs its vectors.


@dataclass(frozen=True)
class Finding:
    check: str
    summary: str
    faults: list[Fault]
    fixed: list[str]


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]

    @property
    def healthy(self) -> bool:
        return not any(finding.faults for finding in self.findings)

    def to_data(self) -> dict[str, Any]:
        checks = {
            found.check: {
                "summary": found.summary,
                "faults": [{"problem": f.problem, "fix": f.fix, "safe": bool(f.repair)} for f in found.faults],
                "fixed": found.fixed,
            }
            for found in self.findings
        }
        return {"healthy": self.healthy, "checks": checks}

    def text(self, paint: Callable[[str, str], str]) -> str:
        lines = []
        for found in self.findings:
            name = f"{found.check:8}"
            lines += [f"fixed  {name} {printable(problem)}" for problem in found.fixed]
            for fault in found.faults[:_SHOWN]:
                lines += [f"{paint('FAULT', 'warning')}  {name} {printable(fault.problem)}"]
                lines += [" " * 16 + paint(fault.fix, "dim")]
            if len(found.faults) > _SHOWN:
                lines.append(f"       {name} and {len(found.faults) - _SHOWN:,} more; --json lists them")
            if not found.faults:
                lines.append(f"ok     {name} {printable(found.summary)}")
        faults = [fault for found in self.findings for fault in found.faults]
        if faults:
            safe = sum(bool(fault.repair) for fault in faults)
            offer = f" `lorebook doctor --fix` mends {safe}." if safe else ""
            lines += ["", f"{counted(len(faults), 'fault')}.{offer}"]
        return "\n".join(lines)


def examine(book: Lorebook, *, fix: bool = False) -> Diagnosis:
    """Without `fix`, only the index is written to, and nothing is downloaded."""
    try:
        book.catalog.refresh(sources=True, force=True)
    except LorebookError as error:
        fault = Fault(str(error), "Put that right first: the other checks need the settings and the index.")
        return Diagnosis([Finding("store", "", [fault], [])])
    return Diagnosis([_run(name, book, fix) for name in CHECKS])


def _run(name: str, book: Lorebook, fix: bool) -> Finding:
    """A fault counts as fixed only if the check no longer finds it."""
    checkup = _checked(name, book)
    tried: dict[str, str] = {}
    for _ in range(_ROUNDS if fix else 0):
        if repairs := {f.problem: f.repair for f in checkup.faults if f.repair and f.problem not in tried}:
            tried |= {problem: _failure_of(repair) for problem, repair in repairs.items()}
            checkup = _checked(name, book)
    faults = [
        Fault(f.problem, f"The fix failed: {why}") if (why := tried.get(f.problem)) else f for f in checkup.faults
    ]
    left = {fault.problem for fault in faults}
    return Finding(name, checkup.summary, faults, [problem for problem in tried if problem not in left])


def _checked(name: str, book: Lorebook) -> Checkup:
    try:
        return CHECKS[name](book)
    except LorebookError as error:
        return Checkup("", [Fault(str(error), "Put that right, and run `lorebook doctor` again.")])


def _failure_of(repair: Callable[[], object]) -> str:
    try:
        repair()
    except (LorebookError, OSError) as error:
        return str(error)
    return ""
