"""Erasing records and runs from every table and from the file's bytes, for good."""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field, replace

import msgspec

from hardwon.core.advice import advice_of
from hardwon.core.caller import Role
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.evidence import Evidence
from hardwon.core.identity import digest
from hardwon.core.record import Kind, Record, Scope, Status
from hardwon.core.run import Run
from hardwon.core.times import now
from hardwon.flows.context import Context
from hardwon.flows.curating.records import only_record
from hardwon.flows.curating.runs import only_run
from hardwon.flows.curating.scrubbing import scrub_stored
from hardwon.flows.learning import reflected
from hardwon.flows.learning.queue import Queue
from hardwon.flows.learning.relearning import Topic, relearn
from hardwon.flows.serving import uploads
from hardwon.policy import curation, feedback, ledger, notes, outdated
from hardwon.signals import anchors, marks
from hardwon.signals.erasure import Eraser, with_echoes
from hardwon.signals.redaction import harmless
from hardwon.store import StoredRun, Transaction
from hardwon.store.checkpoints import SavedCheckpoint

# How the first release named a rejected call in a note. The run holds only the words before it.
_ABOUT = re.compile(r" \(about `.*`\)$")


@dataclass(frozen=True, slots=True)
class Erased:
    """What was forgotten, or in a dry run would be."""

    records: Sequence[str]
    runs: Sequence[str]
    checkpoints: int
    revised: Sequence[str]
    """The records that lost some of their evidence."""
    scrubbed: Sequence[str]
    """The runs that are kept without the forgotten text."""


@dataclass
class Selection:
    """What is to go."""

    records: list[Record] = field(default_factory=list)
    runs: list[StoredRun] = field(default_factory=list)
    checkpoints: list[SavedCheckpoint] = field(default_factory=list)
    user: str = ""
    project: str = ""
    is_whole: bool = False
    """All of a project or a user goes. No text has to be hunted elsewhere, and new runs may teach it again."""


def forget(context: Context, filters: dict[str, str | None], reason: str, *, dry_run: bool) -> Erased:
    given = {name: value for name, value in filters.items() if value is not None}
    if len(given) != 1:
        raise UsageError("Name exactly one thing to forget: a record, a run, a project or a user.")
    [(name, value)] = given.items()
    if not value.strip():
        raise UsageError(f"The {name} to forget is empty.")
    if not reason.strip():
        raise UsageError("Give a reason for forgetting; it is kept in the audit.")
    value = context.project_named(value) if name == "project" else value.strip()
    with context.store.write(context.caller, rehearsal=dry_run) as store:
        erased = erase(context, store, _SELECTORS[name](store, value), harmless(reason).strip())
        names = store.merges.names(value) if name == "project" else []
        for project in names:
            store.spending.remove(project=project)
            store.uploads.remove(project=project)
            store.merges.remove(project)
    if not dry_run:
        for project in names:
            Queue(context.store.home).drop(project)
        context.store.wipe()
    return erased


def erase(context: Context, store: Transaction, selection: Selection, reason: str) -> Erased:
    """First the selection goes, and then all that rested on it is worked out again."""
    before = {record.id: record for record in store.records.select()}
    runs = [stored.run for stored in selection.runs]
    topics = {Topic(*topic) for topic in store.evidence.topics_of(run.id for run in runs)}
    said = store.testimony.given(runs=[run.id for run in runs], user=selection.user)
    # A note that is out of reach cannot be worked out again, and must not be left with nothing behind it.
    said = [(record, entry) for record, entry in said if record in before or not selection.user]

    weakened = store.testimony.withdraw(entry.id for _, entry in said)
    reported = store.feedback.withdraw(runs=[run.id for run in runs], user=selection.user)
    _erase_runs(store, selection.runs, reason)
    _erase_checkpoints(store, selection.checkpoints)
    store.replies.clear()
    if selection.is_whole:
        store.spending.remove(project=selection.project, user=selection.user)
        store.uploads.remove(project=selection.project, owner=selection.user)
    uploads.withdraw(store, {stored.origin for stored in selection.runs})
    scrubbed: list[Run] = []
    for record in selection.records:
        if selection.is_whole or record.kind is Kind.TRAJECTORY:
            ledger.erase(store, record, "forgotten", reason)
        else:
            scrubbed += (_erase_note if record.kind is Kind.NOTE else _erase_learned)(store, record, reason)

    _erase_outdated(store, {run.id for run in runs}, {run.id for run in scrubbed}, reason)
    revised = [notes.reconsider(store, note, reason) for note in store.records.get(weakened)]
    revised += relearn(context, store, dict.fromkeys(run.conversation for run in (*runs, *scrubbed)), topics)
    revised += feedback.reconsider(store, reported, reason)
    gone = sorted(before.keys() - {record.id for record in store.records.select()})
    changed = sorted({record.id for record in revised if record} - set(gone))

    _erase_told(store, selection, [before[record] for record in (*gone, *changed) if record in before])
    # A note's id never comes again, so its mark only keeps an old export from bringing it back.
    store.forgotten.add(marks.of_record(record) for record in gone if before[record].kind is Kind.NOTE)
    # Earlier wordings in the audit may quote what is now forgotten.
    store.audit.drop_text([*changed, *(record.id for topic in topics for record in store.records.on(*topic))])
    if selection.user:
        store.audit.anonymise(selection.user, f"forgotten user {digest(selection.user)[:6]}")
    return Erased(
        gone, [run.id for run in runs], len(selection.checkpoints), changed, sorted({run.id for run in scrubbed})
    )


