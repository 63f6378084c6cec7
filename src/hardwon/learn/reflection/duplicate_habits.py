"""Merge a habit into a reflected note that already says the same, so that an agent is given it only once."""

from collections.abc import Iterator, Sequence

from hardwon.core.evidence import Finding
from hardwon.core.record import Record, SourceKind, Status
from hardwon.learn import habits
from hardwon.learn.reflection.findings import NOTE, RETIREMENT, ReflectedRetirement, ReflectedStatement, finding
from hardwon.signals.search_terms import terms

# A note rewords the request that a habit quotes, but keeps at least this share of its words.
_SHARED_WORDS = 0.6


def merged_habits(records: Sequence[Record], run: str) -> Iterator[Finding]:
    """Yield the findings that retire each duplicate habit and give its cues to the note."""
    active = [record for record in records if record.status is Status.ACTIVE]
    notes = [each for each in active if each.topic.startswith(NOTE) and each.source.kind is SourceKind.USER_STATEMENT]
    for habit in (record for record in active if record.topic == habits.TOPIC and not record.curated):
        if note := next((note for note in notes if _covers(note, habit)), None):
            yield finding(note.topic, run, ReflectedStatement(inherited=habit.cues))
            yield finding(f"{RETIREMENT}{habit.id}", run, ReflectedRetirement(is_replaced=True))


def _covers(note: Record, habit: Record) -> bool:
    words = set(terms(note.content))
    rider, request = (set(terms(habit.advice[name])) for name in ("rider", "quotation"))
    return bool(rider) and all(len(own & words) >= _SHARED_WORDS * len(own) for own in (rider, request))
