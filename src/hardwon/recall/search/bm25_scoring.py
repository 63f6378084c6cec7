"""Scoring passages against a question: BM25 on the passage, helped by its request, its run and its conversation.

The numbers were chosen on questions about two real histories; docs/search.md has the figures.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hardwon.core.record import Kind
from hardwon.signals.passage_splitting import Section
from hardwon.signals.term_hashes import FIRST_HASH
from hardwon.store.search import Indexed

_Floats = NDArray[np.float64]
_Integers = NDArray[np.intp]

# BM25's k1 and b. A short passage is seldom the better answer, so length counts for less than it does for a run.
_SATURATION, _PASSAGE_LENGTH_EFFECT, _GROUP_LENGTH_EFFECT = 1.5, 0.4, 0.75
# The usual lengths in real histories. A store's own averages would swing with its many short records and commits.
_PASSAGE_TERMS, _RUN_TERMS, _CONVERSATION_TERMS = 80, 500, 2500
# What a term counts for if the passage lacks it and the request has it: an answer does not repeat its question.
_TOPIC_SHARE = 0.3
# How much of the score of its run, and of its conversation, a passage is given.
_RUN_SHARE, _CONVERSATION_SHARE = 0.6, 0.3
# Two of the question's terms at most so many terms apart are likely its phrase, and add a share of the commoner one.
_NEAR, _PHRASE_SHARE = 4, 0.5
# A conclusion is worth more than the guesses that led to it, or than the question.
_WORTH = {
    Section.TOPIC: 0.0,
    Section.REQUEST: 0.8,
    Section.PRIVATE: 0.8,
    Section.ERROR: 0.8,
    Section.REMARK: 0.75,
    Section.REPORT: 0.85,
}
# These records are mostly paths and names, which match many questions and answer few.
_FILE_KINDS, _FILE_RECORD_WORTH = frozenset({Kind.ARTIFACT, Kind.PAIR}), 0.6


class ScoredPassage(NamedTuple):
    source: Indexed
    place: int
    """Which of the source's passages it is."""
    section: Section
    score: float
    matched: frozenset[int]
    """The question's terms that it holds."""


class _Occurrences(NamedTuple):
    """One entry in each array for every place at which a term of the question stands."""

    position: _Integers
    term: _Integers
    passage: _Integers


