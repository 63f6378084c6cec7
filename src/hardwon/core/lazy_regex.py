"""Regular expressions that are compiled when first used.

The hook starts a new process on every step. It imports hundreds of patterns but uses only a few, and compiling them all
takes twice as long as starting Python.
"""

import re
from typing import cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        # Cache the compiled pattern's method as an attribute, so that later calls bypass `__getattr__`.
        value = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return value


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but lazy. Call the result's methods, since the functions of `re` do not accept it."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))


def any_of(*alternatives: str) -> re.Pattern[str]:
    """Join alternatives into one lazy, multi-line pattern. Listing them separately lets each have a comment."""
    return regex("|".join(alternatives), re.MULTILINE)


def any_case(*alternatives: str) -> re.Pattern[str]:
    """Like `any_of`, but case-insensitive."""
    return regex("|".join(alternatives), re.MULTILINE | re.IGNORECASE)
