"""Score passages against a question: BM25 on the passage, plus shares for its request, run and conversation.

The constants were tuned on questions about two real histories; docs/measurements.md has the figures. Passages are
not re-ranked with the embedding model: that takes ten times as long, and puts no more answers in the first three hits.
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

# BM25's k1 and b. A short passage is seldom the better answer, so length matters less for passages than for runs.
_SATURATION, _PASSAGE_LENGTH_EFFECT, _GROUP_LENGTH_EFFECT = 1.5, 0.4, 0.75
# Typical lengths in real histories. A store's own averages would be skewed by its many short records and commits.
_PASSAGE_TERMS, _RUN_TERMS, _CONVERSATION_TERMS = 80, 500, 2500
# The weight of a term that is in the run's request but not in the passage. An answer seldom repeats its question.
_TOPIC_SHARE = 0.3
# The shares of its run's and its conversation's scores that are added to a passage's score.
_RUN_SHARE, _CONVERSATION_SHARE = 0.6, 0.3
# Two query terms within this distance probably form a phrase, and add this share of the commoner term's weight.
_PHRASE_DISTANCE, _PHRASE_SHARE = 4, 0.5
# Conclusions, which have the default weight of 1, count more than the question and the guesses that led to them.
_SECTION_WEIGHTS = {
    Section.TOPIC: 0.0,
    Section.REQUEST: 0.8,
    Section.PRIVATE: 0.8,
    Section.ERROR: 0.8,
    Section.REMARK: 0.75,
    Section.REPORT: 0.85,
}
# These records are mostly paths and names, which match many questions and answer few.
_FILE_KINDS, _FILE_RECORD_WEIGHT = frozenset({Kind.ARTIFACT, Kind.PAIR}), 0.6


class ScoredPassage(NamedTuple):
    """A passage that matches the question."""

    source: Indexed
    position: int
    """The passage's index among those of its source."""
    section: Section
    score: float
    matched: frozenset[int]
    """The question's terms that the passage contains."""


class _Occurrences(NamedTuple):
    """Parallel arrays with one entry for each occurrence of one of the question's terms."""

    position: _Integers
    term: _Integers
    passage: _Integers


