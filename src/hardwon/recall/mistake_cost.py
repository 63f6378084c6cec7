"""What a lesson has cost, which decides among records when only a few can be given."""

import math
from collections.abc import Collection

from hardwon.core.record import Kind, Record
from hardwon.signals.command_classification import CommandPurpose

# An agent finds a command in a step or two, so its many uses are not what it has cost.
_COST_OF_TEST_COMMAND, _COST_OF_COMMAND = 3, 1
# A correction costs a person's attention, and an error only an agent's step.
_WEIGHT_OF_PERSON = 2
# What stopped biting two months ago counts half.
_HALF_LIFE_SECONDS = 60 * 86_400


def costliest_first(records: Collection[Record]) -> list[Record]:
    latest = max((record.metadata.get("last_paid", 0) for record in records), default=0)

    def faded(record: Record) -> float:
        age = latest - record.metadata.get("last_paid", latest)
        return _cost(record) * math.exp2(-age / _HALF_LIFE_SECONDS)

    return sorted(records, key=faded, reverse=True)


def _cost(record: Record) -> float:
    """In conversations that met an error."""
    if record.kind is Kind.COMMAND:
        usual = _COST_OF_TEST_COMMAND if record.topic == CommandPurpose.TEST else _COST_OF_COMMAND
        return usual + len(record.advice.get("avoid", ()))
    return conversations_paid(record) * (_WEIGHT_OF_PERSON if record.source.kind.is_a_person else 1)


def conversations_paid(record: Record) -> int:
    """How many conversations met a pitfall's error, or had to be told a note."""
    return int(record.metadata.get("cost", record.witnesses))
