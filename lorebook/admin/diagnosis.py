"""What `doctor` finds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lorebook.text.display import counted, printable

_SHOWN = 10


@dataclass(frozen=True)
class Fault:
    problem: str
    fix: str
    repair: Callable[[], object] | None = None
    """Set where the fix is safe to apply unasked."""


@dataclass
class Checkup:
    """What one check found."""

    summary: str
    faults: list[Fault] = field(default_factory=list)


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

    def to_json(self) -> dict[str, Any]:
        checks = {
            found.check: {
                "summary": found.summary,
                "faults": [{"problem": f.problem, "fix": f.fix, "safe": bool(f.repair)} for f in found.faults],
                "fixed": found.fixed,
            }
            for found in self.findings
        }
        return {"healthy": self.healthy, "checks": checks}

    def text(self, paint: Callable[[str, str], str] = lambda text, style: text) -> str:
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