class PassageCorpus:
    """All the passages that a caller may search. A term's rarity is computed from these alone."""

    def __init__(self, sources: Sequence[Indexed]) -> None:
        """Index the passages of `sources`. Of passages with identical terms, the one from the first source is found."""
        self._sources = sources
        blobs = [source.terms or b"" for source in sources]
        self._numbers = np.frombuffer(b"".join(blobs), "<u4")
        self._starts = np.flatnonzero(self._numbers < FIRST_HASH)
        self._sections = self._numbers[self._starts]
        ends = np.cumsum(list(map(len, blobs))) // self._numbers.itemsize
        self._source_of = np.searchsorted(ends, self._starts, side="right")
        is_own = np.array([source.is_own for source in sources], bool)
        self._is_readable = (self._sections != Section.PRIVATE.value) | is_own[self._source_of]
        self._lengths = (np.diff(self._starts, append=len(self._numbers)) - 1) * self._is_readable

    def best(self, question: Mapping[int, float], limit: int) -> list[ScoredPassage]:
        """Return the passages that best match a question, which maps the hash of each term to its weight."""
        terms = np.array(list(question), np.uint32)
        found = self._occurrences(terms)
        if not len(found.position):
            return []
        passages, row_of = np.unique(found.passage, return_inverse=True)
        counts = _count_matrix(row_of, found.term, len(passages), len(terms))
        frequencies, total = np.count_nonzero(counts, axis=0), np.count_nonzero(self._is_readable)
        weights = np.log(1 + (total - frequencies + 0.5) / (frequencies + 0.5)) * list(question.values())

        scores = _saturated(counts, self._lengths[passages] / _PASSAGE_TERMS, _PASSAGE_LENGTH_EFFECT) @ weights
        scores += _TOPIC_SHARE * self._only_in_topic(passages, counts) @ weights
        scores += _PHRASE_SHARE * _phrases(found, row_of, weights, len(passages))
        scores += _RUN_SHARE * self._group_scores(self._source_of, _RUN_TERMS, found, weights)[passages]
        conversations = self._conversation_of()
        scores += _CONVERSATION_SHARE * self._group_scores(conversations, _CONVERSATION_TERMS, found, weights)[passages]
        scores *= self._type_weights(passages)

        rows = self._best_distinct(passages, scores, limit)
        return [self._scored(passages[row], scores[row], frozenset(terms[counts[row] > 0].tolist())) for row in rows]

    def _occurrences(self, terms: NDArray[np.uint32]) -> _Occurrences:
        positions = np.flatnonzero(np.isin(self._numbers, terms))
        passages = np.searchsorted(self._starts, positions) - 1
        positions, passages = positions[self._is_readable[passages]], passages[self._is_readable[passages]]
        order = np.argsort(terms)
        return _Occurrences(positions, order[np.searchsorted(terms[order], self._numbers[positions])], passages)

    def _only_in_topic(self, passages: _Integers, counts: _Integers) -> NDArray[np.bool_]:
        """Return, for each passage, which terms it lacks and its run's request has."""
        sources, is_topic = self._source_of[passages], self._sections[passages] == Section.TOPIC.value
        in_topic = np.zeros((len(self._sources), counts.shape[1]), bool)
        in_topic[sources[is_topic]] = counts[is_topic] > 0
        lacking: NDArray[np.bool_] = in_topic[sources] & (counts == 0)
        return lacking

    def _conversation_of(self) -> _Integers:
        """Return the number of each passage's conversation. A record counts as a conversation of its own."""
        numbers: dict[str, int] = {}
        of_source = [numbers.setdefault(source.conversation or source.id, len(numbers)) for source in self._sources]
        return np.array(of_source)[self._source_of]

    def _group_scores(self, group_of: _Integers, usual_length: int, found: _Occurrences, weights: _Floats) -> _Floats:
        """Return, for each passage, the BM25 score of its whole run or conversation as one text."""
        lengths = np.bincount(group_of, self._lengths)
        counts = _count_matrix(group_of[found.passage], found.term, len(lengths), len(weights))
        # Give no bonus for being shorter than usual, or records and commits would always beat conversations.
        return (_saturated(counts, np.maximum(lengths / usual_length, 1), _GROUP_LENGTH_EFFECT) @ weights)[group_of]

    def _type_weights(self, passages: _Integers) -> _Floats:
        """Return the factor for each passage's section and kind of record."""
        of_section = np.ones(FIRST_HASH)
        of_section[list(_SECTION_WEIGHTS)] = list(_SECTION_WEIGHTS.values())
        of_source = np.array([_FILE_RECORD_WEIGHT if source.kind in _FILE_KINDS else 1 for source in self._sources])
        weights: _Floats = of_section[self._sections[passages]] * of_source[self._source_of[passages]]
        return weights

    def _best_distinct(self, passages: _Integers, scores: _Floats, limit: int) -> list[int]:
        """Return the rows of the best passages. Of those with identical terms, only the first is kept."""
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
        position = int(passage - np.searchsorted(self._source_of, source))
        return ScoredPassage(self._sources[source], position, Section(self._sections[passage]), float(score), matched)


def _count_matrix(rows: _Integers, columns: _Integers, height: int, width: int) -> _Integers:
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)


def _saturated(counts: _Integers, relative_lengths: _Floats, length_effect: float) -> _Floats:
    """Return BM25's term frequency component for a matrix of counts."""
    damping = _SATURATION * (1 - length_effect + length_effect * relative_lengths)
    return counts * (_SATURATION + 1) / (counts + damping[:, None])


def _phrases(found: _Occurrences, row_of: _Integers, weights: _Floats, rows: int) -> _Floats:
    """Return each passage's phrase bonus, summed over the distinct pairs of terms that are close together in it."""
    is_pair = (np.diff(found.position) <= _PHRASE_DISTANCE) & (np.diff(row_of) == 0) & (np.diff(found.term) != 0)
    one, other = found.term[:-1][is_pair], found.term[1:][is_pair]
    shape = rows, len(weights), len(weights)
    pairs = np.ravel_multi_index((row_of[1:][is_pair], np.minimum(one, other), np.maximum(one, other)), shape)
    row, first, second = np.unravel_index(np.unique(pairs), shape)
    return np.bincount(row, np.minimum(weights[first], weights[second]), rows).astype(np.float64)
