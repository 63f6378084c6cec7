"""The words that say why a record should be believed."""

from collections import Counter
from collections.abc import Iterable

from hardwon.core.evidence import Evidence
from hardwon.core.run import Outcome

_ENDINGS = {
    (Outcome.SUCCESS, True): "succeeded",
    (Outcome.FAILURE, True): "failed",
    (Outcome.SUCCESS, False): "ended with passing tests",
    (Outcome.FAILURE, False): "ended with failing tests",
}


def runs(evidence: Iterable[Evidence]) -> int:
    return len({item.run for item in evidence})


def witnesses(evidence: Iterable[Evidence]) -> int:
    return len({item.witness for item in evidence})


def recency(item: Evidence) -> tuple[float, int]:
    """Where runs have no time, the one learned later is taken for the newer."""
    return (item.time.timestamp(), 0) if item.time else (0, item.arrival)


def endings(evidence: Iterable[Evidence]) -> str:
    """How some runs ended, as a clause to follow their count: ", of which 24 succeeded and 7 failed"."""
    ends = Counter({item.run: (item.outcome, item.outcome_source.is_grade) for item in evidence}.values())
    known = {words: ends[end] for end, words in _ENDINGS.items() if ends[end]}
    if not known:
        return ", outcome unknown"
    if ends.total() == 1:
        return f", which {next(iter(known))}"
    if ends.total() in known.values():
        return f", all of which {next(iter(known))}"
    return f", of which {' and '.join(f'{number} {words}' for words, number in known.items())}"


def most_common(texts: Iterable[str]) -> str:
    """Among equals the shortest, so that the order in which runs were learned does not matter."""
    counts = Counter(texts)
    return min(counts, key=lambda text: (-counts[text], len(text), text))
