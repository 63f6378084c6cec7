"""The artifacts that belong with those in hand."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hardwon.core.artifact import Relation
from hardwon.core.lazy_regex import regex
from hardwon.core.record import Kind, Record
from hardwon.recall.record_finder import Finder

# A hub goes with everything. It shows by its many pairs, or by how many of the tasks without its partner have it.
_MAX_PAIRS = 12
_USUAL_SHARE, _LEAST_TASKS = 0.5, 2
# A smaller share will do if the partner accounts for no more than a third of its own tasks.
_FREQUENT_SHARE, _ELSEWHERE_PER_TOGETHER = 0.2, 2
# These are hubs by custom, also before the numbers show it.
_LEDGER = regex(r"(^|/)(change_?log|changes|history|news|release[-_]?notes|authors)(\.(md|rst|txt|adoc))?$", re.I)


class Partner(NamedTuple):
    record: Record
    """The partner's own."""
    of: Record
    pair: Record
    strength: float
    """From 0 to 1: how often a task that needed the one also needed its partner."""


def partners(finder: Finder, records: Iterable[Record]) -> list[Partner]:
    """Those of the artifacts whose own records are given, strongest first."""
    found = sorted(_partners(finder, list(records)), key=lambda partner: (-partner.strength, partner.pair.id))
    # One pair may have been learned under two names.
    distinct: dict[tuple[str, str], Partner] = {}
    for partner in found:
        distinct.setdefault((partner.of.id, partner.record.id), partner)
    return list(distinct.values())


def _partners(finder: Finder, records: list[Record]) -> Iterator[Partner]:
    starts = {finder.key(record) for record in records}
    pairs = [own for own in finder.about(record.artifacts[0] for record in records) if own.kind is Kind.PAIR]
    if not pairs:
        return
    around = finder.about({artifact for pair in pairs for artifact in pair.artifacts})
    own = {
        finder.key(record): record
        for record in finder.merged_by_artifact(around).values()
        if record.kind is Kind.ARTIFACT
    }
    paired = Counter(key for record in around if record.kind is Kind.PAIR for key in _keys(finder, record))
    tasks = finder.store.runs.witnesses(finder.query.project)
    for pair in pairs:
        keys = _keys(finder, pair)
        if len(own.keys() & keys) < 2:
            continue
        sides = [(key, own[key], own[other]) for key, other in (keys, keys[::-1])]
        has_hub = any(paired[key] > _MAX_PAIRS or _is_hub(one, other, pair, tasks) for key, one, other in sides)
        for key, one, other in sides if Relation(pair.metadata["relation"]).is_proof or not has_hub else ():
            if key in starts:
                # One more than its uses, so that a single run does not make a certainty.
                together = pair.metadata.get("together", pair.witnesses)
                yield Partner(other, one, pair, min(together / (one.witnesses + 1), 1))


def _keys(finder: Finder, pair: Record) -> list[str]:
    return [finder.key(pair, artifact) for artifact in pair.artifacts]


def _is_hub(record: Record, partner: Record, pair: Record, tasks: int) -> bool:
    elsewhere, other_tasks = record.witnesses - pair.witnesses, tasks - partner.witnesses
    is_usual = elsewhere >= max(_LEAST_TASKS, _USUAL_SHARE * other_tasks)
    is_frequent = elsewhere >= max(_ELSEWHERE_PER_TOGETHER * pair.witnesses, _FREQUENT_SHARE * other_tasks)
    name = record.artifacts[0]
    # A table may well be called `history`.
    return is_usual or is_frequent or bool(_LEDGER.search(name) and ("." in name or not name.islower()))
