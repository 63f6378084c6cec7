"""Joining two projects that are one, as when a repository gets a remote or is renamed.

Runs and records keep their ids, so all that points at them goes on doing so.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hardwon.core.caller import Role
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.record import Kind, Record, Scope, Status
from hardwon.core.times import now
from hardwon.flows.context import Context
from hardwon.flows.curating import forgetting
from hardwon.flows.learning.derive import derive_again
from hardwon.flows.learning.evidence import Topic
from hardwon.policy import audited_writes, feedback, note_conflicts, notes
from hardwon.policy.note_conflicts import SimilarityFunction
from hardwon.signals import tombstone_hashes
from hardwon.signals.statements import StatementRelation
from hardwon.store import StoredRun, Transaction


@dataclass(frozen=True, slots=True, kw_only=True)
class Merged:
    """What came from the old project, or in a dry run would."""

    old: str
    new: str
    runs: int
    records: int
    checkpoints: int
    held: int
    """Notes that now wait for review, because the two projects said opposite things."""
    erased: int
    """Records of one project that the other had forgotten."""


def merge(context: Context, old_name: str, new_name: str, *, dry_run: bool) -> Merged:
    with context.store.write(context.caller, dry_run=dry_run) as store:
        # A folder that was once a project's id may since have got a better one.
        old = old_name if _is_known(store, old_name) else context.project_named(old_name)
        new = context.project_named(new_name)
        for project in (old, new):
            store.caller.require(Role.ADMIN, project)
        if old == new:
            raise UsageError(f"Both names stand for the project {new}. `hardwon projects` lists the ids.")
        # Naming one of its own former ids gives a project that id back.
        new = new if store.project_merges.current(new) == old else store.project_merges.current(new)
        if (target := store.project_merges.current(old)) not in (old, new):
            raise UsageError(f"{old} is part of {target} by now; merge that instead.")
        if target == old and not _is_known(store, old):
            raise NotFoundError(f"Nothing is stored for the project {old}. `hardwon projects` lists those with runs.")
        merged = _absorb(context, store, old, new)
        reason = f"The project {old} was merged into {new}."
        audited_writes.log(store, new, "merged", reason, {"project": old}, {"project": new})
    if not dry_run:
        if merged.erased:
            context.store.wipe()
        context.embedding.embed_missing(context.caller)
    return merged


def apply_imported_merges(context: Context, store: Transaction, merges: Mapping[str, str]) -> int:
    """After an import: takes over the other store's merges, and moves on what came under a former id.

    Returns how many records this erased.
    """
    for old, new in merges.items():
        if store.project_merges.current(old) == old != store.project_merges.current(new):
            store.project_merges.add(old, store.project_merges.current(new))
    return sum(_absorb(context, store, old, new).erased for old, new in store.project_merges.all().items())


def _absorb(context: Context, store: Transaction, old: str, new: str) -> Merged:
    for project in (old, new):
        store.caller.require(Role.ADMIN, project)
    runs, records = store.runs.ids(project=old), _records(store, old)
    reason = f"It came from the project {old}."
    store.project_merges.add(old, new)
    twins = _twins(store, runs, new)
    bearing = [*runs, *(twin.run.id for twin in twins.values())]
    topics = {Topic(new, kind, name) for _, kind, name in store.evidence.topics_of(bearing)}

    for record in records:
        cues = store.index.keys_of(record)
        moved = audited_writes.commit(
            store, record, replace(record, scope_id=new), "moved", reason, time=record.updated
        )
        store.index.file(moved, cues)
    held = _join_notes(store, new, {record.id for record in records}, context.embedding.similarity)
    conversations = _move_runs(store, runs, twins, new)
    store.conversations.move(old, new)
    checkpoints = _move_checkpoints(store, old, new)

    forgotten = [record for record in _records(store, new) if _is_forgotten(store, record)]
    if forgotten:
        selection = forgetting.Selection(records=forgotten)
        forgetting.erase(context, store, selection, "The project that it was merged with had forgotten it.")
    for topic in topics:
        if _is_forgotten_topic(store, topic):
            store.evidence.remove(*topic)
    derive_again(context, store, conversations, topics)
    return Merged(
        old=old,
        new=new,
        runs=len(runs),
        records=len(records),
        checkpoints=checkpoints,
        held=held,
        erased=len(forgotten),
    )


def _is_known(store: Transaction, project: str) -> bool:
    return bool(
        store.runs.ids(project=project)
        or _records(store, project)
        or any(saved.project == project for saved in store.checkpoints.live(now()))
    )


def _records(store: Transaction, project: str) -> list[Record]:
    return [record for record in store.records.select(project) if record.scope is Scope.PROJECT]


def _is_forgotten(store: Transaction, record: Record) -> bool:
    if record.kind is Kind.NOTE:
        return bool(store.tombstones.among(notes.tombstones_of(store, record)))
    return _is_forgotten_topic(store, Topic(record.scope_id, record.kind, record.topic))


def _is_forgotten_topic(store: Transaction, topic: Topic) -> bool:
    names = store.project_merges.names(topic.project)
    return bool(store.tombstones.among(tombstone_hashes.of_topic(name, topic.kind, topic.name) for name in names))


def _move_runs(store: Transaction, run_ids: list[str], twins: Mapping[str, StoredRun], project: str) -> set[str]:
    """Of a run that both projects hold, the better copy stays. Returns the conversations that this touched."""
    joined: dict[str, str] = {}
    arrivals = []
    for stored in filter(None, map(store.runs.get, run_ids)):
        if twin := twins.get(stored.origin):
            joined[stored.run.conversation] = twin.run.conversation
            stored = _better(store, twin, stored)
        if stored is not twin:
            arrivals.append(stored)
    for stored in arrivals:
        run, findings = stored.run, store.evidence.of_run(stored.run.id)
        store.evidence.replace(run.project, [run.id], ())
        domain = project if run.domain == run.project else run.domain
        run = replace(run, project=project, domain=domain, conversation=joined.get(run.conversation, run.conversation))
        store.runs.put(replace(stored, run=run))
        store.evidence.replace(project, [run.id], findings)
    return set(joined.values())


def _twins(store: Transaction, run_ids: list[str], project: str) -> dict[str, StoredRun]:
    """A project's own copies of some runs, by the ids that their logs gave them."""
    origins = {stored.origin for stored in map(store.runs.get, run_ids) if stored}
    shared = (origin for origin in origins if project in store.runs.projects_of(origin))
    copies = (copy for origin in shared for copy in store.runs.named(origin) if copy.origin == origin)
    return {copy.origin: copy for copy in copies if copy.run.project == project}


