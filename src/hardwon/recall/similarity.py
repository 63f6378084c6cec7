"""Measure the similarity between a task and the stored passages, by keywords and by embeddings."""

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
# A passage that ranks below this is too distant to matter, even for an artifact that a search returned.
_DEPTH = 300
# How many of a text's words are searched for. Finding only the nearest few passages needs fewer.
_WORDS_FOR_NEIGHBOURS, _WORDS_IN_DEPTH = 32, 64
# The exponent of the length penalty, since a long passage contains a short text's words by chance more often. 0 would
# ignore length, and 0.5 gives the cosine.
_LENGTH_POWER = 0.25
# Each measure is rescaled so that 0 is typical of unrelated tasks, and 1 of two wordings of the same task.
_COSINE_RANGE = (0.3, 0.8)
_OVERLAP_RANGE = (0.1, 0.5)
_EMBEDDING_SHARE = 0.6
# Related texts score lower by keywords than by embeddings. This exponent lifts keywords alone to the combined scale.
_WORDS_ALONE_POWER = 2 / 3


@dataclass(frozen=True)
class Similarity:
    """The similarity of a query's task to the passages in one partition of the index."""

    finder: Finder
    query_embedding: QueryEmbedding | None
    partition: str = TASKS

    def nearest(self) -> dict[int, float]:
        """Return the few nearest passages, each scored from 0 for an unrelated task to 1 for the same task reworded."""
        overlaps = {passage: _scaled(share, _OVERLAP_RANGE) for passage, share in self._overlaps().items()}
        if self.query_embedding is None:
            return overlaps
        similarity = {passage: (1 - _EMBEDDING_SHARE) * overlap for passage, overlap in overlaps.items()}
        cosines = self.finder.vector_matches(self.query_embedding, _NEIGHBOURS, self.partition)
        for passage, cosine in cosines.items():
            similarity[passage] = similarity.get(passage, 0) + _EMBEDDING_SHARE * _scaled(cosine, _COSINE_RANGE)
        for passage in self.finder.store.vectors.lacking(overlaps.keys() - cosines.keys(), self.query_embedding.model):
            similarity[passage] = overlaps[passage]
        return similarity

    def ranks(self, limit: int = _DEPTH) -> dict[int, int]:
        """Return the top `limit` passages by keywords and by embeddings, each with the better of its two ranks."""
        lists = (
            self._by_words(_WORDS_IN_DEPTH, limit, _DEPTH),
            self.finder.vector_matches(self.query_embedding, limit, self.partition),
        )
        ranked = sorted((rank, passage) for passages in lists for rank, passage in enumerate(passages))
        return {passage: rank for rank, passage in reversed(ranked)}

    def table(self, passages: Sequence[int], *, only_task: bool = False) -> "Table":
        """Return the matrix of cosines between the task, at index 0, and the passages.

        With `only_task`, return only the task's row. Unlike the scores of `nearest`, these can be used as a kernel.
        """
        import numpy as np

        terms_of = self.finder.store.index.terms(passages)
        texts = [self._task_terms.words, *(terms_of[passage] for passage in passages)]
        rows = self._word_rows(texts, compared=1 if only_task else len(texts))
        squares = np.array([bool(words) for words in texts], np.float32)
        if query_embedding := self.query_embedding:
            # A passage without a vector is compared by its words alone.
            known, zeros = (
                self.finder.store.vectors.of(passages, query_embedding.model),
                np.zeros_like(query_embedding.vector),
            )
            vectors = np.array([query_embedding.vector, *(known.get(passage, zeros) for passage in passages)])
            rows = np.hstack((rows, vectors))
            squares += np.einsum("ij,ij->i", vectors, vectors)
        rows /= np.sqrt(np.where(squares > 0, squares, 1))[:, None]
        # `@` would use BLAS, whose threads keep spinning afterwards and slow down the embedding of the next query.
        cosines: Table = np.einsum("ik,jk->ij", rows[:1] if only_task else rows, rows).clip(min=0)
        np.fill_diagonal(cosines, (squares > 0)[: len(cosines)])
        return cosines if self.query_embedding else cosines**_WORDS_ALONE_POWER

    def _word_rows(self, texts: Sequence[Sequence[str]], compared: int) -> "Table":
        """Return each text as a unit vector of word weights.

        To keep the matrix small, it has columns only for words that one of the first `compared` texts shares with
        another.
        """
        import numpy as np

        words = list(chain.from_iterable(texts))
        column_of = {word: index for index, word in enumerate(dict.fromkeys(words))}
        row = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        column = np.fromiter(map(column_of.__getitem__, words), np.intp)
        weight = np.fromiter(TermWeights.of(self.finder.store, column_of).weights().values(), float)[column]
        weight /= np.sqrt(np.bincount(row, weight**2).clip(min=np.finfo(float).tiny))[row]
        is_shared = (np.bincount(column) > 1) & (np.bincount(column, row < compared) > 0)
        is_included = is_shared[column]
        rows = np.zeros((len(texts), is_shared.sum()), np.float32)
        rows[row[is_included], is_shared.cumsum()[column[is_included]] - 1] = weight[is_included]
        return rows

    @property
    def _task_terms(self) -> TermWeights:
        return self.finder.term_weights(self.finder.query.task)

    def _by_words(self, max_words: int, limit: int, depth: int = 0) -> dict[int, list[str]]:
        return self.finder.keyword_matches(self._task_terms.rarest(max_words), limit, self.partition, depth)

    def _overlaps(self) -> dict[int, float]:
        """Return the weighted share of the task's words that each of the nearest passages contains."""
        words, weight = self._task_terms.words, self._task_terms.weights()
        overlaps = {}
        for passage, passage_terms in self._by_words(_WORDS_FOR_NEIGHBOURS, _NEIGHBOURS).items():
            shared = [weight[word] for word in passage_terms if word in weight]
            # A single shared word is treated as chance, unless it is the whole query.
            if len(shared) > 1 or len(words) == 1:
                overlaps[passage] = (
                    sum(shared) / sum(weight.values()) * (len(words) / len(passage_terms)) ** _LENGTH_POWER
                )
        return overlaps


def _scaled(value: float, bounds: tuple[float, float]) -> float:
    low, high = bounds
    return min(max((value - low) / (high - low), 0), 1)
