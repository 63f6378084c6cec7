"""What feedback makes of a record. It can only lower what the evidence gives, and never a person's word.

Were praise to raise confidence, an agent could write a note and then vouch for it.
"""

from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.feedback import Feedback
from hardwon.core.record import Record, SourceKind, Status
from hardwon.store import Transaction

# One agent may misapply sound advice, and two may share a broken machine.
_DOUBT_FOR_REVIEW = 3
# Earlier successes excuse this many failures and no more, so that advice which has gone stale is soon caught.
_MOST_CREDIT = 2
# What each doubt leaves of the confidence. A record seen in one ungraded run stays recallable until it is held.
_CONFIDENCE_LEFT = 0.9
# In a record's metadata: what feedback did to it, so that this can be taken back.
_MARK = "doubted"
_DISPUTED = "It was reported wrong in several conversations."


def apply_feedback(store: Transaction, record: Record) -> Record:
    """The record as its feedback leaves it. Weighing it again changes nothing."""
    record, doubt = _unweighed(record), _doubt(store.feedback.on(record.id))
    if doubt <= 0:
        return record
    is_vouched_for = record.source.kind.is_a_person or "confidence" in record.curated
    lowered = record.confidence if is_vouched_for else round(record.confidence * _CONFIDENCE_LEFT**doubt, 2)
    disputes = doubt >= _DOUBT_FOR_REVIEW and record.status is Status.ACTIVE
    mark = {"from": record.confidence, "to": lowered, "disputed": disputes}
    record = replace(record, confidence=lowered, metadata={**record.metadata, _MARK: mark})
    if not disputes:
        return record
    if is_vouched_for:
        return replace(
            record.held(f"{_DISPUTED} It stays in use, since a person stands behind it."), status=Status.ACTIVE
        )
    return replace(record.held(_DISPUTED), curated=tuple(name for name in record.curated if name != "status"))


def is_disputed(record: Record) -> bool:
    """Whether feedback has put it before a reviewer."""
    return record.status in (Status.ACTIVE, Status.PENDING) and bool(record.metadata.get(_MARK, {}).get("disputed"))


def _doubt(feedback: Sequence[Feedback]) -> int:
    """Rises with each witness against and falls with each for. Once it calls for review, only a person lowers it.

    An agent's complaint and a run's failure may come from one conversation, so the two are never added up.
    """
    return max(_doubt_by(source, feedback) for source in (SourceKind.TASK_SUMMARY, SourceKind.TOOL_OBSERVATION))


def _doubt_by(source: SourceKind, feedback: Sequence[Feedback]) -> int:
    doubt = 0
    for entry in feedback:
        if entry.source.is_a_person:
            doubt = 0
        elif doubt < _DOUBT_FOR_REVIEW and entry.helped:
            doubt = max(doubt - 1, -_MOST_CREDIT)
        elif doubt < _DOUBT_FOR_REVIEW and entry.source is source:
            doubt += 1
    return doubt


def _unweighed(record: Record) -> Record:
    mark = record.metadata.get(_MARK)
    if mark is None:
        return record
    if is_disputed(record) and not (record.status is Status.PENDING and "status" in record.curated):
        record = record.released()
    # A confidence that was worked out or set since then is free of the doubt already.
    is_lowered = record.confidence == mark["to"] and "confidence" not in record.curated
    metadata = {name: value for name, value in record.metadata.items() if name != _MARK}
    return replace(record, confidence=mark["from"] if is_lowered else record.confidence, metadata=metadata)
