"""Bringing records in line with the stored runs of some conversations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from hardwon import learn, policy
from hardwon.core.artifact import State
from hardwon.core.caller import Role
from hardwon.core.evidence import Candidate, Evidence, Finding
from hardwon.core.kinds import KINDS, has_learner
from hardwon.core.lesson import WRITTEN_KINDS, Recipe
from hardwon.core.note_events import Decision
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.flows.context import Context
from hardwon.flows.effectiveness import measure_runs
from hardwon.flows.learning import conversation_chunks, reflection_findings, user_statements
from hardwon.flows.learning.conversation_chunks import Chunk
from hardwon.learn import artifact, artifact_descriptions, habits, note
from hardwon.learn.lessons import findings as lessons
from hardwon.learn.reflection.findings import REFLECTED
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.policy import admit_learned
from hardwon.signals import tombstone_hashes
from hardwon.signals.error_signature import signature
from hardwon.signals.phrase_erasure import ERASED
from hardwon.store import Transaction

# A fraction of a second of work, for which another writer may have to wait.
_TOPICS_AT_ONCE = 100


class Topic(NamedTuple):
    project: str
    kind: Kind
    name: str


def derive_again(
    context: Context, store: Transaction, conversations: Iterable[str], topics: Iterable[Topic] = ()
) -> list[Record]:
    """Works out again the topics that the conversations bear on, and any others given. Returns what changed."""
    return _learn(context, store, conversation_chunks.of_conversations(store, conversations), set(topics), set())


def derive_from_new_runs(
    context: Context,
    store: Transaction,
    runs: Sequence[Run],
    ahead: Iterable[Chunk] = (),
    decided: set[Topic] | None = None,
) -> list[Record]:
    """The same for runs that were just kept. A chunk that was extracted `ahead` is used if it is still as it was then.

    `decided` gathers the topics over a series of calls. One that comes up again is put off, until `derive_deferred`: to
    sum up all its evidence each time would take the square of the number of runs.
    """
    return _learn(context, store, _as_stored(store, runs, ahead), set(), set() if decided is None else decided)


def extract_again(context: Context, store: Transaction, ahead: Sequence[Chunk]) -> None:
    """For a rebuild: replaces the evidence of some chunks, and puts off the topics that it bears on."""
    topics: set[Topic] = set()
    for chunk in _as_stored(store, [run for early in ahead for run in early.runs], ahead):
        extraction = chunk.extract()
        # A model wrote its lessons for the outcome that the run had then, and they would be lost with it.
        runs = [
            run
            if lessons.has_any(store.evidence.of_run(run.id))
            else _with_outcome(store, run, extraction.tested[run.id])
            for run in chunk.runs
        ]
        topics |= _replace_evidence(context, store, runs, extraction.findings)
        store.rebuilds.finish_runs(run.id for run in runs)
    for topic in topics:
        store.evidence.defer(*topic)


def derive_deferred(context: Context) -> Iterator[list[Record]]:
    """Works out the topics that were put off. Yields what each transaction changed."""
    while context.caller.role is not Role.READER:
        with context.read() as store:
            if not _ready_topics(store):
                return
        with context.write() as store:
            records = derive_some_deferred(context, store)
        yield records


def derive_some_deferred(context: Context, store: Transaction) -> list[Record]:
    topics = _ready_topics(store)
    for topic in topics:
        store.evidence.clear_deferred(*topic)
    return _learn(context, store, (), topics, set())


def _ready_topics(store: Transaction) -> set[Topic]:
    waiting = [] if store.rebuilds.runs_left() else store.evidence.deferred(_TOPICS_AT_ONCE)
    return {Topic(*topic) for topic in waiting}


def _as_stored(store: Transaction, runs: Sequence[Run], ahead: Iterable[Chunk]) -> Iterator[Chunk]:
    """The chunks that hold some runs. One that was extracted ahead is used if it is still as it was then."""
    extracted = {chunk.runs[0].id: chunk for chunk in ahead}
    for chunk in conversation_chunks.of_runs(store, runs):
        early = extracted.get(chunk.runs[0].id)
        yield early if early and early.runs == chunk.runs else chunk


def _learn(
    context: Context, store: Transaction, found: Iterable[Chunk], topics: set[Topic], decided: set[Topic]
) -> list[Record]:
    store.rebuilds.begin_if_outdated()
    briefed: list[ThreadAnalysis] = []
    for chunk in found:
        extraction = chunk.extract()
        runs = [_with_outcome(store, run, extraction.tested[run.id]) for run in chunk.runs]
        topics |= _replace_evidence(context, store, runs, extraction.findings)
        if measure_runs.was_briefed(store, runs[0]):
            briefed += chunk.analyses
    # Briefings are measured against records that are up to date.
    again: Iterable[Topic] = () if briefed else (topic for topic in topics & decided if _may_wait(topic))
    # Until a rebuild has extracted every run, a topic's evidence may be in the shape that earlier rules gave it.
    again = topics if store.rebuilds.runs_left() else again
    due = topics - {topic for topic in again if store.evidence.defer(*topic)}
    decided |= topics
    decisions = [decision for topic in sorted(due) for decision in _decide(context, store, topic)]
    for analysis in briefed:
        measure_runs.measure(store, analysis)
    return [decision.record for decision in decisions if decision.record and decision.is_change]


def _may_wait(topic: Topic) -> bool:
    return KINDS[topic.kind].may_wait or (topic.kind, topic.name) == (Kind.NOTE, habits.TOPIC)


def _with_outcome(store: Transaction, run: Run, tested: Outcome) -> Run:
    """Without a grade, its own tests speak."""
    if run.outcome_source.is_grade or run.outcome is tested:
        return run
    run = replace(run, outcome=tested, outcome_source=OutcomeSource.TESTS)
    store.runs.set_outcome(run, run.outcome, run.outcome_source)
    return run


def _replace_evidence(
    context: Context, store: Transaction, runs: Sequence[Run], found: Iterable[Finding]
) -> set[Topic]:
    project = runs[0].project
    earlier = {run.id: store.evidence.of_run(run.id) for run in runs}
    ignores = context.settings.for_project(project).ignores
    # A finding on an artifact quotes it.
    found = [own for own in found if not (own.kind is Kind.ARTIFACT and ignores(own.topic))]
    found = [
        *artifact_descriptions.carry_over(found, chain(*earlier.values()), runs),
        *reflection_findings.carry_over(runs, earlier, found),
        *(finding for run in runs for finding in _lessons_kept(store, run, earlier[run.id])),
    ]
    findings = [finding for finding in without_forgotten(store, project, found) if not _is_garbled(finding)]
    return {Topic(project, *topic) for topic in store.evidence.replace(project, earlier, findings)}


def _lessons_kept(store: Transaction, run: Run, earlier: Sequence[Finding]) -> list[Finding]:
    """A run that loses a lesson waits for a model again."""
    kept = (
        lessons.carry_over(earlier, run, store.model_backlog.recipe() or Recipe.DEFAULT)
        if lessons.has_any(earlier)
        else []
    )
    if sum(map(lessons.is_lesson, kept)) < sum(map(lessons.is_lesson, earlier)):
        store.model_backlog.add([run.id])
    return kept


def _without_orphans(store: Transaction, topic: Topic, evidence: list[Evidence]) -> list[Evidence]:
    orphans = lessons.orphans(evidence)
    for orphan in orphans:
        if stored := store.runs.get(orphan.run):
            rest = lessons.without(store.evidence.of_run(orphan.run), orphan)
            store.evidence.replace(stored.run.project, [orphan.run], rest)
            store.model_backlog.add([orphan.run] if lessons.is_lesson(orphan) else [])
    return [item for item in evidence if item not in orphans]


def without_forgotten(store: Transaction, project: str, findings: Iterable[Finding]) -> list[Finding]:
    names = store.project_merges.names(project)
    marked = [
        ({tombstone_hashes.of_topic(name, own.kind, topic) for name in names for topic in _topics_of(own)}, own)
        for own in findings
    ]
    forgotten = store.tombstones.among(mark for its_marks, _ in marked for mark in its_marks)
    return [finding for its_marks, finding in marked if forgotten.isdisjoint(its_marks)]


def _topics_of(finding: Finding) -> set[str]:
    """Those under which it may have been forgotten. The first rules filed every pitfall under its error's signature."""
    if finding.kind is Kind.COMMAND:
        return {finding.topic, way_of(finding.topic, finding.detail)}
    if finding.kind is not Kind.PITFALL:
        return {finding.topic}
    error = finding.detail.get("error", "")
    return {finding.topic, finding.detail.get("signature", ""), signature(error)} - {""}