def _better(store: Transaction, resident: StoredRun, arrival: StoredRun) -> StoredRun:
    """Removes the other. A copy without forgotten text wins, then the longer one; it takes the firmer grade."""
    winner, loser = sorted((resident, arrival), key=lambda copy: (not copy.is_scrubbed, -len(copy.run.steps)))
    graded = max(winner.run, loser.run, key=lambda run: run.outcome_source.rank)
    reason = "Its run was stored in both of two merged projects."
    weakened = store.testimony.withdraw(entry.id for _, entry in store.testimony.given(runs=[loser.run.id]))
    store.runs.remove(loser.run)
    for note in store.records.get(weakened):
        notes.reconsider(store, note, reason)
    store.runs.set_outcome(winner.run, graded.outcome, graded.outcome_source)
    run = replace(winner.run, outcome=graded.outcome, outcome_source=graded.outcome_source)
    return resident if winner is resident else replace(winner, run=run)


def _join_notes(store: Transaction, project: str, arrivals: set[str], similarity: SimilarityFunction) -> int:
    """Notes that say the same become one, as a person last left it. Returns how many are held as contradictions."""
    held = 0
    ranked = sorted(
        (note for note in _records(store, project) if note.kind is Kind.NOTE),
        key=lambda note: (bool(note.curated), note.curated and note.updated, note.status is Status.ACTIVE),
        reverse=True,
    )
    for note in (fresh for listed in ranked for fresh in store.records.get([listed.id])):
        if note.status not in (Status.ACTIVE, Status.PENDING) and "status" not in note.curated:
            continue
        related = note_conflicts.duplicates_and_conflicts(store, note, similarity)
        same, rivals = (
            [other for other in related[relation] if (other.id in arrivals) != (note.id in arrivals)]
            for relation in (StatementRelation.SAME, StatementRelation.CONTRADICTS)
        )
        for twin in same:
            note = _fold(store, twin, note)
        if rivals and note.id in arrivals and note.status is Status.ACTIVE:
            doubted = note.held(f"It came from a merged project, and contradicts the note {rivals[0].id}.")
            doubted = replace(doubted, metadata={**doubted.metadata, "contradicts": [rival.id for rival in rivals]})
            audited_writes.commit(store, note, doubted, "held", doubted.metadata["held"])
            held += 1
    return held


def _fold(store: Transaction, twin: Record, note: Record) -> Record:
    for entry in store.testimony.on(twin.id):
        store.testimony.put(note.id, entry)
    reports = [replace(report, record=note.id) for report in store.feedback.on(twin.id)]
    audited_writes.erase(store, twin, "merged", f"The note {note.id} says the same.")
    joined = replace(
        notes.with_confidence(note, store.testimony.on(note.id)),
        sensitivity=max(note.sensitivity, twin.sensitivity, key=lambda level: level.rank),
        artifacts=tuple(dict.fromkeys((*note.artifacts, *twin.artifacts))),
    )
    joined = audited_writes.commit(store, note, joined, "merged", f"The note {twin.id} said the same.")
    store.index.file(joined, notes.keys_of(joined))
    feedback.import_reports(store, reports)
    return store.records.get([note.id])[0]


def _move_checkpoints(store: Transaction, old: str, new: str) -> int:
    """Of two for one task, the one that was saved last stays, which is the one that expires last."""
    live = [saved for saved in store.checkpoints.live(now()) if saved.project in (old, new)]
    for saved in live:
        store.checkpoints.remove(saved)
    for saved in sorted(live, key=lambda saved: saved.checkpoint.expires or now()):
        store.checkpoints.put(saved._replace(project=new))
    return sum(saved.project == old for saved in live)
