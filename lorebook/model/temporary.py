"""Guessing from its words that a note described a passing state, such as "CI is broken today".

A guess removes nothing from a search. It gets the writer asked for `expires`, and later has the note marked.
"""

import re
from datetime import datetime, timedelta
from functools import lru_cache

from lorebook.model.record import Record
from lorebook.text import dates
from lorebook.text.regex import lazy_regex

LAPSE = timedelta(days=14)
LASTING = "lasting"
"""The metadata key by which a memory that reads as temporary says that it is not."""
# These are meant to bind, or stay until somebody closes them.
_NEVER_GUESSED = (
    *("constraint", "invariant", "decision", "contract", "rejected_idea"),
    *("bug", "open_question", "ambiguity"),
)
_LONGEST = 400  # A longer text is an account of work, which may hold lasting facts whatever else it says.
_QUOTED = lazy_regex(r"`[^`]*`|\"[^\"]*\"|“[^”]*”|(?<!\w)'[^']*'(?!\w)")
_DAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day\b"
_SPAN = r"(?:morning|afternoon|evening|night|week|weekend|sprint)\b"
_IS = (
    r"(?:\b(?:is|are|am)|(?:(?<=\bit)|(?<=he))['’]s|['’]re|['’]m)"
    r"(?: (?:all|still|currently|now|temporarily|also|again))*"
)
_OUTAGE = r"(?:down|failing|degraded|unresponsive|overloaded|used up|out (?:sick|of office)|on (?:leave|vacation))"
_FAULT = rf"(?:{_OUTAGE}|broken|red|offline|stuck|on hold|exhausted|delayed|postponed|paused)"
_STATE = (
    r"(?:locked|booked|missing|closed|blank|frozen|blocked|full|flaky|stale|disabled|off|out of \w+|backed up|pending|"
    r"unavailable|unreachable|"
    r"(?:switched|turned) o(?:ff|n)|away|slow|suspended)"
)
_TROUBLE = rf"(?:{_FAULT}|{_STATE})"
# Words that end like a verb under way, but name a thing or a lasting quality.
_NO_ACTION = (
    r"\w*(?:thing|string)|missing|during|pending|"
    r"(?:mislead|confus|surpris|interest|tempt|annoy|bind|outstand|"
    r"will|us|runn(?=ing (?:on|in|behind))|keep|stay|stick)ing\b|(?:block|limit)ing[.,;]"
)
# What follows one of these is supposed or described, and not reported.
_SUPPOSED = lazy_regex(
    r"\b(?:if|when|whenever|while(?! (?:we|i|they)\b)|unless|whether|that|which|who|where|what|means)\b[^,;.:]*",
    re.IGNORECASE,
)
_UNDER_WAY = rf"(?:not )?(?:being \w+|(?!{_NO_ACTION})\w{{2,}}ing)"
_REPORT = rf"{_IS} (?:{_FAULT}(?! (?:to|from)\b)|{_UNDER_WAY})(?![\w-])"
# That something is wrong or under way may also last. It seldom does if a consequence or a request follows.
_REPORTS = (
    (1, _REPORT),
    (1, rf"{_REPORT}[^,;.]*[,;.] \w|[,;] [^,;.]*{_REPORT}|{_IS} {_OUTAGE}(?![\w-]| to\b)"),
    # After a subject such as "the cost of a request", a word in -ing names the thing and reports nothing.
    (1, rf"(?:^|\band )(?:(?!(?:of|for|policy|rule|goal|fix)\b)[\w-]+ ){{0,4}}(?:{_IS}|we['’]re) {_UNDER_WAY}"),
    (1, rf"{_IS} (?:under ?way|in progress)|^i (?:\w+ed|set|left|put|made)\b"),
    (1, rf"(?:{_IS} {_STATE}|(?:has|have) been {_TROUBLE})\b"),
)
_SURE = 2
# Each cue counts once. Those with a weight of 2 are enough alone.
_CUES = tuple(
    (weight, rf"(?<![\w/.-])(?:{pattern})(?![\w/-])" if whole else pattern)
    for weight, whole, pattern in (
        # It is dated from the moment of writing.
        (2, True, rf"tonight|tomorrow(?!['’]s)|yesterday(?!['’]s)|(?:this|last|next) {_SPAN}|(?:this|next) {_DAY}"),
        (2, True, r"right now|as we speak|just now|until further notice|(?:an?|\w+) (?:hours?|minutes) ago"),
        (2, True, r"(?:for|in|within) (?:the next|another|a few|a couple of) (?:\w+ )?(?:hours?|days?)"),
        (2, True, r"(?:has|have)(?: not|n['’]t) (?:\w+ ){1,4}yet"),
        (2, True, r"(?:rest|end) of (?:the|this) (?:day|week)|should be (?:back|fixed|done|resolved|up)"),
        (2, True, r"(?<!\bis )(?<!than )(?<!from )today(?=[.,;:!]|$| (?:so|because|and|until|at|while|for)\b)"),
        (2, True, rf"(?:until|till|back on) (?:about |around )?(?:{_DAY}|noon|lunch|eod|the end of)"),
        (
            1,
            True,
            r"today(?!['’]s (?:date|time)|\()|(?:yesterday|tomorrow)['’]s|at the moment|at present|"
            r"for the (?:moment|time being)|for now|currently|so far",
        ),
        (1, True, r"temporarily|meanwhile|in the meantime|overnight|shortly|soon|again|still|eta \w*\d\w*|ongoing"),
        (1, True, rf"(?:until|till|by|since|back|before) (?:about |around )?(?:{_DAY}|noon|lunch|eod|\d\d?:\d\d)"),
        (1, True, r"at head|on (?:main|master|trunk)|the (?:current|latest|previous|last) (?:build|commit|deploy)"),
        # Something is wrong, or under way.
        (2, False, rf"(?:has|have) been (?:{_TROUBLE}|\w+ing) (?:\w+ ){{0,3}}(?:since|all|for)\b"),
        (1, True, r"5\d\d|maintenance|rerun|retry|rolled back|stale data|fail(?:s|ed|ing)|timing out|flapping"),
        (
            1,
            True,
            r"outage|incident|freeze|hotfix|offline|broke|crashed|got \w+ed|"
            r"went down|lost power|ran out|filled up|expired",
        ),
        (1, True, r"(?:does not|doesn['’]t|won['’]t) (?:compile|build|start|boot)|(?:keeps|started) \w+ing"),
        (1, True, r"half(?:way|-done|-finished|-migrated)|in (?:progress|flight|review)|under ?way|wip|mid-\w+"),
        (1, False, r"\bwip/|\bin the middle of\b"),
        (2, False, rf"{_IS} (?:(?:about |roughly )?(?:\d+ ?%|half(?:way)?) (?:through|done|complete)|in the middle)"),
        (2, False, r"^(?:next steps?|next up|left off|status|in progress|wip|blocked):"),
        (1, True, r"i['’]m|i am|i['’]ll|i will|i['’]ve|i have|we['’]ll|heads[ -]up|fyi|my|me"),
        (1, True, r"please|to unblock|just to get|stopgap|as a workaround|sorry|ping \w+"),
        (1, False, r"^(?:(?:we|i) )?(?:disabled|skipped|paused|pinned|reverted|muted|commented out|turned off) "),
        (1, False, r"^(?:(?:we|i) paused|skipping|disabling|pausing|reverting|rolled back|waiting on|working on) "),
        # Its end is awaited.
        (
            1,
            True,
            r"waiting (?:on|for)|awaiting|pending (?:an?|the)|on its way|afterwards|"
            r"investigat(?:e|ing)|looking into|working on|on it",
        ),
        (1, True, r"not (?:\w+ ){0,3}yet|\w+n['’]t (?:\w+ ){1,3}yet|while (?:we|i|they)"),
        (1, True, r"(?:has|have) (?:been )?(?:asked|requested|ordered|paged|notified|filed|raised)"),
        (1, True, r"ticket (?:is )?(?:open(?:ed)?|filed|raised)"),
        (
            1,
            True,
            r"(?:until|once) (?!it )(?:\S+ ){1,5}"
            r"(?:lands|merges|ships|finishes|arrives|back|fixe[sd]|merged|done|over)",
        ),
        (1, True, r"will (?:be back|revert|re-?enable|restore|undo|remove)|hold off|stay (?:out|off)|ignore|expect"),
        (1, True, r"while (?:\S+ ){1,3}(?:finishes|completes|catches up|recovers)|until (?:the|we|they|it)"),
        (1, True, r"(?:don['’]t|do not|avoid) (?:deploy|merg|push|restart|touch|releas)\w*|(?:remove|revert) it"),
        # It states a rule or a habit.
        (-1, True, r"always|never|every|each|whenever|must|usually|by design|on purpose|deliberately"),
        (-1, True, r"per \w+|^(?:an?|any) \w+ (?:is|stays)"),
        (-1, True, r"if|when|unless|means|(?:which|that|who|whether|what) (?:\w+ ){0,2}(?:is|are)|by default"),
    )
)


def reads_as_temporary(record: Record) -> bool:
    """Whether a memory that says nothing of its own end is worded like one that will have one."""
    if record.kind != "memory" or record.type in _NEVER_GUESSED or record.expires or record.metadata.get(LASTING):
        return False
    if len(text := record.statement or record.title) > _LONGEST or any(t.startswith("task:") for t in record.tags):
        return False
    return _is_worded_so(text)


@lru_cache(maxsize=20_000)
def _is_worded_so(text: str) -> bool:
    text = " ".join(_QUOTED.sub("it", text).split())
    stated = _SUPPOSED.sub("", text)
    return _weight(_REPORTS, stated) + _weight(_CUES, text) >= _SURE


def _weight(patterns: tuple[tuple[int, str], ...], text: str) -> int:
    """They are compiled on first use, which most commands never make."""
    return sum(weight for weight, pattern in patterns if re.search(pattern, text, re.IGNORECASE))


def has_lapsed(record: Record, now: datetime | None = None) -> bool:
    """Whether it reads as temporary, and was written or last confirmed weeks ago."""
    return bool(record.as_of and (now or dates.now()) - record.as_of >= LAPSE and reads_as_temporary(record))
