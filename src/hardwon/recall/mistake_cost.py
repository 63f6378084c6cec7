"""Estimate what the mistake behind a record has cost, to rank records when only a few can be given."""

import math
from collections.abc import Collection

from hardwon.core.record import Kind, Record
from hardwon.signals.command_classification import CommandPurpose

# A command has a fixed cost, however often it was used, since an agent finds it in a step or two.
_COST_OF_TEST_COMMAND, _COST_OF_COMMAND = 3, 1
# A correction costs a person's attention, while an error costs only an agent's step.
_WEIGHT_OF_PERSON = 2
# A mistake that was last made two months ago counts half.
_HALF_LIFE_SECONDS = 60 * 86_400


def costliest_first(records: Collection[Record]) -> list[Record]:
    """Sort records by cost, highest first. Costs decay with age, counted from the latest mistake among them."""
    latest = max((record.metadata.get("last_paid", 0) for record in records), default=0)

    def decayed_cost(record: Record) -> float:
        age = latest - record.metadata.get("last_paid", latest)
        return _cost(record) * math.exp2(-age / _HALF_LIFE_SECONDS)

    return sorted(records, key=decayed_cost, reverse=True)


def _cost(record: Record) -> float:
    """Return a record's cost, in units of one conversation that met an error."""
    if record.kind is Kind.COMMAND:
        base = _COST_OF_TEST_COMMAND if record.topic == CommandPurpose.TEST else _COST_OF_COMMAND
        return base + len(record.advice.get("avoid", ()))
    return conversations_affected(record) * (_WEIGHT_OF_PERSON if record.source.kind.is_a_person else 1)


def conversations_affected(record: Record) -> int:
    """Return how many conversations met a pitfall's error, or had to be told what a note says."""
    return int(record.metadata.get("cost", record.witnesses))
