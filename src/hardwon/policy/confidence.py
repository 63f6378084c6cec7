"""Compute a record's confidence from its source and its evidence."""

from collections.abc import Sequence

from hardwon.core.evidence import Candidate
from hardwon.core.note_events import Event, Testimony
from hardwon.core.record import SourceKind
from hardwon.core.run import Outcome

CERTAIN = 1.0
"""Stated or confirmed by a person."""
PROVEN = 0.9
"""Confirmed by a test or a graded outcome."""
OBSERVED = 0.7
"""Observed in a run whose outcome does not confirm it."""
INFERRED = 0.4
"""Claimed by an agent or a model, and not verified."""

_DEFAULT_BY_SOURCE = {
    SourceKind.HUMAN_CONFIRMATION: CERTAIN,
    SourceKind.USER_STATEMENT: CERTAIN,
    # A person wrote the document and the project keeps it, but nobody has confirmed that it is still true.
    SourceKind.DOCUMENT: PROVEN,
    SourceKind.TOOL_OBSERVATION: PROVEN,
    SourceKind.ISSUE: OBSERVED,
    SourceKind.TASK_SUMMARY: INFERRED,
}
# Evidence alone never reaches 1.0. Only a person can make a record certain.
_CEILING = 0.99
# Each additional witness multiplies the remaining doubt (1 - confidence) by this factor.
_DOUBT_FACTOR = 0.8
# A contrary run may have differed in other ways, so it weighs less than a supporting run.
_CONTRARY_WEIGHT = 0.3


def of_event(event: Event) -> float:
    """Return the confidence that an event states, or else the default for its source.

    An agent cannot exceed its default, and only a person can state 1.0.
    """
    default = _DEFAULT_BY_SOURCE[event.source.kind]
    if event.confidence is None:
        return default
    if event.source.kind is SourceKind.TASK_SUMMARY or event.confidence == CERTAIN:
        return min(event.confidence, default)
    return event.confidence


def of_candidate(candidate: Candidate) -> float:
    """Return a learned record's confidence, from its source, its runs' outcomes and its witnesses."""
    if candidate.source is SourceKind.TASK_SUMMARY:  # An agent's claim stays unverified, however often it is repeated.
        return INFERRED
    if candidate.source is SourceKind.USER_STATEMENT:  # A person said it, but a model worded it.
        return _adjust_for_witnesses(PROVEN, candidate.witnesses, candidate.against)
    if candidate.is_opinion:
        return _adjust_for_witnesses(INFERRED, candidate.witnesses, candidate.against)
    is_proven = any(evidence.outcome is Outcome.SUCCESS for evidence in candidate.support)
    return _adjust_for_witnesses(PROVEN if is_proven else OBSERVED, candidate.witnesses, candidate.against)


def of_note(testimony: Sequence[Testimony]) -> float:
    """Return a note's confidence, from the testimony for and against it."""
    agreeing = [entry for entry in testimony if entry.agrees]
    best = max(entry.confidence for entry in agreeing)
    if best == CERTAIN:
        return best
    # Weight each contrary witness by its confidence, so that a weak source counts little against a strong one.
    against = {entry.witness: entry.confidence for entry in testimony if not entry.agrees}
    return _adjust_for_witnesses(best, len({entry.witness for entry in agreeing}), sum(against.values()))


def _adjust_for_witnesses(base: float, witnesses: int, against: float) -> float:
    """Raise a base confidence for each additional witness, and lower it for contrary evidence."""
    if (witnesses, against) == (1, 0):
        return base
    raised = max(min(1 - (1 - base) * _DOUBT_FACTOR ** (witnesses - 1), _CEILING), base)
    return round(raised * witnesses / (witnesses + _CONTRARY_WEIGHT * against), 2)
