"""How passages are ranked by a query's words. The engines only count and read postings, and so agree."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

# So many postings are read for each passage that is asked for. On a large partition even rare words have more,
# so there it goes by the number of passages.
_POSTINGS_PER_RESULT, _POSTINGS_PER_PASSAGE = 100, 0.25
# Where that leaves out common words, this many times as many passages are found, and then ranked by all the words.
_SPARE = 3
# How much less a word counts in a longer passage. It follows BM25 from half to twice the usual length.
_LENGTH_POWER = 0.4


class TermCount(NamedTuple):
    """How many passages of one partition hold a word."""

    passages: int
    term: str
    partition: Any


Reader = Callable[[Sequence[tuple[Any, str, float]], int], dict[int, list[str]]]
"""Given partitions, terms and weights: so many passages with the highest sums of weight times brevity, and their terms.
"""


def best(counts: Iterable[TermCount], total: int, limit: int, depth: int, read: Reader) -> dict[int, list[str]]:
    """The best `limit` of `total` passages, each with all its terms, in a search thorough enough to find `depth`."""
    if not (rarest := sorted(counts)):
        return {}
    frequency: Counter[str] = Counter()
    for count in rarest:
        frequency[count.term] += count.passages
    weight = {word: math.log((total + 1) / (passages + 0.5)) for word, passages in frequency.items()}
    room = max(_POSTINGS_PER_RESULT * depth, _POSTINGS_PER_PASSAGE * total)
    # The rarest word is read however common it is, or nothing would be found.
    fitting = max(sum(postings <= room for postings in accumulate(count.passages for count in rarest)), 1)
    held = read(
        [(count.partition, count.term, weight[count.term]) for count in rarest[:fitting]],
        limit if fitting == len(rarest) else _SPARE * depth,
    )

    def place(passage: int) -> tuple[float, int]:
        return -math.fsum(weight[word] for word in weight.keys() & held[passage]) * brevity(held[passage]), passage

    return {passage: held[passage] for passage in sorted(held, key=place)[:limit]}


def brevity(words: Sequence[str]) -> int:
    """A whole number that mostly fits one byte."""
    return math.ceil(300 / math.pow(len(words) or 1, _LENGTH_POWER))
