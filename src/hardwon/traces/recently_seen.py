"""Bounded collections in which a reader remembers recent records."""

from collections import deque
from itertools import islice
from typing import Any

# A log repeats at most one context window of history, which has far fewer keys than this.
_GENERATION_SIZE = 100_000


class Seen:
    """A set that keeps at least the latest 100,000 keys, so that memory use does not grow with the log's length."""

    def __init__(self) -> None:
        self._generations: deque[set[str]] = deque([set(), set()], maxlen=2)

    def __contains__(self, key: str) -> bool:
        return key in self._generations[1] or key in self._generations[0]

    def add(self, key: str) -> bool:
        """Add a key, and return whether it was new."""
        if key in self:
            return False
        if len(self._generations[1]) >= _GENERATION_SIZE:
            self._generations.append(set())
        self._generations[1].add(key)
        return True


def keep_latest(entries: dict[str, Any], count: int) -> None:
    """Trim a dict to its latest `count` entries, once it has more than twice as many."""
    if len(entries) > 2 * count:
        for key in list(islice(entries, len(entries) - count)):
            del entries[key]
