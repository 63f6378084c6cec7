"""Bringing records in line with the stored runs of some conversations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from hardwon import learn, policy
from hardwon.core.artifact import Form, State
from hardwon.core.event import Decision
from hardwon.core.evidence import Candidate, Evidence, Finding
from hardwon.core.lesson import WRITTEN_KINDS, Recipe
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.flows import measuring
from hardwon.flows.context import Context
from hardwon.learn import account, artifact, note
from hardwon.learn.lessons import findings as lessons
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
    touched, briefed = set(topics), []
    for conversation in conversations:
        for story in learn.stories(store.runs.conversation(conversation)):
            touched |= _replace_evidence(context, store, story, list(_infer_outcomes(store, story)))
            if measuring.was_briefed(store, story):
                briefed.append(story)
    decisions = [decision for topic in sorted(touched) for decision in _decide(context, store, topic)]
    for story in briefed:
        measuring.measure(store, story)
    return [decision.record for decision in decisions if decision.record and decision.is_change]


def _infer_outcomes(store: Transaction, story: Story) -> Iterator[Run]:
    """Each run as it is then."""
    for run in story.runs:
        if run.outcome_source.is_grade:
            yield run
        else:
            outcome = learn.tested_outcome(story, run)
            source = OutcomeSource.NONE if outcome is Outcome.UNKNOWN else OutcomeSource.TESTS
            store.runs.set_outcome(run, outcome, source)
            yield replace(run, outcome=outcome, outcome_source=source)


def _replace_evidence(context: Context, store: Transaction, story: Story, runs: Sequence[Run]) -> set[Topic]:
    project = story.runs[0].project
    earlier = {run.id: store.evidence.of_run(run.id) for run in runs}
    ignores = context.settings.for_project(project).ignores
    # A finding on an artifact quotes it.
    found: Iterable[Finding] = (
        own for own in learn.extract(story) if not (own.kind is Kind.ARTIFACT and ignores(own.topic))
    )
    found = [
        *account.kept(found, chain(*earlier.values()), runs),
        *(finding for run in runs for finding in _lessons_kept(store, run, earlier[run.id])),
    ]
    findings = [finding for finding in unforgotten(store, project, found) if not _is_garbled(finding)]
    return {Topic(project, *topic) for topic in store.evidence.replace(project, earlier, findings)}


def _lessons_kept(store: Transaction, run: Run, earlier: Sequence[Finding]) -> list[Finding]:
    """A run that loses a lesson waits for a model again."""
    kept = lessons.kept(earlier, run, store.backlog.recipe() or Recipe.DEFAULT) if lessons.has_any(earlier) else []
    if sum(map(lessons.is_lesson, kept)) < sum(map(lessons.is_lesson, earlier)):
        store.backlog.add([run.id])
    return kept


def _without_orphans(store: Transaction, topic: Topic, evidence: list[Evidence]) -> list[Evidence]:
    orphans = lessons.orphans(evidence)
    for orphan in orphans:
        if stored := store.runs.get(orphan.run):
            rest = lessons.without(store.evidence.of_run(orphan.run), orphan)
            store.evidence.replace(stored.run.project, [orphan.run], rest)
            store.backlog.add([orphan.run] if lessons.is_lesson(orphan) else [])
    return [item for item in evidence if item not in orphans]


def unforgotten(store: Transaction, project: str, findings: Iterable[Finding]) -> list[Finding]:
    names = store.merges.names(project)
    marked = [({marks.of_topic(name, own.kind, own.topic) for name in names}, own) for own in findings]
    forgotten = store.forgotten.among(mark for its_marks, _ in marked for mark in its_marks)
    return [finding for its_marks, finding in marked if forgotten.isdisjoint(its_marks)]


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
    if topic.kind in WRITTEN_KINDS:
        evidence = _without_orphans(store, topic, evidence)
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
