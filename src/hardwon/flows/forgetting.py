"""Erasing records and runs from every table and from the file's bytes, for good."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from hardwon.core import project as projects
from hardwon.core.caller import Role
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.event import Testimony
from hardwon.core.identity import digest
from hardwon.core.record import Kind, Record, Scope
from hardwon.core.run import Run
from hardwon.core.times import now
from hardwon.flows.context import Context
from hardwon.flows.records import only_record
from hardwon.flows.relearning import Topic, relearn
from hardwon.flows.runs import only_run
from hardwon.policy import curation, ledger, notes
from hardwon.signals import marks
from hardwon.signals.redaction import redact
from hardwon.store import StoredRun, Transaction
from hardwon.store.checkpoints import SavedCheckpoint

# Taking shorter words out of runs would garble them, and protect nobody.
_SHORTEST_PHRASE = 6
_QUOTED = re.compile(r"`([^`]+)`")
_TEXT_FIELDS = ("task", "steps", "used", "answer", "said")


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


class _DryRun(Exception):
    def __init__(self, erased: Erased) -> None:
        self.erased = erased


def forget(context: Context, filters: dict[str, str | None], reason: str, *, dry_run: bool) -> Erased:
    given = {name: value for name, value in filters.items() if value is not None}
    if len(given) != 1:
        raise UsageError("Name exactly one thing to forget: a record, a run, a project or a user.")
    [(name, value)] = given.items()
    if not value.strip():
        raise UsageError(f"The {name} to forget is empty.")
    if not reason.strip():
        raise UsageError("Give a reason for forgetting; it is kept in the audit.")
    try:
        with context.write() as store:
            erased = erase(context, store, _SELECTORS[name](store, value.strip()), redact(reason.strip()))
            if dry_run:
                raise _DryRun(erased)
    except _DryRun as stop:
        return stop.erased
    context.store.wipe()
    return erased


def erase(context: Context, store: Transaction, selection: Selection, reason: str) -> Erased:
    before = {record.id for record in store.records.select()}
    runs = [stored.run for stored in selection.runs]
    topics = {Topic(*topic) for topic in store.evidence.topics_of(run.id for run in runs)}
    said = store.testimony.given(runs=[run.id for run in runs], user=selection.user)
    weakened = store.testimony.withdraw(entry.id for _, entry in said)
    for stored in selection.runs:
        store.forgotten.add(
            [marks.of_run(stored.origin), *(marks.of_call(step.id) for step in stored.run.steps if step.id)]
        )
        store.runs.remove(stored.run)
        ledger.log(store, stored.run.id, "forgotten", reason, {"kind": "run"})

    scrubbed: list[Run] = []
    for record in selection.records:
        scrubbed += _erase_record(store, record, reason, [entry for owner, entry in said if owner == record.id])
    for saved in selection.checkpoints:
        store.checkpoints.remove(saved)

    revised = [notes.reconsider(store, note, reason) for note in store.records.get(weakened)]
    revised += relearn(context, store, dict.fromkeys(run.conversation for run in (*runs, *scrubbed)), topics)
    gone = sorted(before - {record.id for record in store.records.select()})
    revised_ids = sorted({record.id for record in revised if record} - set(gone))
    # Their earlier wordings may quote what is now forgotten.
    touched = [record.id for topic in topics for record in store.records.on(*topic)]
    store.audit.drop_text([*revised_ids, *touched])
    if selection.user:
        store.audit.anonymise(selection.user, f"forgotten user {digest(selection.user)[:6]}")
    return Erased(
        gone, [run.id for run in runs], len(selection.checkpoints), revised_ids, sorted({run.id for run in scrubbed})
    )


def _erase_record(store: Transaction, record: Record, reason: str, withdrawn: Sequence[Testimony]) -> list[Run]:
    """Returns the runs from which its text was taken."""
    if record.kind is Kind.NOTE:
        wordings = {
            record.content,
            *(entry.text for entry in (*withdrawn, *store.testimony.on(record.id)) if entry.agrees),
        }
        # A remark in brackets is ours, and the run has only the words before it.
        wordings |= {re.sub(r" \([^()]*\)$", "", wording) for wording in wordings}
        store.forgotten.add([marks.of_record(record.id), *map(marks.of_statement, wordings)])
        ledger.erase(store, record, "forgotten", reason)
        _scrub_checkpoints(store, wordings)
        return _scrub(store, store.runs.ids(), wordings)

    topic = Topic(record.scope_id, record.kind, record.topic)
    evidence = store.evidence.on(*topic)
    ledger.erase(store, record, "forgotten", reason)
    if not evidence:  # Its runs are being forgotten, and new ones may teach it again.
        return []
    store.forgotten.add([marks.of_record(record.id)])
    if not store.records.on(*topic):
        store.forgotten.add([marks.of_topic(*topic)])
        store.evidence.remove(*topic)
    phrases = {*_QUOTED.findall(record.content), *(item.detail.get("error", "") for item in evidence)}
    # A command that another record still advises is not this record's to take away.
    others = store.records.select(record.scope_id, set(Kind) - {Kind.TRAJECTORY})
    phrases = {phrase.rstrip("…") for phrase in phrases if not any(phrase in other.content for other in others)}
    return _scrub(
        store, {run for item in evidence for run in (item.run, *(place.run for place in item.places))}, phrases
    )


def _scrub(store: Transaction, run_ids: Iterable[str], phrases: Iterable[str]) -> list[Run]:
    scrub = _scrubber(phrases)
    changed = []
    for stored in filter(None, map(store.runs.get, run_ids)):
        plain = msgspec.to_builtins(stored.run)
        run = msgspec.convert(plain | {name: scrub(plain[name]) for name in _TEXT_FIELDS}, Run)
        if run != stored.run:
            store.runs.put(replace(stored, run=run, is_scrubbed=True))
            changed.append(run)
    return changed


def _scrub_checkpoints(store: Transaction, phrases: Iterable[str]) -> None:
    scrub = _scrubber(phrases)
    for saved in store.checkpoints.live(now()):
        checkpoint = msgspec.convert(scrub(msgspec.to_builtins(saved.checkpoint)), type(saved.checkpoint))
        if checkpoint != saved.checkpoint:
            store.checkpoints.put(saved._replace(checkpoint=replace(checkpoint, task_id=saved.checkpoint.task_id)))


def _scrubber(phrases: Iterable[str]) -> Callable[[Any], Any]:
    """Takes the phrases out of any text in a JSON value, whatever their case and spacing there."""
    bare = {phrase.strip().rstrip(".!。！") for phrase in phrases}
    long = sorted((phrase for phrase in bare if len(phrase.encode()) >= _SHORTEST_PHRASE), key=len, reverse=True)
    pattern = re.compile(
        "|".join(r"\s+".join(map(re.escape, phrase.split())) for phrase in long) or "(?!)", re.IGNORECASE
    )

    def scrub(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: scrub(member) for name, member in value.items()}
        if isinstance(value, list | tuple):
            return [scrub(member) for member in value]
        return pattern.sub(marks.ERASED, value) if isinstance(value, str) else value

    return scrub


def _one_record(store: Transaction, record_id: str) -> Selection:
    record = only_record(store, record_id)
    curation.require_authority(store, record)
    # A trajectory is its run, told briefly.
    run = store.runs.get(record.topic) if record.kind is Kind.TRAJECTORY else None
    return Selection(records=[record], runs=[run] if run else [])


def _one_run(store: Transaction, name: str) -> Selection:
    stored = only_run(store, name)
    store.caller.require(Role.WRITER if stored.owner == store.caller.user else Role.REVIEWER)
    return Selection(runs=[stored])


def _whole_project(store: Transaction, name: str) -> Selection:
    project = projects.from_name(name)
    store.caller.require(Role.ADMIN, project)
    selection = Selection(
        records=[record for record in store.records.select(project) if record.scope is Scope.PROJECT],
        runs=list(filter(None, map(store.runs.get, store.runs.ids(project=project)))),
        checkpoints=[saved for saved in store.checkpoints.live(now()) if saved.project == project],
    )
    if not (selection.records or selection.runs or selection.checkpoints):
        raise NotFoundError(f"Nothing is stored for the project {project}. `hardwon projects` lists those with runs.")
    return selection


def _whole_user(store: Transaction, user: str) -> Selection:
    store.caller.require(Role.WRITER if user == store.caller.user else Role.ADMIN)
    selection = Selection(
        records=[record for record in store.records.select() if (record.scope, record.scope_id) == (Scope.USER, user)],
        runs=list(filter(None, map(store.runs.get, store.runs.ids(owner=user)))),
        checkpoints=[saved for saved in store.checkpoints.live(now()) if saved.user == user],
        user=user,
    )
    if not (selection.records or selection.runs or selection.checkpoints or store.testimony.given(user=user)):
        raise NotFoundError(f"Nothing is stored for the user {user!r}.")
    return selection


_SELECTORS: dict[str, Callable[[Transaction, str], Selection]] = {
    "record": _one_record,
    "run": _one_run,
    "project": _whole_project,
    "user": _whole_user,
}
