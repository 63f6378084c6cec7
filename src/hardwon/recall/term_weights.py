"""Weight a text's terms by how rare each is among the stored passages."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

from hardwon.store import Transaction


class TermWeights(NamedTuple):
    """A text's terms, with their document frequencies."""

    words: Sequence[str]
    passages: int
    """The total number of stored passages."""
    frequency: Mapping[str, int]
    """The number of passages that contain each word. Words in no passage are left out."""

    @classmethod
    def of(cls, store: Transaction, words: Collection[str]) -> Self:
        return cls(list(words), *store.index.frequencies(words))

    def without(self, unwanted: Collection[str]) -> Self:
        return self._replace(
            words=[word for word in self.words if word not in unwanted],
            frequency={word: count for word, count in self.frequency.items() if word not in unwanted},
        )

    def rarest(self, limit: int) -> list[str]:
        """Return the rarest words.

        A long text is searched by these alone, since the others cost time and add little.
        """
        return sorted(self.frequency, key=lambda word: (self.frequency[word], word))[:limit]

    def weights(self) -> dict[str, float]:
        """Return each word's inverse document frequency, which is higher for rarer words."""
        return {word: math.log(1 + self.passages / self.frequency.get(word, 1)) for word in self.words}
