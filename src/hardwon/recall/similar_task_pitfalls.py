"""Finding the pitfalls that tasks like this one met."""

import math
from collections import defaultdict
from collections.abc import Iterator

from hardwon.core.record import Kind
from hardwon.recall.priorities import Floor, Priority, within
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.recall.similarity import Similarity

_MOST = 3


def pitfalls_for_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    similarity = Similarity(finder, query_embedding).nearest()
    votes = defaultdict(list)
    for link in finder.links(similarity):
        votes[link.record].append(similarity[link.passage] * link.weight)
    support = {record: _combined(sorted(cast, reverse=True)) for record, cast in votes.items()}
    # Whoever asks for one kind wants the nearest of it, and judges for themselves.
    floor = Floor.PITFALL_SUPPORT / 2 if finder.query.kinds else Floor.PITFALL_SUPPORT
    records = finder.records(record for record in support if support[record] >= floor)
    warned = {topic for record in finder.commands() for topic in record.metadata.get("warns_of", ())}
    pitfalls = [record for record in records if record.kind is Kind.PITFALL and record.topic not in warned]
    ranked = sorted(pitfalls, key=lambda record: -support[record.id])[:_MOST]
    for record in ranked:
        if support[record.id] >= Floor.PITFALL_SHARE_OF_BEST * support[ranked[0].id]:
            yield Match(record, within(Priority.SIMILAR_PITFALL, 1 - math.exp(-2 * support[record.id])))


def _combined(votes: list[float]) -> float:
    """Many faint likenesses must not add up to a close one, so each counts half as much as the last."""
    return sum(vote / 2**place for place, vote in enumerate(votes))
