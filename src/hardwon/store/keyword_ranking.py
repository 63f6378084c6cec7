"""Rank passages by a query's words. Both engines use this code, so that they return the same results."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

# The budget of postings to read for each requested result. In a large partition even rare words have more postings than
# that, so the budget also grows with the number of passages.
_POSTINGS_PER_RESULT, _POSTINGS_PER_PASSAGE = 100, 0.25
# If the budget leaves out common words, fetch this many times more passages and rank them again by all the words.
_OVERFETCH = 3
# The exponent of the penalty for length. It approximates BM25 from half to twice the typical length of a passage.
_LENGTH_POWER = 0.4


class TermCount(NamedTuple):
    """The number of passages in one partition that contain a term."""

    passages: int
    term: str
    partition: Any


Reader = Callable[[Sequence[tuple[Any, str, float]], int], dict[int, list[str]]]
"""An engine's function that reads postings.

It takes (partition, term, weight) triples and a limit. It returns the passages with the highest sums of weight times
brevity, each with its terms.
"""


def best(counts: Iterable[TermCount], total: int, limit: int, depth: int, read: Reader) -> dict[int, list[str]]:
    """Return the `limit` best passages, each with all its terms.

    `total` is the number of passages in the searched partitions. The search reads as many postings as it would for
    `depth` results, starting with the rarest words.
    """
    if not (rarest := sorted(counts)):
        return {}
    frequency: Counter[str] = Counter()
    for count in rarest:
        frequency[count.term] += count.passages
    weight = {word: math.log((total + 1) / (passages + 0.5)) for word, passages in frequency.items()}
    budget = max(_POSTINGS_PER_RESULT * depth, _POSTINGS_PER_PASSAGE * total)
    # Always read the rarest word, even if it exceeds the budget. Otherwise nothing would be found.
    within_budget = max(sum(postings <= budget for postings in accumulate(count.passages for count in rarest)), 1)
    terms_of = read(
        [(count.partition, count.term, weight[count.term]) for count in rarest[:within_budget]],
        limit if within_budget == len(rarest) else _OVERFETCH * depth,
    )

    def sort_key(passage: int) -> tuple[float, int]:
        return -math.fsum(weight[word] for word in weight.keys() & terms_of[passage]) * brevity(
            terms_of[passage]
        ), passage

    return {passage: terms_of[passage] for passage in sorted(terms_of, key=sort_key)[:limit]}


def brevity(words: Sequence[str]) -> int:
    """Return a passage's length factor, which is higher for fewer words. It is an integer that mostly fits one byte."""
    return math.ceil(300 / math.pow(len(words) or 1, _LENGTH_POWER))
