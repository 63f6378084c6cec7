"""Derive records from the stored evidence: summarise each topic as candidates, and pass them through the gate."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hardwon import learn, policy
from hardwon.core.artifact import State
from hardwon.core.caller import Role
from hardwon.core.evidence import Candidate, Evidence
from hardwon.core.kinds import KINDS, has_learner
from hardwon.core.lesson import WRITTEN_KINDS
from hardwon.core.note_events import Decision
from hardwon.core.record import Kind, Record
from hardwon.flows.context import Context
from hardwon.flows.effectiveness import measure_runs
from hardwon.flows.learning import conversation_chunks, reflection_findings, user_statements
from hardwon.flows.learning.evidence import EvidenceChanges, Topic, update_evidence
from hardwon.learn import artifact, habits, note
from hardwon.learn.lessons import findings as lessons
from hardwon.learn.reflection.findings import REFLECTED
from hardwon.policy import admit_learned
from hardwon.store import Transaction

# A fraction of a second of work, for which another writer may have to wait.
_TOPICS_PER_TRANSACTION = 100


def update_records(
    context: Context, store: Transaction, changes: EvidenceChanges, derived: set[Topic] | None = None
) -> list[Record]:
    """Derive the records of the changed topics again, and return those that changed.

    `derived` collects the topics over a series of calls. A topic that comes up again is left to `derive_deferred`,
    because summarising all of its evidence each time would take quadratic time.
    """
    derived = set() if derived is None else derived
    if store.rebuilds.runs_left():  # During a rebuild, some evidence may still be in an older format.
        waiting = changes.topics
    elif changes.briefed:  # Briefings are measured against records that are up to date.
        waiting = set()
    else:
        waiting = set(filter(_can_defer, changes.topics & derived))
    due = changes.topics - {topic for topic in waiting if store.evidence.defer(*topic)}
    derived |= changes.topics
    decisions = [decision for topic in sorted(due) for decision in _derive_topic(context, store, topic)]
    for analysis in changes.briefed:
        measure_runs.measure(store, analysis)
    return [decision.record for decision in decisions if decision.record and decision.is_change]


def derive_again(
    context: Context, store: Transaction, conversations: Iterable[str], topics: Iterable[Topic] = ()
) -> list[Record]:
    """Learn some stored conversations again, and derive their topics and any others given. Return what changed."""
    changes = update_evidence(context, store, conversation_chunks.of_conversations(store, conversations))
    changes.topics.update(topics)
    return update_records(context, store, changes)


def derive_deferred(context: Context) -> Iterator[list[Record]]:
    """Derive the topics that were deferred, by this process or an interrupted one. Yield what each write changed."""
    while context.caller.role is not Role.READER:
        with context.read() as store:
            if not _ready_topics(store):
                return
        with context.write() as store:
            records = derive_some_deferred(context, store)
        yield records


def derive_some_deferred(context: Context, store: Transaction) -> list[Record]:
    """Derive one batch of the deferred topics, and return the records that changed."""
    topics = _ready_topics(store)
    for topic in topics:
        store.evidence.clear_deferred(*topic)
    return derive_again(context, store, (), topics)


def _ready_topics(store: Transaction) -> set[Topic]:
    """Return the next batch of deferred topics. There are none while a rebuild still has runs to extract."""
    waiting = [] if store.rebuilds.runs_left() else store.evidence.deferred(_TOPICS_PER_TRANSACTION)
    return {Topic(*topic) for topic in waiting}


def _can_defer(topic: Topic) -> bool:
    return KINDS[topic.kind].may_wait or (topic.kind, topic.name) == (Kind.NOTE, habits.TOPIC)


def _derive_topic(context: Context, store: Transaction, topic: Topic) -> Iterator[Decision]:
    """Submit a topic's candidates to the gate, and withdraw the records that its evidence no longer supports."""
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
    """Add the states in which a candidate's own runs left its artifacts, against which recall checks freshness."""
    if KINDS[topic.kind].has_states or not candidate.artifacts or "states" in candidate.metadata:
        return candidate
    runs = {run for item in candidate.support for run in (item.run, *(place.run for place in item.places))}
    evidence = (store.evidence.on(topic.project, Kind.ARTIFACT, name) for name in candidate.artifacts)
    own_evidence = ([item for item in items if item.run in runs] for items in evidence)
    advice = candidate.advice.text(candidate.counts)
    states = State.as_metadata(state for items in own_evidence for state in artifact.states_behind(advice, items))
    return replace(candidate, metadata={**candidate.metadata, **states})


def _without_orphans(store: Transaction, topic: Topic, evidence: list[Evidence]) -> list[Evidence]:
    """Drop the lessons that depend on a deleted run, and queue their own runs for the model again."""
    orphans = lessons.orphans(evidence)
    for orphan in orphans:
        if stored := store.runs.get(orphan.run):
            rest = lessons.without(store.evidence.of_run(orphan.run), orphan)
            store.evidence.replace(stored.run.project, [orphan.run], rest)
            store.model_backlog.add([orphan.run] if lessons.is_lesson(orphan) else [])
    return [item for item in evidence if item not in orphans]
