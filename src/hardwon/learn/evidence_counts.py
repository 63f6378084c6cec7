"""Count and order evidence."""

from collections import Counter
from collections.abc import Iterable

from hardwon.core.evidence import Evidence


def runs(evidence: Iterable[Evidence]) -> int:
    return len({item.run for item in evidence})


def witnesses(evidence: Iterable[Evidence]) -> int:
    return len({item.witness for item in evidence})


def recency(item: Evidence) -> tuple[float, int]:
    """Return a sort key that puts older evidence first. Runs with no time are ordered by when they were stored."""
    return (item.time.timestamp(), 0) if item.time else (0, item.arrival)


def most_common(texts: Iterable[str]) -> str:
    """Return the most frequent text. Ties go to the shortest, so that the order of learning does not matter."""
    counts = Counter(texts)
    return min(counts, key=lambda text: (-counts[text], len(text), text))
