"""The base class of hardwon's string enums."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import Self

from hardwon.core.errors import UsageError


class Choice(StrEnum):
    """A string enum whose values are lower case, and are accepted in any case.

    Members are declared weakest or narrowest first, so that `rank` orders them.
    """

    @classmethod
    def _missing_(cls, value: object) -> Self:
        wanted = str(value).strip().lower().replace("-", "_")
        for member in cls:
            if member.value == wanted:
                return member
        raise UsageError(f"{value!r} is not a known {cls.__name__.lower()}; use one of: {', '.join(cls)}.")

    @classmethod
    def each(cls, values: Iterable[str]) -> frozenset[Self]:
        """Convert several values, or a single string, to a set of members."""
        return frozenset(map(cls, [values] if isinstance(values, str) else values))

    @cached_property
    def rank(self) -> int:
        """The member's index in the order of declaration."""
        return list(type(self)).index(self)
