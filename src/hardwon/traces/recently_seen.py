"""What a reader remembers of the records behind it, within bounds."""

from collections import deque
from itertools import islice
from typing import Any

# A history that is written again reaches back one context, which is far less than this.
_GENERATION = 100_000


class Seen:
    """Remembers at least the latest 100,000, so that a log of any length takes the same memory."""

    def __init__(self) -> None:
        self._generations: deque[set[str]] = deque([set(), set()], maxlen=2)

    def __contains__(self, key: str) -> bool:
        return key in self._generations[1] or key in self._generations[0]

    def add(self, key: str) -> bool:
        """Whether it was new."""
        if key in self:
            return False
        if len(self._generations[1]) >= _GENERATION:
            self._generations.append(set())
        self._generations[1].add(key)
        return True


def keep_latest(entries: dict[str, Any], least: int) -> None:
    """Drops all but the latest entries, once there are twice as many."""
    if len(entries) > 2 * least:
        for key in list(islice(entries, len(entries) - least)):
            del entries[key]
