"""Explain to a person why a record was recalled. A reason quotes no text, so forgetting need not redact it."""

from collections.abc import Mapping

from hardwon.core.briefing_log import Trigger
from hardwon.core.cue import CueTrigger
from hardwon.core.kinds import KINDS
from hardwon.core.lesson import LESSON_KINDS
from hardwon.core.record import Kind
from hardwon.recall.record_finder import Match

_CUE_REASONS = {
    CueTrigger.START: "it is among the few that every conversation is told",
    CueTrigger.REQUEST: "the request has the words of its cue",
    CueTrigger.COMMAND: "the call matches its cue",
    CueTrigger.ERROR: "it quotes this error",
    CueTrigger.FILE: "its cue matches a file that the agent opened",
    CueTrigger.SUBJECT: "it shares its subject with the request or the error",
}


def reason(match: Match, trigger: Trigger, in_hand: Mapping[str, bool]) -> str:
    """Return why a record matched. `in_hand` maps the step's artifacts to whether each was opened."""
    record = match.record
    if match.cue:
        return _CUE_REASONS[match.cue.when]
    opened = [in_hand[artifact] for artifact in record.artifacts if artifact in in_hand]
    if opened and not (trigger is Trigger.FAILURE and record.kind is Kind.PITFALL):
        which = "a file that the agent opened" if any(opened) else "a file that a search found"
        return f"it names an unopened partner of {which}" if record.kind is Kind.PAIR else f"it is about {which}"
    if trigger is Trigger.COMMAND:
        return "it bears on this call" if record.kind in LESSON_KINDS else "this program failed in earlier runs"
    if trigger in (Trigger.FAILURE, Trigger.STRUGGLE):
        return KINDS[record.kind].reason_for_failure
    return KINDS[record.kind].reason_for_task
