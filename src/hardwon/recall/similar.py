"""Finding by likeness of the task to earlier ones, in words and in meaning."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hardwon.core.record import Kind
from hardwon.recall.finder import Finder, Match
from hardwon.signals.terms import terms
from hardwon.signals.text import title

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_NEIGHBOURS = 20
# A long query is searched by its rarest words: the others cost time and say little.
_MAX_WORDS = 32
# A long passage holds a short query's words by chance more often. 0 would ignore length; 0.5 is the cosine.
_LENGTH_POWER = 0.25
# Each measure is mapped from (what unrelated tasks reach, what one task reworded reaches) to (0, 1).
_COSINE_RANGE = (0.3, 0.8)
_OVERLAP_RANGE = (0.1, 0.5)
_MEANING_SHARE = 0.6
# The least support for which a record is offered, and the least next to the best of its kind.
_FLOOR = 0.45
_SHARE_OF_BEST = 0.6
# Below the scores of exact look-ups.
_TOP_SCORE = 0.6
_MOST = defaultdict(lambda: 3, {Kind.ARTIFACT: 4})


@dataclass(frozen=True, slots=True)
class Meaning:
    """The task as a model's vector."""

    model: str
    vector: "NDArray[np.float32]"


def for_task(finder: Finder, meaning: Meaning | None) -> Iterator[Match]:
    likeness = _likeness(finder, meaning)
    votes = defaultdict(list)
    for cue in finder.store.index.cues(likeness):
        votes[cue.record].append((likeness[cue.passage] * cue.weight, cue.passage))
    support = {record: _combined(sorted(cast, reverse=True)) for record, cast in votes.items()}
    # Whoever asks for one kind wants the nearest of it, and judges for themselves.
    floor = _FLOOR / 2 if finder.query.kinds else _FLOOR
    records = finder.records(record for record in support if support[record] >= floor)
    records.sort(key=lambda record: -support[record.id])
    for kind in dict.fromkeys(record.kind for record in records):
        ranked = [record for record in records if record.kind is kind][: _MOST[kind]]
        for record in ranked:
            if support[record.id] >= _SHARE_OF_BEST * support[ranked[0].id]:
                _, nearest = max(votes[record.id])
                task = finder.store.index.texts([nearest])[nearest]
                note = similar_task(task) if kind is Kind.ARTIFACT else ""
                yield Match(record, _TOP_SCORE * (1 - math.exp(-2 * support[record.id])), note)


def similar_task(task: str) -> str:
    return f"Similar task: “{title(task)}”" if task else ""


def _combined(votes: list[tuple[float, int]]) -> float:
    """Many faint likenesses must not add up to a close one, so each counts half as much as the last."""
    return sum(vote / 2**place for place, (vote, _) in enumerate(votes))


def _likeness(finder: Finder, meaning: Meaning | None) -> dict[int, float]:
    """From 0 to 1 for each passage near the task."""
    overlaps = {passage: _scaled(share, _OVERLAP_RANGE) for passage, share in _overlaps(finder).items()}
    if meaning is None:
        return overlaps
    nearest = finder.store.vectors.similarities(finder.query.project, meaning.model, meaning.vector, _NEIGHBOURS)
    likeness = {passage: (1 - _MEANING_SHARE) * overlap for passage, overlap in overlaps.items()}
    for passage, cosine in nearest.items():
        likeness[passage] = likeness.get(passage, 0) + _MEANING_SHARE * _scaled(cosine, _COSINE_RANGE)
    for passage in finder.store.vectors.lacking(overlaps, meaning.model):
        likeness[passage] = overlaps[passage]
    return likeness


def _overlaps(finder: Finder) -> dict[int, float]:
    """The share of the task's words that each passage holds, rare words counting more."""
    index, words = finder.store.index, terms(finder.query.task)
    total, frequency = index.frequencies(words)
    if not frequency:
        return {}
    weight = {word: math.log(1 + total / frequency.get(word, 1)) for word in words}
    rarest = sorted(frequency, key=lambda word: (frequency[word], word))[:_MAX_WORDS]
    overlaps = {}
    for passage, held in index.holding(finder.query.project, rarest, _NEIGHBOURS).items():
        shared = [weight[word] for word in held if word in weight]
        # One word in common is chance, unless it is all that was asked.
        if len(shared) > 1 or len(words) == 1:
            overlaps[passage] = sum(shared) / sum(weight.values()) * (len(words) / len(held)) ** _LENGTH_POWER
    return overlaps


def _scaled(value: float, bounds: tuple[float, float]) -> float:
    low, high = bounds
    return min(max((value - low) / (high - low), 0), 1)
