"""Advice: what a learned record says, as typed fields. There is one module per learner.

Advice holds no counts, so more evidence does not change it. A record's `content` is `advice.text(counts)`, and is never
parsed back.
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
    """The interface of every advice class. Each is a frozen dataclass whose fields are plain data."""

    def text(self, counts: Counts) -> str:
        """Render the advice for an agent. Any count may be missing from `counts`."""

    def rule(self) -> str:
        """Render the advice for a rules file, without counts. Return "" if it does not make a rule."""

    def quotes(self) -> Iterable[str]:
        """Return the phrases that forgetting the record must erase from its runs.

        Other records lose them too, so leave out what the advice only refers to, such as a command or a path.
        """


def advice_of(record: Record, fields: Mapping[str, Any] | None = None) -> Advice | None:
    """Return a record's advice as an instance of its kind's class. Pass `fields` to convert an earlier version.

    Return None for a stated note, and for a record that was learned before advice had fields.
    """
    fields = record.advice if fields is None else fields
    if not (fields and record.topic):
        return None
    import msgspec  # The step hook imports this module, and seldom gets here.

    learner = learner_of(record.kind, record.topic)
    advice: Advice = msgspec.convert(fields, getattr(import_module(f"{__name__}.{learner.module}"), learner.advice))
    return advice


def fields_of(advice: Advice) -> dict[str, Any]:
    """Convert advice to the dict that a stored record holds, with lists in place of tuples."""
    import msgspec

    return msgspec.json.decode(msgspec.json.encode(advice), type=dict[str, Any])


def counts_of(record: Record) -> Counts:
    counts: Counts = record.metadata.get("counts", {})
    return counts


def count_name(name: str, part: str) -> str:
    """Return the key of a count for one part of some advice, such as a fix. The part is hashed, not quoted."""
    return f"{name}:{digest(part)[:8]}"


def worked_counts(part: str, worked: int, tried: int) -> dict[str, int]:
    """Return the counts of how often one part of some advice was tried, and how often it worked."""
    return {count_name("worked", part): worked, count_name("tried", part): tried}


def worked_in(counts: Counts, part: str) -> str:
    """Render the result of `worked_counts`, as in "worked in 2 of 3 runs"."""
    worked, tried = (counts.get(count_name(name, part), 0) for name in ("worked", "tried"))
    return f"worked in {worked} of {runs(tried)}" if tried else "worked before"


def runs(number: int) -> str:
    return f"{number:,} run{'' if number == 1 else 's'}"
