"""How alike a task and some passages are, in words and in meaning."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hardwon.recall.finder import Finder
from hardwon.recall.similar import Meaning
from hardwon.signals.terms import terms

Table = NDArray[np.float32]

# Beyond this many, a passage is too far to matter even for an artifact that the search returned.
_DEPTH = 300
# A long task is searched by its rarest words: the others cost time and say little.
_MAX_WORDS = 64
# Related texts share fewer words than they share meaning. This lifts words alone to the scale of both together.
_WORDS_ALONE_POWER = 2 / 3


class Likeness:
    """For the passages of one shelf of the index."""

    def __init__(self, finder: Finder, meaning: Meaning | None, shelf: str) -> None:
        self._store, self._project = finder.store, finder.query.project
        self._words, self._meaning, self._shelf = terms(finder.query.task), meaning, shelf

    @cached_property
    def ranks(self) -> dict[int, int]:
        """The passages near the task, each with the better of its places by words and by meaning."""
        _, frequency = self._store.index.frequencies(self._words)
        rarest = sorted(frequency, key=lambda word: (frequency[word], word))[:_MAX_WORDS]
        lists = [list(self._store.index.holding(self._project, rarest, _DEPTH, self._shelf))] if rarest else []
        if meaning := self._meaning:
            vectors = self._store.vectors
            lists.append(list(vectors.similarities(self._project, meaning.model, meaning.vector, _DEPTH, self._shelf)))
        places = sorted((rank, passage) for passages in lists for rank, passage in enumerate(passages))
        return {passage: rank for rank, passage in reversed(places)}

    def table(self, passages: Sequence[int]) -> Table:
        """From 0 to 1 for every two of the task, which comes first, and the passages."""
        rows = self._by_words(passages)
        if self._meaning:
            rows = _unit(np.hstack((rows, self._by_meaning(passages, self._meaning))))
        cosines: Table = (rows @ rows.T).clip(min=0) ** (1 if self._meaning else _WORDS_ALONE_POWER)
        return cosines

    def _by_words(self, passages: Sequence[int]) -> Table:
        held = self._store.index.terms(passages)
        texts = [self._words, *(held[passage] for passage in passages)]
        columns = {word: at for at, word in enumerate(dict.fromkeys(word for words in texts for word in words))}
        total, frequency = self._store.index.frequencies(columns)
        rows = np.zeros((len(texts), len(columns)), np.float32)
        for row, words in zip(rows, texts, strict=True):
            row[[columns[word] for word in words]] = 1
        return _unit(rows * np.array([math.log(1 + total / frequency.get(word, 1)) for word in columns], np.float32))

    def _by_meaning(self, passages: Sequence[int], meaning: Meaning) -> Table:
        """A passage without a vector is left to its words."""
        vectors, none = self._store.vectors.of(passages, meaning.model), np.zeros_like(meaning.vector)
        return np.array([meaning.vector, *(vectors.get(passage, none) for passage in passages)])


def _unit(rows: Table) -> Table:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    units: Table = np.divide(rows, lengths, out=np.zeros_like(rows), where=lengths > 0)
    return units
