"""Regular expressions that are compiled on first use. A short command imports many, and uses few."""

import re
from typing import Any, cast


class _Uncompiled:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        """Keeps what it finds, so that later calls go straight to the compiled pattern's method."""
        setattr(self, name, found := getattr(re.compile(*self._source), name))
        return found


def lazy_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`. Call the result's own methods: the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Uncompiled(pattern, flags))
