"""Find an artifact's partners: the artifacts that earlier tasks needed together with it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hardwon.core.artifact import Relation
from hardwon.core.lazy_regex import regex
from hardwon.core.record import Kind, Record
from hardwon.recall.record_finder import Finder

# A hub is an artifact that goes with everything, so its pairs say little. An artifact is a hub if it has more pairs
# than this, or if a large share of the tasks without its partner use it too.
_MAX_PAIRS = 12
_USUAL_SHARE, _MIN_TASKS = 0.5, 2
# A smaller share is enough if the partner appears in no more than a third of the artifact's tasks.
_FREQUENT_SHARE, _ELSEWHERE_PER_TOGETHER = 0.2, 2
# Changelogs and similar files are hubs by convention, even before the counts show it.
_CHANGELOG = regex(r"(^|/)(change_?log|changes|history|news|release[-_]?notes|authors)(\.(md|rst|txt|adoc))?$", re.I)


class Partner(NamedTuple):
    """An artifact that goes with another one."""

    record: Record
    """The partner's artifact record."""
    of: Record
    """The record of the artifact whose partner it is."""
    pair: Record
    strength: float
    """How often a task that needed the artifact also needed this partner, from 0 to 1."""


def partners(finder: Finder, records: Iterable[Record]) -> list[Partner]:
    """Return the partners of the artifacts that these records describe, strongest first."""
    found = sorted(_partners(finder, list(records)), key=lambda partner: (-partner.strength, partner.pair.id))
    # One pair may have been learned under two names.
    distinct: dict[tuple[str, str], Partner] = {}
    for partner in found:
        distinct.setdefault((partner.of.id, partner.record.id), partner)
    return list(distinct.values())


def _partners(finder: Finder, records: list[Record]) -> Iterator[Partner]:
    given_keys = {finder.key(record) for record in records}
    pairs = [pair for pair in finder.about(record.artifacts[0] for record in records) if pair.kind is Kind.PAIR]
    if not pairs:
        return
    related = finder.about({artifact for pair in pairs for artifact in pair.artifacts})
    by_key = {
        finder.key(record): record
        for record in finder.merged_by_artifact(related).values()
        if record.kind is Kind.ARTIFACT
    }
    pair_counts = Counter(key for record in related if record.kind is Kind.PAIR for key in _keys(finder, record))
    tasks = finder.store.runs.witnesses(finder.query.project)
    for pair in pairs:
        keys = _keys(finder, pair)
        if len(by_key.keys() & keys) < 2:
            continue
        sides = [(key, by_key[key], by_key[other]) for key, other in (keys, keys[::-1])]
        has_hub = any(pair_counts[key] > _MAX_PAIRS or _is_hub(one, other, pair, tasks) for key, one, other in sides)
        for key, one, other in sides if Relation(pair.metadata["relation"]).is_proof or not has_hub else ():
            if key in given_keys:
                # Add one to the divisor, so that a single run does not give a strength of 1.
                together = pair.metadata.get("together", pair.witnesses)
                yield Partner(other, one, pair, min(together / (one.witnesses + 1), 1))


def _keys(finder: Finder, pair: Record) -> list[str]:
    return [finder.key(pair, artifact) for artifact in pair.artifacts]


def _is_hub(record: Record, partner: Record, pair: Record, tasks: int) -> bool:
    elsewhere, other_tasks = record.witnesses - pair.witnesses, tasks - partner.witnesses
    is_usual = elsewhere >= max(_MIN_TASKS, _USUAL_SHARE * other_tasks)
    is_frequent = elsewhere >= max(_ELSEWHERE_PER_TOGETHER * pair.witnesses, _FREQUENT_SHARE * other_tasks)
    name = record.artifacts[0]
    # A table may well be called `history`, so a lower-case name counts only if it has a dot.
    return is_usual or is_frequent or bool(_CHANGELOG.search(name) and ("." in name or not name.islower()))
