"""The learner for notes: instructions from users that will also apply to later tasks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hardwon.core.evidence import Evidence, Finding, Place
from hardwon.core.hashing import digest
from hardwon.core.note_events import Event
from hardwon.core.record import Kind, Source, SourceKind
from hardwon.core.run import Run
from hardwon.learn.pasted_text import own_sentences
from hardwon.learn.stated_rules import Emphasis, reasons, stated_rules_in
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.statements import gist
from hardwon.signals.text_cleaning import shorten

# Why a note is held for review, by how it was stated. An explicit instruction is not held.
_HOLD_REASONS = {
    Emphasis.INSTRUCTION: "",
    Emphasis.REJECTION: "The user rejected a call for this reason; it may have been meant for that task only.",
    Emphasis.CORRECTION: "The user corrected the agent with this; it may have been meant for that task only.",
    Emphasis.MENTION: "The user had to repeat this.",
}
_CALL_LENGTH = 80


class _Statement(NamedTuple):
    """A rule that the user stated in a message or when rejecting a call."""

    text: str
    manner: Emphasis
    request: str = ""
    """A hash of the longer message that it was part of, if any."""
    place: Place | None = None


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield one finding per run for each distinct rule that the user stated."""
    is_reaction = False
    for run in analysis.runs:
        by_topic: dict[str, list[_Statement]] = {}
        for statement in (*_from_messages(run, is_reaction=is_reaction), *_from_objections(run)):
            by_topic.setdefault(digest(gist(statement.text)), []).append(statement)
        for topic, statements in by_topic.items():
            strongest = max(statements, key=lambda statement: list(Emphasis).index(statement.manner))
            detail = {
                "text": strongest.text,
                "manner": str(strongest.manner),
                "requests": [s.request for s in statements],
            }
            places = tuple(statement.place for statement in statements if statement.place)
            yield Finding(kind=Kind.NOTE, topic=topic, run=run.id, places=places, detail=detail)
        is_reaction = any(step.refused or step.undone for step in run.steps[-1:])


def events(evidence: Sequence[Evidence]) -> list[Event]:
    """Return one event per run in which a statement was made, or none if it was only mentioned once in passing."""
    requests = [request for item in evidence for request in item.detail["requests"]]
    # Resending a whole request is a retry, so it does not count as repeating each fact in it.
    times = requests.count("") + len(set(requests) - {""})
    if times < 2 and all(item.detail["manner"] == Emphasis.MENTION for item in evidence):
        return []
    return [
        Event(
            text=item.detail["text"],
            source=Source(SourceKind.USER_STATEMENT, f"run {item.run}"),
            hold=_HOLD_REASONS[Emphasis(item.detail["manner"])],
            run=item.run,
            witness=item.witness,
            time=item.time,
        )
        for item in evidence
    ]


def _from_messages(run: Run, *, is_reaction: bool) -> Iterator[_Statement]:
    # A log reader fills in `said` when a user spoke. A run that a caller built has only its task.
    is_task_said = not (run.said or run.format or run.instance or run.thread)
    for number, message in enumerate([run.task] if is_task_said else run.said):
        for remark in stated_rules_in(message, is_reaction=is_reaction and number == 0):
            yield _Statement(*remark, request=digest(message) if len(own_sentences(message)) > 1 else "")


def _from_objections(run: Run) -> Iterator[_Statement]:
    for number, step in enumerate(run.steps, 1):
        if step.objection:
            call = shorten(step.action or " ".join([step.tool, *_paths(step.arguments)]), _CALL_LENGTH)
            yield from (_Statement(*reason, place=Place(run.id, number)) for reason in reasons(step.objection, call))


def _paths(arguments: Mapping[str, object]) -> list[str]:
    return [value for name, value in arguments.items() if "path" in name.lower() and isinstance(value, str)]
