"""How alike a text and the stored passages are, in words and in meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from hardwon.recall.record_finder import Finder, QueryEmbedding
from hardwon.recall.term_weights import TermWeights
from hardwon.store.index import TASKS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Table = NDArray[np.float32]

_NEIGHBOURS = 20
# Beyond this many, a passage is too far to matter even for an artifact that a search returned.
_DEPTH = 300
# How many of a text's words are searched for. A short list needs fewer.
_WORDS_FOR_NEIGHBOURS, _WORDS_IN_DEPTH = 32, 64
# A long passage holds a short text's words by chance more often. 0 would ignore length; 0.5 is the cosine.
_LENGTH_POWER = 0.25
# Each measure is mapped from (what unrelated tasks reach, what one task reworded reaches) to (0, 1).
_COSINE_RANGE = (0.3, 0.8)
_OVERLAP_RANGE = (0.1, 0.5)
_MEANING_SHARE = 0.6
# Related texts share fewer words than they share meaning. This lifts words alone to the scale of both together.
_WORDS_ALONE_POWER = 2 / 3


@dataclass(frozen=True)
class Similarity:
    """Of a query's task to the passages of one partition of the index."""

    finder: Finder
    query_embedding: QueryEmbedding | None
    partition: str = TASKS

    def nearest(self) -> dict[int, float]:
        """The few nearest passages, each from 0, for an unrelated task, to 1, for the same one reworded."""
        overlaps = {passage: _scaled(share, _OVERLAP_RANGE) for passage, share in self._overlaps().items()}
        if self.query_embedding is None:
            return overlaps
        similarity = {passage: (1 - _MEANING_SHARE) * overlap for passage, overlap in overlaps.items()}
        cosines = self.finder.vector_matches(self.query_embedding, _NEIGHBOURS, self.partition)
        for passage, cosine in cosines.items():
            similarity[passage] = similarity.get(passage, 0) + _MEANING_SHARE * _scaled(cosine, _COSINE_RANGE)
        for passage in self.finder.store.vectors.lacking(overlaps.keys() - cosines.keys(), self.query_embedding.model):
            similarity[passage] = overlaps[passage]
        return similarity

    def ranks(self, limit: int = _DEPTH) -> dict[int, int]:
        """The first so many passages by words and by meaning, each with the better of its two places."""
        lists = (
            self._by_words(_WORDS_IN_DEPTH, limit, _DEPTH),
            self.finder.vector_matches(self.query_embedding, limit, self.partition),
        )
        places = sorted((rank, passage) for passages in lists for rank, passage in enumerate(passages))
        return {passage: rank for rank, passage in reversed(places)}

    def table(self, passages: Sequence[int], *, only_task: bool = False) -> "Table":
        """Cosines for every two of the task, which comes first, and the passages; or only the task's row of them.

        Unlike `nearest`, it is a kernel.
        """
        import numpy as np

        held = self.finder.store.index.terms(passages)
        texts = [self._wording.words, *(held[passage] for passage in passages)]
        rows = self._word_rows(texts, compared=1 if only_task else len(texts))
        squares = np.array([bool(words) for words in texts], np.float32)
        if query_embedding := self.query_embedding:
            # A passage without a vector is left to its words.
            known, none = (
                self.finder.store.vectors.of(passages, query_embedding.model),
                np.zeros_like(query_embedding.vector),
            )
            vectors = np.array([query_embedding.vector, *(known.get(passage, none) for passage in passages)])
            rows = np.hstack((rows, vectors))
            squares += np.einsum("ij,ij->i", vectors, vectors)
        rows /= np.sqrt(np.where(squares > 0, squares, 1))[:, None]
        # Not by `@`: the threads of BLAS go on spinning, and would slow the embedding of the next query.
        cosines: Table = np.einsum("ik,jk->ij", rows[:1] if only_task else rows, rows).clip(min=0)
        np.fill_diagonal(cosines, (squares > 0)[: len(cosines)])
        return cosines if self.query_embedding else cosines**_WORDS_ALONE_POWER

    def _word_rows(self, texts: Sequence[Sequence[str]], compared: int) -> "Table":
        """Each text as a unit vector of word weights, less the words that the first `compared` share with no other."""
        import numpy as np

        words = list(chain.from_iterable(texts))
        number = {word: at for at, word in enumerate(dict.fromkeys(words))}
        row = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        column = np.fromiter(map(number.__getitem__, words), np.intp)
        weight = np.fromiter(TermWeights.of(self.finder.store, number).weights().values(), float)[column]
        weight /= np.sqrt(np.bincount(row, weight**2).clip(min=np.finfo(float).tiny))[row]
        is_shared = (np.bincount(column) > 1) & (np.bincount(column, row < compared) > 0)
        kept = is_shared[column]
        rows = np.zeros((len(texts), is_shared.sum()), np.float32)
        rows[row[kept], is_shared.cumsum()[column[kept]] - 1] = weight[kept]
        return rows

    @property
    def _wording(self) -> TermWeights:
        return self.finder.term_weights(self.finder.query.task)

    def _by_words(self, most_words: int, limit: int, depth: int = 0) -> dict[int, list[str]]:
        return self.finder.keyword_matches(self._wording.rarest(most_words), limit, self.partition, depth)

    def _overlaps(self) -> dict[int, float]:
        """The share of the task's words that each passage holds."""
        words, weight = self._wording.words, self._wording.weights()
        overlaps = {}
        for passage, held in self._by_words(_WORDS_FOR_NEIGHBOURS, _NEIGHBOURS).items():
            shared = [weight[word] for word in held if word in weight]
            # One word in common is chance, unless it is all that was asked.
            if len(shared) > 1 or len(words) == 1:
                overlaps[passage] = sum(shared) / sum(weight.values()) * (len(words) / len(held)) ** _LENGTH_POWER
        return overlaps


def _scaled(value: float, bounds: tuple[float, float]) -> float:
    low, high = bounds
    return min(max((value - low) / (high - low), 0), 1)