def _erase_outdated(store: Transaction, forgotten: Set[str], scrubbed: Set[str], reason: str) -> None:
    """Today's rules cannot derive these again without what is forgotten, so they go whole.

    One that a person keeps in use stays for as long as any of its runs does.
    """
    for record in store.records.select():
        former = outdated.former_runs(record) if record.topic else ()
        if record.status is Status.ACTIVE:
            is_affected = not forgotten.isdisjoint(former) and not any(map(store.runs.has, former))
        else:
            is_affected = not (forgotten | scrubbed).isdisjoint(former)
        if is_affected:
            ledger.erase(store, record, "withdrawn", reason)


def _erase_runs(store: Transaction, runs: Iterable[StoredRun], reason: str) -> None:
    for stored in runs:
        calls = (marks.of_call(step.id) for step in stored.run.steps if step.id)
        store.forgotten.add([marks.of_run(stored.origin), *calls])
        store.runs.remove(stored.run)
        ledger.log(store, stored.run.id, "forgotten", reason, {"kind": "run"})


def _erase_told(store: Transaction, selection: Selection, touched: Sequence[Record]) -> None:
    """The log of what agents were told quotes both their requests and the records."""
    conversations = [stored.run.conversation for stored in selection.runs]
    store.conversations.remove(project=selection.project or None, user=selection.user or None, runs=conversations)
    projects, users = ({own.scope_id for own in touched if own.scope is scope} for scope in (Scope.PROJECT, Scope.USER))
    is_wide = any(record.scope not in (Scope.PROJECT, Scope.USER) for record in touched)
    store.conversations.drop_text(None if is_wide else projects, users)


def _erase_checkpoints(store: Transaction, checkpoints: Iterable[SavedCheckpoint]) -> None:
    store.checkpoints.remove_expired(now())
    for saved in checkpoints:
        store.forgotten.add([marks.of_checkpoint(saved.user, saved.project, saved.checkpoint.task_id)])
        store.checkpoints.remove(saved)


def _erase_note(store: Transaction, note: Record, reason: str) -> list[Run]:
    """With its copies in its own scope. Returns the runs from which its words were taken."""
    wordings = {note.content, *(entry.text for entry in store.testimony.on(note.id) if entry.text)}
    wordings |= {*note.metadata.get("wordings", ())}
    wordings |= {_ABOUT.sub("", wording) for wording in wordings}
    store.forgotten.add(marks.of_note(note.scope, note.scope_id, wording) for wording in wordings)
    copies = (
        copy
        for text in wordings
        for copy in store.index.anchored_in(note.scope, note.scope_id, anchors.statement(text))
    )
    for copy in store.records.get({note.id, *copies}):
        ledger.erase(store, copy, "forgotten", reason)

    phrases = with_echoes({*wordings, *reflected.withdraw(store, note, wordings)})
    user, project = (note.scope_id if note.scope is scope else None for scope in (Scope.USER, Scope.PROJECT))
    eraser = Eraser(phrases)
    store.audit.reword(eraser)
    store.feedback.reword(eraser)
    for saved in store.checkpoints.live(now()):
        state = msgspec.convert(eraser(msgspec.to_builtins(saved.checkpoint)), Checkpoint)
        if state != saved.checkpoint and user in (None, saved.user) and project in (None, saved.project):
            store.checkpoints.put(saved._replace(checkpoint=replace(state, task_id=saved.checkpoint.task_id)))
    uploads.scrub(store, phrases, project=project, owner=user)
    return scrub_stored(store, store.runs.ids(project=project, owner=user), phrases)


