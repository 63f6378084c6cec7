"""Merge two projects that are really one, as when a repository gets a remote or is renamed.

Runs and records keep their ids, so all references to them stay valid.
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
    """What was moved from the old project, or would be in a dry run."""

    old: str
    new: str
    runs: int
    records: int
    checkpoints: int
    held: int
    """Notes that now wait for review, because they contradict a note of the other project."""
    erased: int
    """Records of one project that the other had forgotten."""


def merge(context: Context, old_name: str, new_name: str, *, dry_run: bool) -> Merged:
    """Move everything in one project to another, and make the old id an alias of the new one."""
    with context.store.write(context.caller, dry_run=dry_run) as store:
        # Try the name as a stored id first: a folder that was once a project's id may now resolve to another id.
        old = old_name if _is_known(store, old_name) else context.project_named(old_name)
        new = context.project_named(new_name)
        for project in (old, new):
            store.caller.require(Role.ADMIN, project)
        if old == new:
            raise UsageError(f"Both names stand for the project {new}. `hardwon projects` lists the ids.")
        # Merging a project into one of its own former ids gives it that id back.
        new = new if store.project_merges.current(new) == old else store.project_merges.current(new)
        if (target := store.project_merges.current(old)) not in (old, new):
            raise UsageError(f"{old} is part of {target} by now; merge that instead.")
        if target == old and not _is_known(store, old):
            raise NotFoundError(f"Nothing is stored for the project {old}. `hardwon projects` lists those with runs.")
        merged = _move_project(context, store, old, new)
        reason = f"The project {old} was merged into {new}."
        audited_writes.log(store, new, "merged", reason, {"project": old}, {"project": new})
    if not dry_run:
        if merged.erased:
            context.store.wipe()
        context.embedding.embed_missing(context.caller)
    return merged


def apply_imported_merges(context: Context, store: Transaction, merges: Mapping[str, str]) -> int:
    """Adopt an imported store's merges, and move whatever was imported under a former project id.

    Returns how many records this erased.
    """
    for old, new in merges.items():
        if store.project_merges.current(old) == old != store.project_merges.current(new):
            store.project_merges.add(old, store.project_merges.current(new))
    return sum(_move_project(context, store, old, new).erased for old, new in store.project_merges.all().items())


def _move_project(context: Context, store: Transaction, old: str, new: str) -> Merged:
    """Move a project's records, runs, briefing log and checkpoints to another, and derive the affected topics."""
    for project in (old, new):
        store.caller.require(Role.ADMIN, project)
    runs, records = store.runs.ids(project=old), _records(store, old)
    reason = f"It came from the project {old}."
    store.project_merges.add(old, new)
    duplicates = _existing_copies(store, runs, new)
    affected_runs = [*runs, *(duplicate.run.id for duplicate in duplicates.values())]
    topics = {Topic(new, kind, name) for _, kind, name in store.evidence.topics_of(affected_runs)}

    for record in records:
        keys = store.index.keys_of(record)
        moved = audited_writes.commit(
            store, record, replace(record, scope_id=new), "moved", reason, time=record.updated
        )
        store.index.file(moved, keys)
    held = _merge_notes(store, new, {record.id for record in records}, context.embedding.similarity)
    conversations = _move_runs(store, runs, duplicates, new)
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


def _move_runs(store: Transaction, run_ids: list[str], duplicates: Mapping[str, StoredRun], project: str) -> set[str]:
    """Move runs to a project, keeping the better copy of any that both have. Return those copies' conversations."""
    joined: dict[str, str] = {}
    to_move = []
    for stored in filter(None, map(store.runs.get, run_ids)):
        if duplicate := duplicates.get(stored.origin):
            joined[stored.run.conversation] = duplicate.run.conversation
            stored = _keep_better_copy(store, duplicate, stored)
        if stored is not duplicate:
            to_move.append(stored)
    for stored in to_move:
        run, findings = stored.run, store.evidence.of_run(stored.run.id)
        store.evidence.replace(run.project, [run.id], ())
        domain = project if run.domain == run.project else run.domain
        run = replace(run, project=project, domain=domain, conversation=joined.get(run.conversation, run.conversation))
        store.runs.put(replace(stored, run=run))
        store.evidence.replace(project, [run.id], findings)
    return set(joined.values())


