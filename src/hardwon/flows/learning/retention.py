"""Dropping what has been stored for longer than the retention. No record that is in use vanishes or is reworded.

A clock can be wrong, so no pass deletes what it has itself found overdue. It gives notice, and a pass at least a week
later deletes what was overdue, and out of use, at the time of that notice.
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
# Enough to check a record against, and as many as make it worth a rule.
_WITNESSES_KEPT = 3
# A fraction of a second of work, for which another writer may have to wait.
_AT_ONCE = 100
# A run leaves about twenty entries, so the audit is cut faster than it grows.
_ENTRIES_AT_ONCE = 5000
# Else the runs that records need would be gone through at each call, and keep the others from their turn.
_SPARED_FOR = timedelta(days=30)
# The topics of notes that follow from their evidence. Other notes rest on testimony.
_SUMMED_UP = (habits.TOPIC, reflection.NOTE)
# The machines of one team may differ by this much without being wrong.
_CLOCKS_DIFFER = timedelta(days=1)
# Time enough to see a notice, and to set a clock right.
_NOTICE = timedelta(days=7)
_REASON = "It was past the retention."
# The subject under which the audit holds each notice, and each pass that deleted something.
_SUBJECT = "(retention)"


class _Overdue(NamedTuple):
    runs: list[str]
    notes: list[str]
    entries: list[int]


def drop_overdue(context: Context, runs_new: int) -> None:
    """One portion, and more after many new runs, so that old runs leave at least as fast as new ones come."""
    retention = context.settings.retention
    if context.caller.role is Role.READER:
        return
    # The setting is the store's, so it holds for all of the organization, whichever of its members is learning.
    caller = Caller(user="(retention)", organization=context.caller.organization)
    _undo_early_expiry(context, caller)
    _withdraw_early_notices(context, caller)
    if retention is None:
        return
    with context.store.read(caller) as store:
        # An experiment's pool must stay what it was built as.
        if not any(_overdue(store, retention, now())) or store.model_backlog.recipe():
            return
        notices = [own.time for own in store.audit.of(_SUBJECT) if own.action == "noticed" and own.time <= now()]
    if ripe := [time for time in notices if time <= now() - _NOTICE]:
        _drop_portions(context, caller, retention, max(ripe), 1 + runs_new // _AT_ONCE)
    if len(ripe) == len(notices):
        with context.store.write(caller) as store:
            _give_notice(store, retention)


def recent_reports(store: Transaction) -> list[Change]:
    """The last notice and the last deletion, for as long as they are news."""
    recent = (own for own in store.audit.of(_SUBJECT) if abs(now() - own.time) < _NOTICE and own.reason)
    return list({own.action: own for own in recent}.values())


def _undo_early_expiry(context: Context, caller: Caller) -> None:
    """Brings back what was archived while the clock was ahead."""
    with context.store.read(caller) as store:
        if not store.retention.archivings(now() + _CLOCKS_DIFFER):
            return
    with context.store.write(caller) as store:
        early = store.retention.archivings(now() + _CLOCKS_DIFFER)
        for record in store.records.get(early.values()):
            if record.status is Status.ARCHIVED and record.updated > now() and not record.has_expired(now()):
                before = [own.before["status"] for own in store.audit.of(record.id) if "status" in own.before]
                restored = replace(record, status=Status(before[-1]))
                audited_writes.commit(store, record, restored, "restored", "The clock was ahead.", is_automatic=True)
        store.retention.drop_entries(early)


def _withdraw_early_notices(context: Context, caller: Caller) -> None:
    """Drops the notices given while the clock was ahead. Else its next jump would delete at once."""
    with context.store.read(caller) as store:
        early = store.retention.notices(_SUBJECT, now() + _CLOCKS_DIFFER)
    if early:
        with context.store.write(caller) as store:
            store.retention.drop_entries(early)


def _give_notice(store: Transaction, retention: timedelta) -> None:
    expiry.archive_expired(store)
    overdue = _overdue(store, retention, now())
    if any(overdue):
        notice = (
            f"Runs or notes stored before {now() - retention:%Y-%m-%d} are past the retention. "
            f"From {now() + _NOTICE:%Y-%m-%d} on, those that no record needs are deleted."
        )
        # The audit's own entries, and runs that were spared before, are not worth a word.
        is_news = overdue.notes or store.retention.unspared(overdue.runs)
        _report(store, "noticed", notice if is_news else "")


def _drop_portions(context: Context, caller: Caller, retention: timedelta, noticed: datetime, portions: int) -> None:
    for _ in range(portions):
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
    return sum(own.number for own in store.records.counts(None))


def _report(store: Transaction, action: str, text: str) -> None:
    audited_writes.log(store, _SUBJECT, action, text, is_automatic=True)
    if text:
        logger.warning("%s %s", text, REMEDY)


def _overdue(store: Transaction, retention: timedelta, time: datetime) -> _Overdue:
    start = time - retention
    return _Overdue(
        store.retention.runs(start, time - min(retention, _SPARED_FOR), _AT_ONCE),
        store.retention.notes(start, _AT_ONCE),
        store.retention.entries(start, _ENTRIES_AT_ONCE),
    )


def _drop_runs(store: Transaction, overdue: set[str], noticed: datetime) -> int:
    """Returns how many went."""
    topics = [Topic(*topic) for topic in sorted(store.retention.topics(overdue))]
    topics = [topic for topic in topics if topic.kind is not Kind.NOTE or topic.name.startswith(_SUMMED_UP)]
    needed: set[str] = set()
    for topic in topics:
        if any(_is_kept(record, noticed) for record in store.records.on(*topic)):
            needed |= _runs_behind(store.evidence.on(*topic))
    for note in store.records.get(note for note, _ in store.testimony.given(runs=overdue)):
        if _is_kept(note, noticed):
            needed |= _runs_saying(store.testimony.on(note.id))
    going = overdue - needed
    store.retention.spare(overdue & needed, now())
    for topic in topics:
        _cut(store, topic, going)
    store.retention.detach(going)
    store.runs.drop(going)
    for run in sorted(going):
        audited_writes.log(store, run, "dropped", _REASON, {"kind": "run"}, is_automatic=True)
    return len(going)


def _is_kept(record: Record, noticed: datetime) -> bool:
    has_expired_since = record.status is Status.ARCHIVED and not record.has_expired(noticed)
    return record.status in (Status.ACTIVE, Status.PENDING) or has_expired_since or bool(record.curated)


def _runs_behind(evidence: Sequence[Evidence]) -> set[str]:
    """The latest few, or as many more as it takes for a topic's records to follow from them alone."""
    candidates = learn.summarise(evidence)
    supports = [candidate.support for candidate in candidates] or [evidence]
    witnesses = _WITNESSES_KEPT
    while witnesses < len(evidence):
        runs = {run for support in supports for run in _latest(support, witnesses)}
        # A lesson from two tries of a task rests on both.
        runs |= {item.run for item in evidence if item.detail.get("rival_of") in runs}
        rest = [item for item in evidence if item.run in runs]
        is_whole = evidence[0].kind not in WRITTEN_KINDS or not lessons.orphans(rest)
        if is_whole and _standing(learn.summarise(rest)) >= _standing(candidates):
            return _runs_of(rest)
        witnesses *= 2
    return _runs_of(evidence)