class PassageCorpus:
    """All the passages within a caller's reach. How rare a term is depends on these alone."""

    def __init__(self, sources: Sequence[Indexed]) -> None:
        """Of sources that say the same, the one that is to be found comes first."""
        self._sources = sources
        blobs = [source.terms or b"" for source in sources]
        self._numbers = np.frombuffer(b"".join(blobs), "<u4")
        self._starts = np.flatnonzero(self._numbers < FIRST_HASH)
        self._sections = self._numbers[self._starts]
        ends = np.cumsum(list(map(len, blobs))) // self._numbers.itemsize
        self._source_of = np.searchsorted(ends, self._starts, side="right")
        is_own = np.array([source.is_own for source in sources], bool)
        self._is_open = (self._sections != Section.PRIVATE.value) | is_own[self._source_of]
        self._lengths = (np.diff(self._starts, append=len(self._numbers)) - 1) * self._is_open

    def best(self, question: Mapping[int, float], limit: int) -> list[ScoredPassage]:
        """The passages that best match a question's terms, each of which is given with how much it counts."""
        terms = np.array(list(question), np.uint32)
        found = self._occurrences(terms)
        if not len(found.position):
            return []
        passages, row_of = np.unique(found.passage, return_inverse=True)
        counts = _tally(row_of, found.term, len(passages), len(terms))
        holding, total = np.count_nonzero(counts, axis=0), np.count_nonzero(self._is_open)
        weights = np.log(1 + (total - holding + 0.5) / (holding + 0.5)) * list(question.values())

        scores = _saturated(counts, self._lengths[passages] / _PASSAGE_TERMS, _PASSAGE_LENGTH_EFFECT) @ weights
        scores += _TOPIC_SHARE * self._only_in_topic(passages, counts) @ weights
        scores += _PHRASE_SHARE * _phrases(found, row_of, weights, len(passages))
        scores += _RUN_SHARE * self._of_group(self._source_of, _RUN_TERMS, found, weights)[passages]
        talks = self._conversation_of()
        scores += _CONVERSATION_SHARE * self._of_group(talks, _CONVERSATION_TERMS, found, weights)[passages]
        scores *= self._worth(passages)

        rows = self._best_distinct(passages, scores, limit)
        return [self._scored(passages[row], scores[row], frozenset(terms[counts[row] > 0].tolist())) for row in rows]

    def _occurrences(self, terms: NDArray[np.uint32]) -> _Occurrences:
        positions = np.flatnonzero(np.isin(self._numbers, terms))
        passages = np.searchsorted(self._starts, positions) - 1
        positions, passages = positions[self._is_open[passages]], passages[self._is_open[passages]]
        order = np.argsort(terms)
        return _Occurrences(positions, order[np.searchsorted(terms[order], self._numbers[positions])], passages)

    def _only_in_topic(self, passages: _Integers, counts: _Integers) -> NDArray[np.bool_]:
        """For each passage, the terms that it lacks and that its run's request has."""
        sources, is_topic = self._source_of[passages], self._sections[passages] == Section.TOPIC.value
        in_topic = np.zeros((len(self._sources), counts.shape[1]), bool)
        in_topic[sources[is_topic]] = counts[is_topic] > 0
        lacking: NDArray[np.bool_] = in_topic[sources] & (counts == 0)
        return lacking

    def _conversation_of(self) -> _Integers:
        """For each passage. A record is a conversation of its own."""
        numbers: dict[str, int] = {}
        of_source = [numbers.setdefault(source.conversation or source.id, len(numbers)) for source in self._sources]
        return np.array(of_source)[self._source_of]

    def _of_group(self, group_of: _Integers, usual_length: int, found: _Occurrences, weights: _Floats) -> _Floats:
        """For each passage, the BM25 of its whole group as one text."""
        lengths = np.bincount(group_of, self._lengths)
        counts = _tally(group_of[found.passage], found.term, len(lengths), len(weights))
        # Beside conversations, a record or a commit is so short that it would win by that alone.
        return (_saturated(counts, np.maximum(lengths / usual_length, 1), _GROUP_LENGTH_EFFECT) @ weights)[group_of]

    def _worth(self, passages: _Integers) -> _Floats:
        of_section = np.ones(FIRST_HASH)
        of_section[list(_WORTH)] = list(_WORTH.values())
        of_source = np.array([_FILE_RECORD_WORTH if source.kind in _FILE_KINDS else 1 for source in self._sources])
        worth: _Floats = of_section[self._sections[passages]] * of_source[self._source_of[passages]]
        return worth

    def _best_distinct(self, passages: _Integers, scores: _Floats, limit: int) -> list[int]:
        """The rows of the best passages. Of those with the very same terms, the first stands for all."""
        chosen: dict[bytes, int] = {}
        for row in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]:
            start = self._starts[passages[row]]
            terms = self._numbers[start + 1 : start + 1 + self._lengths[passages[row]]].tobytes()
            if terms not in chosen and len(chosen) == limit:
                break
            chosen[terms] = min(chosen.get(terms, row), row)
        return sorted(chosen.values(), key=lambda row: -scores[row])

    def _scored(self, passage: int, score: float, matched: frozenset[int]) -> ScoredPassage:
        source = self._source_of[passage]
        place = int(passage - np.searchsorted(self._source_of, source))
        return ScoredPassage(self._sources[source], place, Section(self._sections[passage]), float(score), matched)


def _tally(rows: _Integers, columns: _Integers, height: int, width: int) -> _Integers:
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)


def _saturated(counts: _Integers, relative_lengths: _Floats, length_effect: float) -> _Floats:
    damping = _SATURATION * (1 - length_effect + length_effect * relative_lengths)
    return counts * (_SATURATION + 1) / (counts + damping[:, None])


def _phrases(found: _Occurrences, row_of: _Integers, weights: _Floats, rows: int) -> _Floats:
    """For each passage, the sum over the distinct pairs of terms that stand near each other in it."""
    is_pair = (np.diff(found.position) <= _NEAR) & (np.diff(row_of) == 0) & (np.diff(found.term) != 0)
    one, other = found.term[:-1][is_pair], found.term[1:][is_pair]
    shape = rows, len(weights), len(weights)
    pairs = np.ravel_multi_index((row_of[1:][is_pair], np.minimum(one, other), np.maximum(one, other)), shape)
    row, first, second = np.unravel_index(np.unique(pairs), shape)
    return np.bincount(row, np.minimum(weights[first], weights[second]), rows).astype(np.float64)
