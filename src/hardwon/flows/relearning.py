"""Bringing records in line with the stored runs of some conversations."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from hardwon import learn, policy
from hardwon.core.artifact import Form, State
from hardwon.core.event import Decision
from hardwon.core.evidence import Candidate, Finding
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome, OutcomeSource
from hardwon.flows.context import Context
from hardwon.learn import account, artifact, note
from hardwon.learn.story import Story
from hardwon.policy import learned
from hardwon.signals import marks
from hardwon.signals.erasure import ERASED
from hardwon.store import Transaction


class Topic(NamedTuple):
    project: str
    kind: Kind
    name: str


def relearn(
    context: Context, store: Transaction, conversations: Iterable[str], topics: Iterable[Topic] = ()
) -> list[Record]:
    """Works out again the topics that the conversations bear on, and any others given. Returns what changed.

    A conversation is read whole, since a later request may hold the fix for an earlier one's error.
    """
    touched = set(topics)
    for conversation in conversations:
        for story in learn.stories(store.runs.conversation(conversation)):
            _infer_outcomes(store, story)
            touched |= _replace_evidence(context, store, story)
    decisions = [decision for topic in sorted(touched) for decision in _decide(context, store, topic)]
    return [decision.record for decision in decisions if decision.record and decision.is_change]


def _infer_outcomes(store: Transaction, story: Story) -> None:
    for run in story.runs:
        if not run.outcome_source.is_grade:
            outcome = learn.tested_outcome(story, run)
            store.runs.set_outcome(
                run, outcome, OutcomeSource.NONE if outcome is Outcome.UNKNOWN else OutcomeSource.TESTS
            )


def _replace_evidence(context: Context, store: Transaction, story: Story) -> set[Topic]:
    project = story.runs[0].project
    earlier = (finding for run in story.runs for finding in store.evidence.of_run(run.id))
    ignores = context.settings.for_project(project).ignores
    # A finding on an artifact quotes it.
    found: Iterable[Finding] = (
        own for own in learn.extract(story) if not (own.kind is Kind.ARTIFACT and ignores(own.topic))
    )
    found = account.kept(found, earlier, story.runs)
    marked = [(marks.of_topic(project, finding.kind, finding.topic), finding) for finding in found]
    forgotten = store.forgotten.among(mark for mark, _ in marked)
    findings = [finding for mark, finding in marked if mark not in forgotten and not _is_garbled(finding)]
    return {
        Topic(project, *topic) for topic in store.evidence.replace(project, (run.id for run in story.runs), findings)
    }


def _is_garbled(finding: Finding) -> bool:
    """Advice from which forgotten words were taken cannot be followed."""
    return finding.kind in (Kind.PITFALL, Kind.COMMAND, Kind.NOTE) and ERASED in str(finding.detail)


def _decide(context: Context, store: Transaction, topic: Topic) -> Iterator[Decision]:
    settings, evidence = context.settings.for_project(topic.project), store.evidence.on(*topic)
    if topic.kind is Kind.NOTE:
        # What one person repeats is theirs; another's words are decided when that person's runs are learned.
        own = [item for item in evidence if item.owner == store.caller.user]
        for event in note.events(own) if own else ():
            yield policy.maybe_write(store, topic.project, event, settings, context.embedding.likeness)
        return
    decisions = [
        policy.maybe_write(store, topic.project, _with_states(store, topic, candidate), settings)
        for candidate in learn.summarise(evidence)
    ]
    learned.withdraw(store, *topic, keeping={decision.id for decision in decisions})
    yield from decisions


def _with_states(store: Transaction, topic: Topic, candidate: Candidate) -> Candidate:
    """A record of another kind is checked at recall against its artifacts as its own runs left them."""
    if topic.kind in (Kind.ARTIFACT, Kind.PAIR) or not candidate.artifacts:
        return candidate
    runs = {run for item in candidate.support for run in (item.run, *(place.run for place in item.places))}
    evidence = (store.evidence.on(topic.project, Kind.ARTIFACT, name) for name in candidate.artifacts)
    states = [state for items in evidence for state in artifact.states([item for item in items if item.run in runs])]
    # A fix may be to make a file, so its absence is no deletion unless git says so.
    known = State.as_metadata(replace(state, form=Form.UNKNOWN) for state in states)
    return replace(candidate, metadata={**candidate.metadata, **known})