def _standing(candidates: Iterable[Candidate]) -> set[tuple[str, str]]:
    return {(candidate.variant, candidate.hold) for candidate in candidates}


def _latest(support: Iterable[Evidence], witnesses: int) -> list[str]:
    """One run for each, so that retries of a task crowd out no other."""
    newest = {item.witness: item for item in sorted(support, key=lambda item: item.arrival)}
    return [item.run for item in sorted(newest.values(), key=lambda item: item.arrival)[-witnesses:]]


def _runs_of(evidence: Iterable[Evidence]) -> set[str]:
    return {run for item in evidence for run in (item.run, *(place.run for place in item.places))}


def _runs_saying(testimony: Sequence[Testimony]) -> set[str]:
    return set([entry.run for entry in testimony if entry.run and entry.agrees][-_WITNESSES_KEPT:])


def _cut(store: Transaction, topic: Topic, going: Collection[str]) -> None:
    """Takes what leads to the runs out of a topic's records. Summing it up again would renew and reword them."""
    records = store.records.on(*topic)
    evidence = store.evidence.on(*topic) if records else []
    left = [item for item in evidence if item.run not in going]
    if len(left) == len(evidence):
        return
    tasks = set(map(request_index_keys.of, evidence)) - set(map(request_index_keys.of, left))
    for record in records:
        if not left:
            audited_writes.erase(store, record, "dropped", _REASON, is_automatic=True)
            continue
        source, cues = record.source, store.index.keys_of(record)
        if source.reference.removeprefix("run ") in going:
            source = replace(source, reference=f"run {left[0].run}")
        if source != record.source or not tasks.isdisjoint(cues.texts):
            reason = "Some of its runs were past the retention."
            trimmed = replace(record, source=source)
            audited_writes.commit(store, record, trimmed, "trimmed", reason, time=record.updated, is_automatic=True)
            passages = {text: weight for text, weight in cues.passages.items() if text not in tasks}
            asked = tuple(question for question in cues.questions if question.text not in tasks)
            store.index.file(record, replace(cues, passages=passages, questions=asked))