def _existing_copies(store: Transaction, run_ids: list[str], project: str) -> dict[str, StoredRun]:
    """Return a project's own copies of the given runs, keyed by the id that each had in its log."""
    origins = {stored.origin for stored in map(store.runs.get, run_ids) if stored}
    shared = (origin for origin in origins if project in store.runs.projects_of(origin))
    copies = (copy for origin in shared for copy in store.runs.named(origin) if copy.origin == origin)
    return {copy.origin: copy for copy in copies if copy.run.project == project}


def _keep_better_copy(store: Transaction, existing: StoredRun, incoming: StoredRun) -> StoredRun:
    """Keep one of two copies of a run, remove the other, and return the one kept.

    A scrubbed copy is preferred, and then the longer one. It takes the outcome with the more reliable source.
    """
    winner, loser = sorted((existing, incoming), key=lambda copy: (not copy.is_scrubbed, -len(copy.run.steps)))
    graded = max(winner.run, loser.run, key=lambda run: run.outcome_source.rank)
    reason = "Its run was stored in both of two merged projects."
    weakened = store.testimony.withdraw(entry.id for _, entry in store.testimony.given(runs=[loser.run.id]))
    store.runs.remove(loser.run)
    for note in store.records.get(weakened):
        notes.reconsider(store, note, reason)
    store.runs.set_outcome(winner.run, graded.outcome, graded.outcome_source)
    run = replace(winner.run, outcome=graded.outcome, outcome_source=graded.outcome_source)
    return existing if winner is existing else replace(winner, run=run)


def _merge_notes(store: Transaction, project: str, moved_ids: set[str], similarity: SimilarityFunction) -> int:
    """Merge duplicate notes from the two projects, and hold contradicting ones. Return how many were held.

    Of two duplicates, the one that a person curated last is kept.
    """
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
        same, conflicts = (
            [other for other in related[relation] if (other.id in moved_ids) != (note.id in moved_ids)]
            for relation in (StatementRelation.SAME, StatementRelation.CONTRADICTS)
        )
        for duplicate in same:
            note = _merge_duplicate(store, duplicate, note)
        if conflicts and note.id in moved_ids and note.status is Status.ACTIVE:
            pending = note.held(f"It came from a merged project, and contradicts the note {conflicts[0].id}.")
            pending = replace(pending, metadata={**pending.metadata, "contradicts": [other.id for other in conflicts]})
            audited_writes.commit(store, note, pending, "held", pending.metadata["held"])
            held += 1
    return held


def _merge_duplicate(store: Transaction, duplicate: Record, note: Record) -> Record:
    """Merge a duplicate's testimony, feedback and artifacts into a note, erase it, and return the updated note."""
    for entry in store.testimony.on(duplicate.id):
        store.testimony.put(note.id, entry)
    reports = [replace(report, record=note.id) for report in store.feedback.on(duplicate.id)]
    audited_writes.erase(store, duplicate, "merged", f"The note {note.id} says the same.")
    joined = replace(
        notes.with_confidence(note, store.testimony.on(note.id)),
        sensitivity=max(note.sensitivity, duplicate.sensitivity, key=lambda level: level.rank),
        artifacts=tuple(dict.fromkeys((*note.artifacts, *duplicate.artifacts))),
    )
    joined = audited_writes.commit(store, note, joined, "merged", f"The note {duplicate.id} said the same.")
    store.index.file(joined, notes.keys_of(joined))
    feedback.import_reports(store, reports)
    return store.records.get([note.id])[0]


def _move_checkpoints(store: Transaction, old: str, new: str) -> int:
    """Move checkpoints to the new project, and return how many were moved.

    If both projects have one for a task, the one that expires last is kept, since it was saved last.
    """
    live = [saved for saved in store.checkpoints.live(now()) if saved.project in (old, new)]
    for saved in live:
        store.checkpoints.remove(saved)
    for saved in sorted(live, key=lambda saved: saved.checkpoint.expires or now()):
        store.checkpoints.put(saved._replace(project=new))
    return sum(saved.project == old for saved in live)
