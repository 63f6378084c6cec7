"""A text's words, and how rare each is among the stored passages."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

from hardwon.store import Transaction


class TermWeights(NamedTuple):
    words: Sequence[str]
    passages: int
    """How many the store has."""
    frequency: Mapping[str, int]
    """How many of them hold each word, for the words that any holds."""

    @classmethod
    def of(cls, store: Transaction, words: Collection[str]) -> Self:
        return cls(list(words), *store.index.frequencies(words))

    def without(self, unwanted: Collection[str]) -> Self:
        return self._replace(
            words=[word for word in self.words if word not in unwanted],
            frequency={word: count for word, count in self.frequency.items() if word not in unwanted},
        )

    def rarest(self, most: int) -> list[str]:
        """A long text is searched by these: its other words cost time and say little."""
        return sorted(self.frequency, key=lambda word: (self.frequency[word], word))[:most]

    def weights(self) -> dict[str, float]:
        """Rare words count more."""
        return {word: math.log(1 + self.passages / self.frequency.get(word, 1)) for word in self.words}
