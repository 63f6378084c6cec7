"""The artifacts that belong with those in hand."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hardwon.core.artifact import Relation
from hardwon.core.record import Kind, Record
from hardwon.recall.finder import Finder

# A changelog goes with everything. It shows by its many pairs, or by how many of the other tasks have it too.
_MAX_PAIRS = 12
_MAX_SHARE_ELSEWHERE = 0.5
_MIN_TASKS_ELSEWHERE = 2


class Partner(NamedTuple):
    record: Record
    """The partner's own."""
    of: str
    pair: Record
    strength: float
    """From 0 to 1: how often a task that needed the one also needed its partner."""


def partners(finder: Finder, artifacts: Iterable[str]) -> list[Partner]:
    """Strongest first."""
    return sorted(_partners(finder, list(artifacts)), key=lambda partner: (-partner.strength, partner.pair.id))


def _partners(finder: Finder, artifacts: list[str]) -> Iterator[Partner]:
    pairs = [record for record in finder.about(artifacts) if record.kind is Kind.PAIR]
    if not pairs:
        return
    around = finder.about({artifact for pair in pairs for artifact in pair.artifacts})
    own = {record.artifacts[0]: record for record in reversed(around) if record.kind is Kind.ARTIFACT}
    paired = [artifact for record in around if record.kind is Kind.PAIR for artifact in record.artifacts]
    tasks = finder.store.runs.witnesses(finder.query.project)
    for pair in pairs:
        for artifact, other in (pair.artifacts, pair.artifacts[::-1]):
            if artifact not in artifacts or artifact not in own or other not in own:
                continue
            elsewhere = own[other].witnesses - pair.witnesses
            is_usual = elsewhere >= max(_MIN_TASKS_ELSEWHERE, _MAX_SHARE_ELSEWHERE * (tasks - own[artifact].witnesses))
            if Relation(pair.metadata["relation"]).is_proof or not (is_usual or paired.count(other) > _MAX_PAIRS):
                # One more than its uses, so that a single run does not make a certainty.
                yield Partner(own[other], artifact, pair, min(pair.witnesses / (own[artifact].witnesses + 1), 1))