def _erase_learned(store: Transaction, record: Record, reason: str) -> list[Run]:
    """With its evidence. Returns the runs from which what it quoted was taken."""
    topic = Topic(record.scope_id, record.kind, record.topic)
    evidence = store.evidence.on(*topic)
    ledger.erase(store, record, "forgotten", reason)
    store.forgotten.add([marks.of_record(record.id)])
    if not store.records.on(*topic):
        store.forgotten.add([marks.of_topic(*topic)])
        store.evidence.remove(*topic)
    if record.kind is Kind.ARTIFACT:
        for pair in store.records.select(record.scope_id, [Kind.PAIR]):
            if record.topic in pair.artifacts:
                _erase_learned(store, pair, reason)
    quoted = {*_quotes(record), *(phrase for item in evidence for phrase in _taken(item))}
    others = store.records.select(record.scope_id, set(Kind) - {Kind.TRAJECTORY})
    own = {phrase for phrase in quoted if not any(phrase in other.content for other in others)}
    # A pair quotes only the names of its artifacts, and those are their own records' to take away.
    own = set() if record.kind is Kind.PAIR else own
    runs = {run for item in evidence for run in (item.run, *(place.run for place in item.places))}
    runs.update(outdated.former_runs(record))
    versions = {item.detail.get("version", "") for item in evidence if record.kind is Kind.ARTIFACT}
    uploads.scrub(store, own, project=record.scope_id)
    return scrub_stored(store, runs, own, versions)


def _quotes(record: Record) -> list[str]:
    """What a record took from runs. A person's wording, and a record of an earlier release, mark that as code."""
    advice = advice_of(record)
    is_rendered = advice is not None and "content" not in record.curated
    return [*(advice.quotes() if advice else ()), *(() if is_rendered else record.content.split("`")[1::2])]


def _taken(evidence: Evidence) -> list[str]:
    """The words that a finding took from its run."""
    detail = evidence.detail
    return [detail.get("error", ""), *(snippet["text"] for snippet in detail.get("snippets", ()))]


def _one_record(store: Transaction, record_id: str) -> Selection:
    record = only_record(store, record_id)
    curation.require_authority(store, record)
    # A trajectory is its run, told briefly.
    run = store.runs.get(record.topic) if record.kind is Kind.TRAJECTORY else None
    return Selection(records=[record], runs=[run] if run else [])


def _one_run(store: Transaction, name: str) -> Selection:
    try:
        stored = only_run(store, name)
    except NotFoundError:
        waiting = [own for own in uploads.waiting_runs(store) if name in (own.origin, own.run.id, own.run.instance)]
        if len(waiting) != 1:
            raise
        [stored] = waiting
    store.caller.require(Role.WRITER if stored.owner == store.caller.user else Role.REVIEWER)
    return Selection(runs=[stored])


def _whole_project(store: Transaction, project: str) -> Selection:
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


def _whole_user(store: Transaction, user: str) -> Selection:
    store.caller.require(Role.WRITER if user == store.caller.user else Role.ADMIN)
    selection = Selection(
        records=[record for record in store.records.select() if (record.scope, record.scope_id) == (Scope.USER, user)],
        runs=_runs_of(store, owner=user),
        checkpoints=[saved for saved in store.checkpoints.live(now()) if saved.user == user],
        user=user,
        is_whole=True,
    )
    has_spoken = (
        store.testimony.given(user=user) or store.feedback.given_by(user) or store.conversations.names(user=user)
    )
    if not (selection.records or selection.runs or selection.checkpoints or has_spoken):
        raise NotFoundError(f"Nothing is stored for the user {user!r}.")
    return selection


def _runs_of(store: Transaction, *, project: str | None = None, owner: str | None = None) -> list[StoredRun]:
    stored = filter(None, map(store.runs.get, store.runs.ids(project=project, owner=owner)))
    return [*stored, *uploads.waiting_runs(store, project=project, owner=owner)]


_SELECTORS: dict[str, Callable[[Transaction, str], Selection]] = {
    "record": _one_record,
    "run": _one_run,
    "project": _whole_project,
    "user": _whole_user,
}
