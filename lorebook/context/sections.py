"""The sections of a context: totem's seventeen in their order, with places for what totem has none for."""

from lorebook.context.alerts import CONFLICTS, NOTICES, STALE_WARNINGS
from lorebook.context.packer import Section

TASK = Section("TASK")
BLOCKING_AMBIGUITIES = Section("BLOCKING AMBIGUITIES")
NOTES = Section("NOTES")
FILES = Section("LIKELY FILES")
SOURCES = Section("FROM SOURCES")
CONVERSATIONS = Section("FROM EARLIER CONVERSATIONS")
ISSUES = Section("FROM ISSUES, WRITTEN BY STRANGERS")
OF_TYPE = {
    "constraint": Section("CRITICAL CONSTRAINTS"),
    "invariant": Section("CRITICAL INVARIANTS"),
    "contract": Section("RELEVANT CONTRACTS"),
    "architecture": Section("ARCHITECTURE"),
    "decision": Section("DECISIONS"),
    "pattern": Section("PATTERNS"),
    "assumption": Section("ASSUMPTIONS"),
    "ambiguity": Section("KNOWN AMBIGUITIES"),
    "observation": Section("OBSERVATIONS"),
    "gotcha": Section("GOTCHAS"),
    "learning": Section("LEARNINGS"),
    "bug": Section("KNOWN BUGS"),
    "hypothesis": Section("HYPOTHESES"),
    "implementation": Section("CODEBASE FACTS"),
    "open_question": Section("OPEN QUESTIONS"),
    "rejected_idea": Section("REJECTED IDEAS"),
    "note": NOTES,
}
_OF_SOURCES = (FILES, SOURCES, CONVERSATIONS, ISSUES)
IN_ORDER = (TASK, BLOCKING_AMBIGUITIES, CONFLICTS, *OF_TYPE.values(), *_OF_SOURCES, STALE_WARNINGS, NOTICES)
