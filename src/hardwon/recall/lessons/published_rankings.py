"""The rankings of the published methods. They apply no threshold or toolchain filter, and keep duplicates."""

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
    """Rank as Memory Transfer Learning does: trajectories against the task, and other lessons against a plan."""
    records = _pooled(finder)
    scores: dict[str, float] = {}
    for query_embedding, is_trajectory in ((task, True), (plan, False)):
        group = [record for record in records if (record.kind is Kind.TRAJECTORY) is is_trajectory]
        scores |= key_cosines(finder, group, query_embedding) if query_embedding else {}
    return _top(records, scores, limit)


def of_nearest_task(finder: Finder, task: QueryEmbedding) -> list[Match]:
    """Select as ReasoningBank does: return the insights of the single most similar past task."""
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
    """Rank as AgentKB does: by equal parts of TF-IDF cosine and embedding cosine."""
    records = _pooled(finder)
    key_of, cosines = keys(finder, records), key_cosines(finder, records, task)
    terms_of = finder.store.index.terms(key_of.values())
    frequency = Counter(word for words in terms_of.values() for word in words)

    def tf_idf(words: Sequence[str]) -> dict[str, float]:
        weights = {
            word: math.log((1 + len(terms_of)) / (1 + frequency[word])) + 1 for word in words if word in frequency
        }
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}

    task_vector = tf_idf(terms(finder.query.task))
    scores = {
        record: _KEYWORD_SHARE
        * sum(weight * task_vector.get(word, 0) for word, weight in tf_idf(terms_of[key]).items())
        + (1 - _KEYWORD_SHARE) * cosines.get(record, 0)
        for record, key in key_of.items()
    }
    return _top(records, scores, TOP)


def _pooled(finder: Finder) -> list[Record]:
    return pool.within(finder, pool.everything(finder))


def _top(records: Sequence[Record], scores: Mapping[str, float], limit: int) -> list[Match]:
    matches = (Match(record, scores[record.id]) for record in records if record.id in scores)
    return sorted(matches, key=lambda match: (-match.score, match.record.id))[:limit]
