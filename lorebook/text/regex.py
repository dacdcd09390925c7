"""Regular expressions that are compiled on first use. A short command imports many, and uses few."""

import re
from typing import Any, AnyStr, cast


class _Uncompiled:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        """Keeps what it finds, so that later calls go straight to the compiled pattern's method."""
        setattr(self, name, found := getattr(re.compile(*self._source), name))
        return found


def lazy_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`. Call the result's own methods: the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _Uncompiled(pattern, flags))
