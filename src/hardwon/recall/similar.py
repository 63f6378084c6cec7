"""Finding by likeness of the task to earlier ones, in words and in meaning."""

import math
from collections import defaultdict
from collections.abc import Iterator

from hardwon.core.record import Kind, Record
from hardwon.recall.finder import Finder, Match
from hardwon.recall.likeness import Likeness, Meaning

# The least support for which a record is offered, and the least next to the best of its kind.
_FLOOR = 0.45
_SHARE_OF_BEST = 0.6
# Below the scores of exact look-ups.
_TOP_SCORE = 0.6
_MOST = defaultdict(lambda: 3, {Kind.ARTIFACT: 4})


def for_task(finder: Finder, meaning: Meaning | None) -> Iterator[Match]:
    likeness = Likeness(finder, meaning).nearest()
    votes = defaultdict(list)
    for link in finder.store.index.links(likeness):
        votes[link.record].append((likeness[link.passage] * link.weight, link.passage))
    support = {record: _combined(sorted(cast, reverse=True)) for record, cast in votes.items()}
    # Whoever asks for one kind wants the nearest of it, and judges for themselves.
    floor = _FLOOR / 2 if finder.query.kinds else _FLOOR
    records = finder.records(record for record in support if support[record] >= floor)
    records.sort(key=lambda record: -support[record.id])
    chosen: list[Record] = []
    for kind in dict.fromkeys(record.kind for record in records):
        ranked = [record for record in records if record.kind is kind][: _MOST[kind]]
        chosen += [record for record in ranked if support[record.id] >= _SHARE_OF_BEST * support[ranked[0].id]]
    nearest = {record.id: max(votes[record.id])[1] for record in chosen}
    whole, tasks = finder.whole(chosen), finder.store.index.texts(nearest.values())
    for record in chosen:
        note = finder.similar_task(tasks[nearest[record.id]]) if record.kind is Kind.ARTIFACT else ""
        yield Match(whole[record.id], _TOP_SCORE * (1 - math.exp(-2 * support[record.id])), note)


def _combined(votes: list[tuple[float, int]]) -> float:
    """Many faint likenesses must not add up to a close one, so each counts half as much as the last."""
    return sum(vote / 2**place for place, (vote, _) in enumerate(votes))
