"""Find the pitfalls that similar tasks met."""

import math
from collections import defaultdict
from collections.abc import Iterator

from hardwon.core.record import Kind
from hardwon.recall.priorities import Floor, Priority, within
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.recall.similarity import Similarity

_MAX_PITFALLS = 3


def pitfalls_for_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the few pitfalls whose past tasks are most similar to the query's task."""
    similarity = Similarity(finder, query_embedding).nearest()
    votes = defaultdict(list)
    for link in finder.links(similarity):
        votes[link.record].append(similarity[link.passage] * link.weight)
    support = {record: _combined(sorted(values, reverse=True)) for record, values in votes.items()}
    # A caller who asks for particular kinds wants the nearest records, and can judge them, so the floor is lower.
    floor = Floor.PITFALL_SUPPORT / 2 if finder.query.kinds else Floor.PITFALL_SUPPORT
    records = finder.records(record for record in support if support[record] >= floor)
    warned = {topic for record in finder.commands() for topic in record.metadata.get("warns_of", ())}
    pitfalls = [record for record in records if record.kind is Kind.PITFALL and record.topic not in warned]
    ranked = sorted(pitfalls, key=lambda record: -support[record.id])[:_MAX_PITFALLS]
    for record in ranked:
        if support[record.id] >= Floor.PITFALL_SHARE_OF_BEST * support[ranked[0].id]:
            yield Match(record, within(Priority.SIMILAR_PITFALL, 1 - math.exp(-2 * support[record.id])))


def _combined(votes: list[float]) -> float:
    """Sum votes, sorted highest first, halving each in turn so that many weak matches do not equal a strong one."""
    return sum(vote / 2**rank for rank, vote in enumerate(votes))
