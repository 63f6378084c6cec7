"""How far a record is believed, going by its evidence."""

from collections.abc import Sequence

from hardwon.core.evidence import Candidate
from hardwon.core.note_events import Event, Testimony
from hardwon.core.record import SourceKind
from hardwon.core.run import Outcome

CERTAIN = 1.0
"""Stated or confirmed by a person."""
PROVEN = 0.9
"""Borne out by a test or a graded outcome."""
OBSERVED = 0.7
"""Seen to happen, in a run whose outcome does not vouch for it."""
INFERRED = 0.4

_OF_SOURCE = {
    SourceKind.HUMAN_CONFIRMATION: CERTAIN,
    SourceKind.USER_STATEMENT: CERTAIN,
    # A person wrote it and a project keeps it, but nobody has said that it still holds.
    SourceKind.DOCUMENT: PROVEN,
    SourceKind.TOOL_OBSERVATION: PROVEN,
    SourceKind.ISSUE: OBSERVED,
    SourceKind.TASK_SUMMARY: INFERRED,
}
# Only a person makes a record certain.
_CEILING = 0.99
# The share of the remaining doubt that is left after each further witness.
_DOUBT_LEFT = 0.8
# A run in which something did not hold may have differed in other ways, so it weighs less than one in which it did.
_CONTRARY_WEIGHT = 0.3


def of_event(event: Event) -> float:
    """As stated, unless that claims more than its source may."""
    usual = _OF_SOURCE[event.source.kind]
    if event.confidence is None:
        return usual
    if event.source.kind is SourceKind.TASK_SUMMARY or event.confidence == CERTAIN:
        return min(event.confidence, usual)
    return event.confidence


def of_candidate(candidate: Candidate) -> float:
    if candidate.source is SourceKind.TASK_SUMMARY:  # However often an agent says it, nothing has borne it out.
        return INFERRED
    if candidate.source is SourceKind.USER_STATEMENT:  # The person said it, but the words are a model's.
        return _weighed(PROVEN, candidate.witnesses, candidate.against)
    if candidate.is_opinion:
        return _weighed(INFERRED, candidate.witnesses, candidate.against)
    is_proven = any(evidence.outcome is Outcome.SUCCESS for evidence in candidate.support)
    return _weighed(PROVEN if is_proven else OBSERVED, candidate.witnesses, candidate.against)


def of_note(testimony: Sequence[Testimony]) -> float:
    agreeing = [entry for entry in testimony if entry.agrees]
    best = max(entry.confidence for entry in agreeing)
    if best == CERTAIN:
        return best
    # Hearsay weighs little against proof.
    against = {entry.witness: entry.confidence for entry in testimony if not entry.agrees}
    return _weighed(best, len({entry.witness for entry in agreeing}), sum(against.values()))


def _weighed(first: float, witnesses: int, against: float) -> float:
    if (witnesses, against) == (1, 0):
        return first
    raised = max(min(1 - (1 - first) * _DOUBT_LEFT ** (witnesses - 1), _CEILING), first)
    return round(raised * witnesses / (witnesses + _CONTRARY_WEIGHT * against), 2)
