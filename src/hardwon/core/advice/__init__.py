"""Advice: what a learned record says, as typed fields. One module per learner.

Advice holds no counts, so more evidence leaves it as it is. A record's `content` is `advice.text(counts)`, and is
never parsed back.
"""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any, Protocol

from hardwon.core.hashing import digest
from hardwon.core.kinds import learner_of
from hardwon.core.record import Record

Counts = Mapping[str, int]
"""The numbers in a record's text. They are kept in its metadata, under `counts`."""


class Advice(Protocol):
    """A frozen dataclass whose fields are plain data."""

    def text(self, counts: Counts) -> str:
        """Renders it for an agent. A count may be missing."""

    def rule(self) -> str:
        """Renders it for a rules file, without counts. Empty if it makes no rule."""

    def quotes(self) -> Iterable[str]:
        """The words that it took from runs. Forgetting the record erases them there."""


def advice_of(record: Record, fields: Mapping[str, Any] | None = None) -> Advice | None:
    """A record's advice, or other `fields` that it once had, as its kind's type.

    None for a note, and for a record that was learned before advice had fields.
    """
    fields = record.advice if fields is None else fields
    if not (fields and record.topic):
        return None
    import msgspec  # The step hook imports this module, and seldom gets here.

    learner = learner_of(record.kind, record.topic)
    advice: Advice = msgspec.convert(fields, getattr(import_module(f"{__name__}.{learner.module}"), learner.advice))
    return advice


def fields_of(advice: Advice) -> dict[str, Any]:
    """As a record holds them once it is stored, with lists in place of tuples."""
    import msgspec

    return msgspec.json.decode(msgspec.json.encode(advice), type=dict[str, Any])


def counts_of(record: Record) -> Counts:
    counts: Counts = record.metadata.get("counts", {})
    return counts


def count_name(name: str, part: str) -> str:
    """Names a count of one part of some advice, such as a fix or a command, without quoting that part."""
    return f"{name}:{digest(part)[:8]}"


def worked_counts(part: str, worked: int, tried: int) -> dict[str, int]:
    return {count_name("worked", part): worked, count_name("tried", part): tried}


def worked_in(counts: Counts, part: str) -> str:
    """Such as "worked in 2 of 3 runs", from `worked_counts`."""
    worked, tried = (counts.get(count_name(name, part), 0) for name in ("worked", "tried"))
    return f"worked in {worked} of {runs(tried)}" if tried else "worked before"


def runs(number: int) -> str:
    return f"{number:,} run{'' if number == 1 else 's'}"
