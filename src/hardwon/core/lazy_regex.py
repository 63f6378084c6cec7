"""Regular expressions that are compiled when first used.

The hook is a new process on every step. It imports some hundreds of patterns and uses a few, and to compile them all
takes twice as long as to start Python.
"""

import re
from typing import cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        # Once it is an attribute, the compiled pattern's method is called without a detour.
        value = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return value


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`. Call the result's methods: the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))


def any_of(*alternatives: str) -> re.Pattern[str]:
    """A long pattern as a list of alternatives, so that each can have its comment."""
    return regex("|".join(alternatives), re.MULTILINE)


def any_case(*alternatives: str) -> re.Pattern[str]:
    return regex("|".join(alternatives), re.MULTILINE | re.IGNORECASE)
