"""Notes: what users tell their agents that will hold for the next task too."""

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

_HOLDS = {
    Emphasis.INSTRUCTION: "",
    Emphasis.REJECTION: "The user rejected a call for this reason; it may have been meant for that task only.",
    Emphasis.CORRECTION: "The user corrected the agent with this; it may have been meant for that task only.",
    Emphasis.MENTION: "The user had to repeat this.",
}
_CALL_LENGTH = 80


class _Saying(NamedTuple):
    text: str
    manner: Emphasis
    request: str = ""
    """Identifies the longer message that it was part of, if any."""
    place: Place | None = None


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    is_reaction = False
    for run in analysis.runs:
        by_topic: dict[str, list[_Saying]] = {}
        for saying in (*_told(run, is_reaction=is_reaction), *_objected(run)):
            by_topic.setdefault(digest(gist(saying.text)), []).append(saying)
        for topic, sayings in by_topic.items():
            firmest = max(sayings, key=lambda saying: list(Emphasis).index(saying.manner))
            detail = {"text": firmest.text, "manner": str(firmest.manner), "requests": [s.request for s in sayings]}
            places = tuple(saying.place for saying in sayings if saying.place)
            yield Finding(kind=Kind.NOTE, topic=topic, run=run.id, places=places, detail=detail)
        is_reaction = any(step.refused or step.undone for step in run.steps[-1:])


def events(evidence: Sequence[Evidence]) -> list[Event]:
    """One for each run in which a statement was made, or none while it has only been mentioned once."""
    requests = [request for item in evidence for request in item.detail["requests"]]
    # Sending a whole request again is a retry, not a reminder of each fact in it.
    times = requests.count("") + len(set(requests) - {""})
    if times < 2 and all(item.detail["manner"] == Emphasis.MENTION for item in evidence):
        return []
    return [
        Event(
            text=item.detail["text"],
            source=Source(SourceKind.USER_STATEMENT, f"run {item.run}"),
            hold=_HOLDS[Emphasis(item.detail["manner"])],
            run=item.run,
            witness=item.witness,
            time=item.time,
        )
        for item in evidence
    ]


def _told(run: Run, *, is_reaction: bool) -> Iterator[_Saying]:
    # A log's reader knows whether a person spoke. A caller who built the run gave only its task.
    is_task_said = not (run.said or run.format or run.instance or run.thread)
    for number, message in enumerate([run.task] if is_task_said else run.said):
        for remark in stated_rules_in(message, is_reaction=is_reaction and number == 0):
            yield _Saying(*remark, request=digest(message) if len(own_sentences(message)) > 1 else "")


def _objected(run: Run) -> Iterator[_Saying]:
    for number, step in enumerate(run.steps, 1):
        if step.objection:
            call = shorten(step.action or " ".join([step.tool, *_paths(step.arguments)]), _CALL_LENGTH)
            yield from (_Saying(*reason, place=Place(run.id, number)) for reason in reasons(step.objection, call))


def _paths(arguments: Mapping[str, object]) -> list[str]:
    return [value for name, value in arguments.items() if "path" in name.lower() and isinstance(value, str)]
