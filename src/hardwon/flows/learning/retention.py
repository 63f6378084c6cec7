"""Delete what has been stored for longer than the retention period, without removing or rewording a record in use.

The clock may be wrong, so deletion takes two passes. The first only gives notice. A pass at least a week later deletes
what was overdue and unused at the time of that notice.
"""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from hardwon import learn
from hardwon.core.caller import Caller, Role
from hardwon.core.evidence import Candidate, Evidence
from hardwon.core.lesson import WRITTEN_KINDS
from hardwon.core.note_events import Testimony
from hardwon.core.record import Change, Kind, Record, Status
from hardwon.core.times import now
from hardwon.flows.context import Context
from hardwon.flows.learning.evidence import Topic
from hardwon.learn import habits, request_index_keys
from hardwon.learn.lessons import findings as lessons
from hardwon.learn.reflection import findings as reflection
from hardwon.policy import audited_writes, expiry
from hardwon.signals.text_cleaning import count
from hardwon.store import Transaction

logger = logging.getLogger("hardwon")
REMEDY = "If that is not meant, check this machine's clock and the setting `retention`."
# How many witnesses' runs a record keeps: enough to check it against, and enough for it to qualify as a rule.
_WITNESSES_KEPT = 3
# A fraction of a second of work, for which another writer may have to wait.
_BATCH_SIZE = 100
# A run adds about twenty audit entries, so at this rate the audit log shrinks faster than it grows.
_AUDIT_BATCH_SIZE = 5000
# How long a run that a record needs is left unchecked. Otherwise such runs would fill every batch, and no others would
# be deleted.
_SPARED_FOR = timedelta(days=30)
# The topic prefixes of notes that are derived from evidence. Other notes are based on testimony.
_DERIVED_NOTE_TOPICS = (habits.TOPIC, reflection.NOTE)
# The clocks of one team's machines may differ by this much without being wrong.
_MAX_CLOCK_SKEW = timedelta(days=1)
# Long enough to see a notice and correct the clock.
_NOTICE_PERIOD = timedelta(days=7)
_REASON = "It was past the retention."
# The audit log's subject for each notice, and for each pass that deleted something.
_SUBJECT = "(retention)"


class _Overdue(NamedTuple):
    """The ids of one batch of overdue runs, notes and audit entries."""

    runs: list[str]
    notes: list[str]
    entries: list[int]


