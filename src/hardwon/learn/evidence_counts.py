"""The words that say why a record should be believed."""

from collections import Counter
from collections.abc import Iterable

from hardwon.core.evidence import Evidence


def runs(evidence: Iterable[Evidence]) -> int:
    return len({item.run for item in evidence})


def witnesses(evidence: Iterable[Evidence]) -> int:
    return len({item.witness for item in evidence})


def recency(item: Evidence) -> tuple[float, int]:
    """Where runs have no time, the one learned later is taken for the newer."""
    return (item.time.timestamp(), 0) if item.time else (0, item.arrival)


def most_common(texts: Iterable[str]) -> str:
    """Among equals the shortest, so that the order in which runs were learned does not matter."""
    counts = Counter(texts)
    return min(counts, key=lambda text: (-counts[text], len(text), text))
