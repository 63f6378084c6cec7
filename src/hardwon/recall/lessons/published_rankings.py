"""The rankings of the published methods. They have no floor and no routing, and drop no repeats."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hardwon.core.record import Kind, Record
from hardwon.recall.lessons import pool
from hardwon.recall.lessons.relevance import key_cosines, keys
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.signals.search_terms import terms

TOP = 3
_KEYWORD_SHARE = 0.5


def by_cosine(finder: Finder, task: QueryEmbedding | None, plan: QueryEmbedding | None, limit: int) -> list[Match]:
    """Memory Transfer Learning: trajectories are compared with the task, and other lessons with a plan for it."""
    records = _pooled(finder)
    scores: dict[str, float] = {}
    for query_embedding, is_trajectory in ((task, True), (plan, False)):
        own = [record for record in records if (record.kind is Kind.TRAJECTORY) is is_trajectory]
        scores |= key_cosines(finder, own, query_embedding) if query_embedding else {}
    return _top(records, scores, limit)


def of_nearest_task(finder: Finder, task: QueryEmbedding) -> list[Match]:
    """ReasoningBank: the insights of the one most similar past task."""
    insights = _pooled(finder)
    runs = {run for insight in insights for run in insight.metadata["run_ids"]}
    for_tasks = replace(finder, query=replace(finder.query, kinds=frozenset({Kind.TRAJECTORY})))
    trajectories = [record for record in pool.everything(for_tasks) if record.topic in runs]
    return [
        Match(insight, nearest.score)
        for nearest in _top(trajectories, key_cosines(finder, trajectories, task), 1)
        for insight in insights
        if nearest.record.topic in insight.metadata["run_ids"]
    ][:TOP]


def by_blend(finder: Finder, task: QueryEmbedding) -> list[Match]:
    """AgentKB: equal parts of keywords, as a TF-IDF cosine, and of meaning."""
    records = _pooled(finder)
    key_of, cosines = keys(finder, records), key_cosines(finder, records, task)
    held = finder.store.index.terms(key_of.values())
    frequency = Counter(word for words in held.values() for word in words)

    def weighed(words: Sequence[str]) -> dict[str, float]:
        weights = {word: math.log((1 + len(held)) / (1 + frequency[word])) + 1 for word in words if word in frequency}
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}

    asked = weighed(terms(finder.query.task))
    scores = {
        record: _KEYWORD_SHARE * sum(weight * asked.get(word, 0) for word, weight in weighed(held[key]).items())
        + (1 - _KEYWORD_SHARE) * cosines.get(record, 0)
        for record, key in key_of.items()
    }
    return _top(records, scores, TOP)


def _pooled(finder: Finder) -> list[Record]:
    return pool.within(finder, pool.everything(finder))


def _top(records: Sequence[Record], scores: Mapping[str, float], limit: int) -> list[Match]:
    matches = (Match(record, scores[record.id]) for record in records if record.id in scores)
    return sorted(matches, key=lambda match: (-match.score, match.record.id))[:limit]
