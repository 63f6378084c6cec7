"""Summarise what conversations said about a note into a candidate. They count in time order, so the newest wins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from hardwon.core.advice.reflection import Category, ReflectedAdvice
from hardwon.core.artifact import State
from hardwon.core.cue import Cue
from hardwon.core.evidence import Candidate, Evidence, IndexKeys
from hardwon.core.note_events import Event
from hardwon.core.record import Kind, Source, SourceKind, Type
from hardwon.learn import evidence_counts
from hardwon.learn.reflection.findings import NOTE, QuoteBasis, ReflectedStatement, ReflectedTestimony
from hardwon.learn.reflection.grounding import risk
from hardwon.signals import index_anchors

TYPES = {
    Category.PREFERENCE: Type.USER_PREFERENCE,
    Category.CONVENTION: Type.PROJECT_KNOWLEDGE,
    Category.ENVIRONMENT: Type.PROJECT_KNOWLEDGE,
    Category.PROCEDURE: Type.PROCEDURAL,
    Category.CAUSE: Type.SEMANTIC,
    Category.DECISION: Type.PROJECT_KNOWLEDGE,
    Category.DEAD_END: Type.EPISODIC,
}
_SOURCES = {
    QuoteBasis.PERSON: SourceKind.USER_STATEMENT,
    QuoteBasis.STEP: SourceKind.TOOL_OBSERVATION,
    QuoteBasis.AGENT: SourceKind.TASK_SUMMARY,
}
# A cue that fires before the mistake will often fire needlessly. After this many times in a row, it is dropped.
_IDLE_CONVERSATIONS = 5


class _HistoryEntry(NamedTuple):
    evidence: Evidence
    statement: ReflectedStatement


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidate for one reflected note."""
    if not evidence or not evidence[0].topic.startswith(NOTE):
        return
    history = [
        _HistoryEntry(item, msgspec.convert(item.detail, ReflectedStatement))
        for item in sorted(evidence, key=evidence_counts.recency)
    ]
    if not (wordings := [at for at, entry in enumerate(history) if entry.statement.text]):
        return
    # A step does not overrule the user, and the agent's opinion does not overrule a step.
    latest = max(wordings, key=lambda at: (history[at].statement.basis.rank, at))
    current, since = history[latest].statement, history[latest:]
    basis = max((entry.statement.basis for entry in since), key=lambda basis: basis.rank)
    support = [history[latest].evidence, *(entry.evidence for entry in history if entry.statement.quote)]
    cues = dict.fromkeys((*current.cues, *(cue for entry in since for cue in entry.statement.inherited)))
    machines = {item.machine for item in support}
    yield Candidate(
        kind=Kind.NOTE,
        type=TYPES[current.category],
        topic=evidence[0].topic,
        advice=ReflectedAdvice(statement=current.text, category=current.category, reason=current.reason),
        cues=[Cue.parse(cue) for cue in cues if cue not in _idle_cues(since)],
        source=_SOURCES[basis],
        support=support,
        keys=IndexKeys(
            anchors=frozenset(
                {index_anchors.statement(current.text), *(index_anchors.artifact(path) for path, _ in current.cites)}
            ),
            passages={current.text: 1.0},
        ),
        artifacts=tuple(path for path, _ in current.cites),
        hold=hold(current.text),
        sensitivity=current.sensitivity,
        metadata={
            "written_by": current.model,
            **({"machine": machines.pop()} if current.is_local and len(machines) == 1 else {}),
            **State.as_metadata(State(artifact=path, sought=names) for path, names in current.cites if names),
        },
    )


def event(item: Evidence) -> Event:
    """Convert a testimony finding to an event for the gate."""
    entry = msgspec.convert(item.detail, ReflectedTestimony)
    return Event(
        text=entry.text,
        source=Source(SourceKind.USER_STATEMENT, f"run {item.run}"),
        type=entry.type,
        scope=entry.scope,
        cues=entry.cues,
        hold=entry.hold,
        sensitivity=entry.sensitivity,
        run=item.run,
        witness=item.witness,
        time=item.time,
    )


def hold(text: str) -> str:
    """Return why a person should review a note before an agent reads it, or ""."""
    return f"It advises a command that {danger}, so a person should approve it." if (danger := risk(text)) else ""


def _idle_cues(history: Sequence[_HistoryEntry]) -> set[str]:
    """Return the cues that fired needlessly too many times in a row since the note was last quoted."""
    idle: Counter[str] = Counter()
    for _, statement in history:
        if statement.quote:
            idle.clear()
        for cue in statement.fired:
            idle[cue] = idle[cue] + 1 if statement.was_idle else 0
    return {cue for cue, times in idle.items() if times >= _IDLE_CONVERSATIONS}
