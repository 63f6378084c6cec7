"""Why a record came up, for a person who asks. A reason quotes nothing, so forgetting need not look into it."""

from collections.abc import Mapping

from hardwon.core.lesson import LESSON_KINDS
from hardwon.core.moment import Trigger
from hardwon.core.record import Kind
from hardwon.recall.finder import Match

_FOR_A_FAILURE = {
    Kind.PITFALL: "earlier runs met this error",
    Kind.COMMAND: "nobody got past this error, and this command is known to work",
    Kind.NOTE: "it quotes this error",
}
_FOR_A_TASK = {
    Kind.COMMAND: "every task of the project is told its commands",
    Kind.PITFALL: "the request quotes this error, or tasks like it met the error",
    Kind.ARTIFACT: "the request names this artifact, or tasks like it needed the artifact",
    Kind.PAIR: "it is the partner of an artifact that the request needs",
    Kind.NOTE: "it holds for every task, or shares its subject with the request",
}


def reason(match: Match, trigger: Trigger, in_hand: Mapping[str, bool]) -> str:
    """`in_hand` has the artifacts of the step, each with whether it was opened."""
    record = match.record
    own = [in_hand[artifact] for artifact in record.artifacts if artifact in in_hand]
    if own and not (trigger is Trigger.FAILURE and record.kind is Kind.PITFALL):
        which = "a file that the agent opened" if any(own) else "a file that a search found"
        return f"it names an unopened partner of {which}" if record.kind is Kind.PAIR else f"it is about {which}"
    if trigger is Trigger.COMMAND:
        return "it bears on this call" if record.kind in LESSON_KINDS else "this program failed in earlier runs"
    if trigger in (Trigger.FAILURE, Trigger.STRUGGLE):
        return _FOR_A_FAILURE.get(record.kind, "the agent is stuck, and this lesson bears on what it is trying")
    return _FOR_A_TASK.get(record.kind, "an earlier task was like this one")
