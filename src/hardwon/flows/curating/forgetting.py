"""Erase records and runs permanently, from every table and from the database file.

Once something is forgotten, text that came only from it is nowhere in the store or its replicas, and reading a log
again does not bring it back. Text that another record or run contains independently is kept, and the result says where.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from hardwon.core.caller import Role
from hardwon.core.errors import NotFoundError, StoreError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.record import Kind, Record, Scope
from hardwon.core.times import now
from hardwon.flows.context import Context
from hardwon.flows.curating import forgetting_cleanup
from hardwon.flows.curating.erase_record import ErasureTraces, erase_record
from hardwon.flows.curating.records import only_record
from hardwon.flows.curating.runs import only_run
from hardwon.flows.learning.derive import derive_again
from hardwon.flows.learning.evidence import Topic
from hardwon.flows.learning.log_queue import Queue
from hardwon.flows.serving import uploads
from hardwon.policy import audited_writes, author_edits, curation, feedback, notes
from hardwon.signals import tombstone_hashes
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.store import StoredRun, Transaction
from hardwon.store.checkpoints import SavedCheckpoint


@dataclass(frozen=True, slots=True)
class Erased:
    """What was forgotten, or would be in a dry run."""

    records: Sequence[str]
    runs: Sequence[str]
    checkpoints: int
    revised: Sequence[str]
    """The records that lost some of their evidence."""
    scrubbed: Sequence[str]
    """The runs that are kept without the forgotten text."""
    stays: Sequence[str] = ()
    """One sentence for each thing that is not erased, saying where it is."""


@dataclass
class Selection:
    """The records, runs and checkpoints to erase."""

    records: list[Record] = field(default_factory=list)
    runs: list[StoredRun] = field(default_factory=list)
    checkpoints: list[SavedCheckpoint] = field(default_factory=list)
    user: str = ""
    project: str = ""
    is_whole: bool = False
    """Whether a whole project or user is erased. If so, other runs are not scrubbed, and it may be learned again."""


def forget(context: Context, filters: dict[str, str | None], reason: str, *, dry_run: bool) -> Erased:
    """Erase the one record, run, project or user that `filters` names, and wipe its bytes from the store."""
    given = {name: value for name, value in filters.items() if value is not None}
    if len(given) != 1:
        raise UsageError("Name exactly one thing to forget: a record, a run, a project or a user.")
    [(name, value)] = given.items()
    if not value.strip():
        raise UsageError(f"The {name} to forget is empty.")
    if not reason.strip():
        raise UsageError("Give a reason for forgetting; it is kept in the audit.")
    value = context.project_named(value) if name == "project" else value.strip()
    try:
        with context.store.write(context.caller, dry_run=dry_run) as store:
            erased = erase(context, store, _SELECTORS[name](store, value), sanitise_and_redact(reason).strip())
            names = store.project_merges.names(value) if name == "project" else []
            for project in names:
                store.spending.remove(project=project)
                store.uploads.remove(project=project)
                store.project_merges.remove(project)
    except StoreError as error:
        raise StoreError(f"Nothing was erased. {error}") from error
    if not dry_run:
        for project in names:
            Queue(context.store.home).drop(project)
        context.store.wipe()
    return erased


def erase(context: Context, store: Transaction, selection: Selection, reason: str) -> Erased:
    """Erase a selection, and then derive again everything that depended on it."""
    before = {record.id: record for record in store.records.select()}
    evidence_words = forgetting_cleanup.evidence_words_of(store, before.values())
    runs = [stored.run for stored in selection.runs]
    topics = {Topic(*topic) for topic in store.evidence.topics_of(run.id for run in runs)}
    testimony = store.testimony.given(runs=[run.id for run in runs], user=selection.user)
    # Keep the testimony for notes that the caller cannot access: they cannot be updated, and must not be left without
    # any.
    testimony = [(record, entry) for record, entry in testimony if record in before or not selection.user]

    weakened = store.testimony.withdraw(entry.id for _, entry in testimony)
    reported = store.feedback.withdraw(runs=[run.id for run in runs], user=selection.user)
    _erase_runs(store, selection.runs, reason)
    _erase_checkpoints(store, selection.checkpoints)
    store.reply_cache.clear()
    if selection.is_whole:
        store.spending.remove(project=selection.project, user=selection.user)
        store.uploads.remove(project=selection.project, owner=selection.user)
    uploads.withdraw(store, {stored.origin for stored in selection.runs})
    traces = ErasureTraces(sources=list(selection.runs))
    for record in selection.records:
        if selection.is_whole or record.kind is Kind.TRAJECTORY:
            audited_writes.erase(store, record, "forgotten", reason)
        else:
            erase_record(store, record, reason, traces)

    scrubbed = {run.id for run in traces.scrubbed}
    topics |= {Topic(*topic) for topic in store.evidence.topics_of(scrubbed)}
    forgetting_cleanup.erase_outdated(store, runs, scrubbed, reason)
    revised = [notes.reconsider(store, note, reason) for note in store.records.get(weakened)]
    conversations = sorted({*traces.conversations, *(run.conversation for run in (*runs, *traces.scrubbed))})
    revised += derive_again(context, store, conversations, topics)
    revised += derive_again(context, store, (), forgetting_cleanup.unpin(store, evidence_words, reason))
    revised += feedback.reconsider(store, reported, reason)
    forgetting_cleanup.notify_replicas(store, topics)
    gone = sorted(before.keys() - {record.id for record in store.records.select()})
    changed = sorted({record.id for record in revised if record} - set(gone))

    _erase_from_briefing_log(store, selection, [before[record] for record in (*gone, *changed) if record in before])
    # A stated note's id is never reused, so this tombstone only stops an old export from bringing the note back.
    stated = (record for record in gone if before[record].kind is Kind.NOTE and not before[record].topic)
    store.tombstones.add(map(tombstone_hashes.of_record, stated))
    # Earlier wordings in the audit may quote what is now forgotten.
    store.audit.drop_text([*changed, *(record.id for topic in topics for record in store.records.on(*topic))])
    if selection.user:
        store.audit.anonymise(selection.user, f"forgotten user {digest(selection.user)[:6]}")
    project = next((record.scope_id for record in selection.records if record.scope is Scope.PROJECT), None)
    stays = [*forgetting_cleanup.remaining_mentions(store, traces.phrases, project)]
    stays += forgetting_cleanup.copies_outside_store(store, gone + changed, traces.sources)
    return Erased(gone, [run.id for run in runs], len(selection.checkpoints), changed, sorted(scrubbed), stays)


def _erase_runs(store: Transaction, runs: Iterable[StoredRun], reason: str) -> None:
    for stored in runs:
        calls = (tombstone_hashes.of_call(step.id) for step in stored.run.steps if step.id)
        store.tombstones.add([tombstone_hashes.of_run(stored.origin), *calls])
        store.runs.remove(stored.run)
        audited_writes.log(store, stored.run.id, "forgotten", reason, {"kind": "run"})


def _erase_from_briefing_log(store: Transaction, selection: Selection, affected: Sequence[Record]) -> None:
    """Remove the erased conversations and records' text from the briefing log, which quotes requests and records."""
    conversations = [stored.run.conversation for stored in selection.runs]
    store.conversations.remove(project=selection.project or None, user=selection.user or None, runs=conversations)
    projects, users = (
        {record.scope_id for record in affected if record.scope is scope} for scope in (Scope.PROJECT, Scope.USER)
    )
    is_wide = any(record.scope not in (Scope.PROJECT, Scope.USER) for record in affected)
    store.conversations.drop_text(None if is_wide else projects, users)


