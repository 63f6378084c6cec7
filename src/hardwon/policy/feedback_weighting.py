"""Apply feedback to a record's confidence and status.

Feedback can only lower the confidence that the evidence gives, and never lowers one that comes from a person. If
positive reports raised it, an agent could write a note and then confirm it itself.
"""

from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.feedback import Feedback
from hardwon.core.record import Record, SourceKind, Status
from hardwon.store import Transaction

# Review takes three doubts: one agent may misapply good advice, and two may share a broken machine.
_DOUBT_FOR_REVIEW = 3
# Earlier successes offset at most this many failures, so that advice which has gone stale is caught soon.
_MAX_CREDIT = 2
# Each doubt multiplies the confidence by this. A record seen in one ungraded run stays recallable until it is held.
_CONFIDENCE_FACTOR = 0.9
# The metadata key that records what feedback changed, so that the change can be undone.
_METADATA_KEY = "doubted"
_DISPUTED_REASON = "It was reported wrong in several conversations."


def apply_feedback(store: Transaction, record: Record) -> Record:
    """Return the record with its confidence and status adjusted for its feedback. This is idempotent."""
    record, doubt = _undo_feedback(record), _count_doubts(store.feedback.on(record.id))
    if doubt <= 0:
        return record
    is_from_person = record.source.kind.is_a_person or "confidence" in record.curated
    lowered = record.confidence if is_from_person else round(record.confidence * _CONFIDENCE_FACTOR**doubt, 2)
    needs_review = doubt >= _DOUBT_FOR_REVIEW and record.status is Status.ACTIVE
    adjustment = {"from": record.confidence, "to": lowered, "disputed": needs_review}
    record = replace(record, confidence=lowered, metadata={**record.metadata, _METADATA_KEY: adjustment})
    if not needs_review:
        return record
    if is_from_person:
        return replace(
            record.held(f"{_DISPUTED_REASON} It stays in use, since a person stands behind it."), status=Status.ACTIVE
        )
    return replace(record.held(_DISPUTED_REASON), curated=tuple(name for name in record.curated if name != "status"))


def is_disputed(record: Record) -> bool:
    """Return whether feedback has sent a record to review."""
    return record.status in (Status.ACTIVE, Status.PENDING) and bool(
        record.metadata.get(_METADATA_KEY, {}).get("disputed")
    )


def _count_doubts(feedback: Sequence[Feedback]) -> int:
    """Return the net number of witnesses who reported that a record was wrong.

    Once it is high enough for review, only a person can lower it. An agent's report and a run's failure may come from
    the same conversation, so the two sources are counted separately and the higher count is used.
    """
    return max(
        _count_doubts_from(source, feedback) for source in (SourceKind.TASK_SUMMARY, SourceKind.TOOL_OBSERVATION)
    )


def _count_doubts_from(source: SourceKind, feedback: Sequence[Feedback]) -> int:
    doubt = 0
    for entry in feedback:
        if entry.source.is_a_person:
            doubt = 0
        elif doubt < _DOUBT_FOR_REVIEW and entry.helped:
            doubt = max(doubt - 1, -_MAX_CREDIT)
        elif doubt < _DOUBT_FOR_REVIEW and entry.source is source:
            doubt += 1
    return doubt


def _undo_feedback(record: Record) -> Record:
    """Return the record without the changes that `apply_feedback` made earlier."""
    adjustment = record.metadata.get(_METADATA_KEY)
    if adjustment is None:
        return record
    if is_disputed(record) and not (record.status is Status.PENDING and "status" in record.curated):
        record = record.released()
    # A confidence that was recomputed or set since then does not include the reduction, so leave it.
    is_lowered = record.confidence == adjustment["to"] and "confidence" not in record.curated
    metadata = {name: value for name, value in record.metadata.items() if name != _METADATA_KEY}
    return replace(record, confidence=adjustment["from"] if is_lowered else record.confidence, metadata=metadata)