def way_of(purpose: str, detail: Mapping[str, Any]) -> str:
    """Names one way to test, build or lint, which is forgotten without the others."""
    return f"{purpose} with {detail.get('launcher', '')}"


def _is_garbled(finding: Finding) -> bool:
    """Advice from which forgotten words were taken cannot be followed."""
    return KINDS[finding.kind].is_rule and ERASED in str(finding.detail)


def _decide(context: Context, store: Transaction, topic: Topic) -> Iterator[Decision]:
    settings, evidence = context.settings.for_project(topic.project), store.evidence.on(*topic)
    if topic.kind is Kind.NOTE and topic.name.startswith(REFLECTED):
        yield from reflection_findings.decide(context, store, topic.project, topic.name, evidence)
        return
    if not has_learner(topic.kind, topic.name):
        yield from user_statements.decide(context, store, topic.project, evidence, note.events)
        return
    if topic.kind in WRITTEN_KINDS:
        evidence = _without_orphans(store, topic, evidence)
    decisions = [
        policy.maybe_write(store, topic.project, _with_states(store, topic, candidate), settings)
        for candidate in learn.summarise(evidence)
    ]
    admit_learned.withdraw(store, *topic, keeping={decision.id for decision in decisions})
    yield from decisions


def _with_states(store: Transaction, topic: Topic, candidate: Candidate) -> Candidate:
    """A record of another kind is checked at recall against its artifacts as its own runs left them."""
    if KINDS[topic.kind].has_states or not candidate.artifacts or "states" in candidate.metadata:
        return candidate
    runs = {run for item in candidate.support for run in (item.run, *(place.run for place in item.places))}
    evidence = (store.evidence.on(topic.project, Kind.ARTIFACT, name) for name in candidate.artifacts)
    own = ([item for item in items if item.run in runs] for items in evidence)
    advice = candidate.advice.text(candidate.counts)
    known = State.as_metadata(state for items in own for state in artifact.states_behind(advice, items))
    return replace(candidate, metadata={**candidate.metadata, **known})