def _erase_checkpoints(store: Transaction, checkpoints: Iterable[SavedCheckpoint]) -> None:
    store.checkpoints.remove_expired(now())
    for saved in checkpoints:
        store.tombstones.add([tombstone_hashes.of_checkpoint(saved.user, saved.project, saved.checkpoint.task_id)])
        store.checkpoints.remove(saved)


def _select_record(store: Transaction, record_id: str) -> Selection:
    record = only_record(store, record_id)
    if not author_edits.is_sole_source(store, record):
        curation.require_authority(store, record)
    # A trajectory is an outline of its run, so the run is erased with it.
    run = store.runs.get(record.topic) if record.kind is Kind.TRAJECTORY else None
    return Selection(records=[record], runs=[run] if run else [])


def _select_run(store: Transaction, name: str) -> Selection:
    try:
        stored = only_run(store, name)
    except NotFoundError:
        waiting = [
            each for each in uploads.waiting_runs(store) if name in (each.origin, each.run.id, each.run.instance)
        ]
        if len(waiting) != 1:
            raise
        [stored] = waiting
    store.caller.require(Role.WRITER if stored.owner == store.caller.user else Role.REVIEWER)
    return Selection(runs=[stored])


def _select_project(store: Transaction, project: str) -> Selection:
    store.caller.require(Role.ADMIN, project)
    selection = Selection(
        records=[record for record in store.records.select(project) if record.scope is Scope.PROJECT],
        runs=_runs_of(store, project=project),
        checkpoints=[saved for saved in store.checkpoints.live(now()) if saved.project == project],
        project=project,
        is_whole=True,
    )
    if not (selection.records or selection.runs or selection.checkpoints or store.conversations.names(project)):
        raise NotFoundError(f"Nothing is stored for the project {project}. `hardwon projects` lists those with runs.")
    return selection


def _select_user(store: Transaction, user: str) -> Selection:
    store.caller.require(Role.WRITER if user == store.caller.user else Role.ADMIN)
    selection = Selection(
        records=[record for record in store.records.select() if (record.scope, record.scope_id) == (Scope.USER, user)],
        runs=_runs_of(store, owner=user),
        checkpoints=[saved for saved in store.checkpoints.live(now()) if saved.user == user],
        user=user,
        is_whole=True,
    )
    has_activity = (
        store.testimony.given(user=user) or store.feedback.given_by(user) or store.conversations.names(user=user)
    )
    if not (selection.records or selection.runs or selection.checkpoints or has_activity):
        raise NotFoundError(f"Nothing is stored for the user {user!r}.")
    return selection


def _runs_of(store: Transaction, *, project: str | None = None, owner: str | None = None) -> list[StoredRun]:
    stored = filter(None, map(store.runs.get, store.runs.ids(project=project, owner=owner)))
    return [*stored, *uploads.waiting_runs(store, project=project, owner=owner)]


_SELECTORS: dict[str, Callable[[Transaction, str], Selection]] = {
    "record": _select_record,
    "run": _select_run,
    "project": _select_project,
    "user": _select_user,
}