def drop_overdue(context: Context, runs_new: int) -> None:
    """Delete a batch of the overdue data whose notice period has passed, and give notice of the rest.

    More batches are deleted after many new runs, so that old runs go at least as fast as new ones arrive.
    """
    retention = context.settings.retention
    if context.caller.role is Role.READER:
        return
    # Retention is a setting of the store, so it applies to the whole organization, whichever member is learning.
    caller = Caller(user="(retention)", organization=context.caller.organization)
    _undo_early_expiry(context, caller)
    _withdraw_early_notices(context, caller)
    if retention is None:
        return
    with context.store.read(caller) as store:
        # A store with a recipe is an experiment's pool, which must stay as it was built.
        if not any(_overdue(store, retention, now())) or store.model_backlog.recipe():
            return
        notices = [
            entry.time for entry in store.audit.of(_SUBJECT) if entry.action == "noticed" and entry.time <= now()
        ]
    if due := [time for time in notices if time <= now() - _NOTICE_PERIOD]:
        _drop_batches(context, caller, retention, max(due), 1 + runs_new // _BATCH_SIZE)
    if len(due) == len(notices):
        with context.store.write(caller) as store:
            _give_notice(store, retention)


def recent_reports(store: Transaction) -> list[Change]:
    """Return the latest notice and the latest deletion, if they are from the past week."""
    recent = (entry for entry in store.audit.of(_SUBJECT) if abs(now() - entry.time) < _NOTICE_PERIOD and entry.reason)
    return list({entry.action: entry for entry in recent}.values())


def _undo_early_expiry(context: Context, caller: Caller) -> None:
    """Restore the records that were archived while the clock was ahead."""
    with context.store.read(caller) as store:
        if not store.retention.archivings(now() + _MAX_CLOCK_SKEW):
            return
    with context.store.write(caller) as store:
        early = store.retention.archivings(now() + _MAX_CLOCK_SKEW)
        for record in store.records.get(early.values()):
            if record.status is Status.ARCHIVED and record.updated > now() and not record.has_expired(now()):
                before = [entry.before["status"] for entry in store.audit.of(record.id) if "status" in entry.before]
                restored = replace(record, status=Status(before[-1]))
                audited_writes.commit(store, record, restored, "restored", "The clock was ahead.", is_automatic=True)
        store.retention.drop_entries(early)


def _withdraw_early_notices(context: Context, caller: Caller) -> None:
    """Delete the notices given while the clock was ahead. Otherwise its next jump would delete data at once."""
    with context.store.read(caller) as store:
        early = store.retention.notices(_SUBJECT, now() + _MAX_CLOCK_SKEW)
    if early:
        with context.store.write(caller) as store:
            store.retention.drop_entries(early)


def _give_notice(store: Transaction, retention: timedelta) -> None:
    expiry.archive_expired(store)
    overdue = _overdue(store, retention, now())
    if any(overdue):
        notice = (
            f"Runs or notes stored before {now() - retention:%Y-%m-%d} are past the retention. "
            f"From {now() + _NOTICE_PERIOD:%Y-%m-%d} on, those that no record needs are deleted."
        )
        # Don't warn if only audit entries, and runs that were spared before, are overdue.
        should_warn = overdue.notes or store.retention.unspared(overdue.runs)
        _report(store, "noticed", notice if should_warn else "")


def _drop_batches(context: Context, caller: Caller, retention: timedelta, noticed: datetime, batches: int) -> None:
    """Delete up to `batches` batches of what was overdue at the time of a notice, one per transaction."""
    for _ in range(batches):
        with context.store.read(caller) as store:
            if not any(_overdue(store, retention, noticed)):
                return
        with context.store.write(caller) as store:
            overdue = _overdue(store, retention, noticed)
            before = _count_records(store)
            store.retention.drop_entries(overdue.entries)
            for note in store.records.get(overdue.notes):
                audited_writes.erase(store, note, "dropped", _REASON, is_automatic=True)
            runs, records = _drop_runs(store, set(overdue.runs), noticed), before - _count_records(store)
            if runs or records:
                what = f"{count(runs, 'run')} and {count(records, 'record')}"
                _report(store, "deleted", f"Deleted {what} that were past the retention of {retention.days} days.")


def _count_records(store: Transaction) -> int:
    return sum(group.number for group in store.records.counts(None))


def _report(store: Transaction, action: str, text: str) -> None:
    audited_writes.log(store, _SUBJECT, action, text, is_automatic=True)
    if text:
        logger.warning("%s %s", text, REMEDY)


def _overdue(store: Transaction, retention: timedelta, time: datetime) -> _Overdue:
    start = time - retention
    return _Overdue(
        store.retention.runs(start, time - min(retention, _SPARED_FOR), _BATCH_SIZE),
        store.retention.notes(start, _BATCH_SIZE),
        store.retention.entries(start, _AUDIT_BATCH_SIZE),
    )


def _drop_runs(store: Transaction, overdue: set[str], noticed: datetime) -> int:
    """Delete the overdue runs that no record needs, and return how many were deleted."""
    topics = [Topic(*topic) for topic in sorted(store.retention.topics(overdue))]
    topics = [topic for topic in topics if topic.kind is not Kind.NOTE or topic.name.startswith(_DERIVED_NOTE_TOPICS)]
    needed: set[str] = set()
    for topic in topics:
        if any(_is_in_use(record, noticed) for record in store.records.on(*topic)):
            needed |= _supporting_runs(store.evidence.on(*topic))
    for note in store.records.get(note for note, _ in store.testimony.given(runs=overdue)):
        if _is_in_use(note, noticed):
            needed |= _runs_saying(store.testimony.on(note.id))
    dropped = overdue - needed
    store.retention.spare(overdue & needed, now())
    for topic in topics:
        _detach_runs(store, topic, dropped)
    store.retention.detach(dropped)
    store.runs.drop(dropped)
    for run in sorted(dropped):
        audited_writes.log(store, run, "dropped", _REASON, {"kind": "run"}, is_automatic=True)
    return len(dropped)


def _is_in_use(record: Record, noticed: datetime) -> bool:
    """Return whether a record is active, pending or curated, or had not yet expired at the time of the notice."""
    has_expired_since = record.status is Status.ARCHIVED and not record.has_expired(noticed)
    return record.status in (Status.ACTIVE, Status.PENDING) or has_expired_since or bool(record.curated)


def _supporting_runs(evidence: Sequence[Evidence]) -> set[str]:
    """Return the runs to keep for a topic: the latest few, or as many as are needed to derive the same records."""
    candidates = learn.summarise(evidence)
    supports = [candidate.support for candidate in candidates] or [evidence]
    witnesses = _WITNESSES_KEPT
    while witnesses < len(evidence):
        runs = {run for support in supports for run in _latest_runs(support, witnesses)}
        # A lesson that compares two attempts at a task needs both.
        runs |= {item.run for item in evidence if item.detail.get("rival_of") in runs}
        rest = [item for item in evidence if item.run in runs]
        has_no_orphans = evidence[0].kind not in WRITTEN_KINDS or not lessons.orphans(rest)
        if has_no_orphans and _variants_and_holds(learn.summarise(rest)) >= _variants_and_holds(candidates):
            return _runs_of(rest)
        witnesses *= 2
    return _runs_of(evidence)


def _variants_and_holds(candidates: Iterable[Candidate]) -> set[tuple[str, str]]:
    """Return each candidate's variant and its reason for being held, to compare two derivations of a topic."""
    return {(candidate.variant, candidate.hold) for candidate in candidates}


def _latest_runs(support: Iterable[Evidence], witnesses: int) -> list[str]:
    """Return the newest run of each of the latest witnesses, so that retries of one task don't crowd out others."""
    newest = {item.witness: item for item in sorted(support, key=lambda item: item.arrival)}
    return [item.run for item in sorted(newest.values(), key=lambda item: item.arrival)[-witnesses:]]


def _runs_of(evidence: Iterable[Evidence]) -> set[str]:
    return {run for item in evidence for run in (item.run, *(place.run for place in item.places))}


def _runs_saying(testimony: Sequence[Testimony]) -> set[str]:
    """Return the latest few runs in which a note was stated."""
    return set([entry.run for entry in testimony if entry.run and entry.agrees][-_WITNESSES_KEPT:])


def _detach_runs(store: Transaction, topic: Topic, dropped: Collection[str]) -> None:
    """Remove the references to deleted runs from a topic's records, and erase records that have no evidence left.

    The records are edited in place, because deriving them again would renew and reword them.
    """
    records = store.records.on(*topic)
    evidence = store.evidence.on(*topic) if records else []
    left = [item for item in evidence if item.run not in dropped]
    if len(left) == len(evidence):
        return
    tasks = set(map(request_index_keys.of, evidence)) - set(map(request_index_keys.of, left))
    for record in records:
        if not left:
            audited_writes.erase(store, record, "dropped", _REASON, is_automatic=True)
            continue
        source, keys = record.source, store.index.keys_of(record)
        if source.reference.removeprefix("run ") in dropped:
            source = replace(source, reference=f"run {left[0].run}")
        if source != record.source or not tasks.isdisjoint(keys.texts):
            reason = "Some of its runs were past the retention."
            trimmed = replace(record, source=source)
            audited_writes.commit(store, record, trimmed, "trimmed", reason, time=record.updated, is_automatic=True)
            passages = {text: weight for text, weight in keys.passages.items() if text not in tasks}
            questions = tuple(question for question in keys.questions if question.text not in tasks)
            store.index.file(record, replace(keys, passages=passages, questions=questions))
