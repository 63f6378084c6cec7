"""The gate for records that are worked out from evidence."""

from collections.abc import Collection
from dataclasses import replace

from hardwon.core.advice import advice_of, counts_of, fields_of
from hardwon.core.cue import normalise_cues
from hardwon.core.evidence import Candidate
from hardwon.core.hashing import digest
from hardwon.core.kinds import KINDS
from hardwon.core.note_events import Decision, Ruling
from hardwon.core.record import Kind, Record, Scope, Source, SourceKind, Status
from hardwon.core.settings import Policy
from hardwon.core.times import now
from hardwon.policy import (
    audited_writes,
    confidence,
    expiry,
    feedback_weighting,
    outdated_records,
    required_review,
    retirement,
    statement_screening,
)
from hardwon.policy.advice_comparison import gives_same_advice
from hardwon.signals import tombstone_hashes
from hardwon.signals.redaction import redact, redact_value
from hardwon.signals.text_cleaning import count
from hardwon.store import Transaction


def admit(store: Transaction, project: str, candidate: Candidate, policy: Policy) -> Decision:
    record = _record(store, project, candidate)
    # A record keeps its id when its project is merged into another, which may have the same record.
    ids = {_id(store, name, candidate) for name in store.project_merges.names(project)}
    if store.tombstones.among(map(tombstone_hashes.of_record, ids)):
        if candidate.kind is Kind.COMMAND:  # The ways that were forgotten make no evidence, so this is another.
            return admit(store, project, replace(candidate, variant=f"{candidate.variant}+"), policy)
        return Decision(Ruling.REJECTED, "It was forgotten.", is_change=False)
    if statement_screening.is_broken_by_redaction(record):
        return Decision(Ruling.REJECTED, "Redaction has made it unusable.", is_change=False)
    if any(map(policy.ignores, record.artifacts)):
        return Decision(Ruling.REJECTED, "It is about an ignored path.", is_change=False)

    copies = [old for old in store.records.on(project, record.kind, record.topic) if old.id in ids]
    copies.sort(key=lambda old: (bool(old.curated), old.updated))
    before = copies[-1] if copies else None
    is_rebuilt = before is not None and store.rebuilds.is_stale(before.id)
    if before:
        record = _updated(_with_approval_of_advice(store, before, record), record)
        for copy in copies[:-1]:
            record = record.curate(**{name: getattr(copy, name) for name in {*copy.curated} - {*before.curated}})
            for report in store.feedback.on(copy.id):
                store.feedback.put(replace(report, record=before.id))
        record = _with_pinned_advice(record, before)
        record = retirement.carried_over(before, record, candidate)
        record = feedback_weighting.apply_feedback(
            store, record.released() if record.status is Status.ACTIVE else record
        )
    record = required_review.hold_if_required(store, before, record)
    ruling = Ruling.HELD if record.status is Status.PENDING else Ruling.MERGED if before else Ruling.WRITTEN
    runs = len({evidence.run for evidence in candidate.support})
    reason = (ruling is Ruling.HELD and record.metadata.get("held")) or f"Supported by {count(runs, 'run')}."
    # Reading the same evidence again does not bring back what has expired; new evidence does.
    is_change = before is None or before not in (record, replace(record, status=Status.ARCHIVED))
    if is_rebuilt and before:
        store.rebuilds.confirm(before.id)
        record = replace(record, status=Status.ARCHIVED) if before.status is Status.ARCHIVED else record
        if is_change:
            record = audited_writes.commit(
                store, before, record, "rebuilt", reason, time=before.updated, is_automatic=True
            )
    elif is_change:
        record = audited_writes.commit(store, before, expiry.renewed(record, policy), ruling, reason, is_automatic=True)
    questions = tuple(replace(question, is_shared=policy.share_questions) for question in candidate.keys.questions)
    store.index.file(record, replace(candidate.keys, questions=questions))
    return Decision(ruling, reason, record, is_change)


def withdraw(store: Transaction, project: str, kind: Kind, topic: str, *, keeping: Collection[str | None]) -> None:
    """Erases the other records on a topic, which its evidence no longer supports.

    What only a change of the rules has left without support is deprecated instead; see `outdated_records`.
    """
    for record in store.records.on(project, kind, topic, other_than=keeping):
        if not (store.rebuilds.is_stale(record.id) or outdated_records.former_runs(record)):
            audited_writes.erase(store, record, "withdrawn", "Its evidence no longer supports it.", is_automatic=True)


def _with_approval_of_advice(store: Transaction, before: Record, record: Record) -> Record:
    """An earlier release pinned the text of an approved record. If the advice is the same, that is pinned instead."""
    if before.advice or "content" not in before.curated or outdated_records.is_reworded(store, before):
        return before
    if not gives_same_advice(before, record):
        return before
    unpinned = replace(before, curated=tuple(name for name in before.curated if name != "content"))
    return unpinned.curate(advice=record.advice)


def _updated(before: Record, record: Record) -> Record:
    """The newly derived record, with the identity of the stored one and all that a person has set."""
    kept = ("id", "owner", "created", "updated", "last_accessed", "expires", "curated", *before.curated)
    return replace(record, **{name: getattr(before, name) for name in kept})


def _with_pinned_advice(record: Record, before: Record) -> Record:
    """Renders the advice that a person approved with today's counts, or the last known ones where there are none."""
    advice = advice_of(record) if "advice" in record.curated else None
    if advice is None:
        return record
    counts = {**counts_of(before), **counts_of(record)}
    metadata = {**record.metadata, "rule": redact(advice.rule()), "counts": counts}
    content = record.content if "content" in record.curated else redact(advice.text(counts))
    if not metadata["rule"]:
        del metadata["rule"]
    return replace(record, content=content, metadata=metadata)


def _id(store: Transaction, project: str, candidate: Candidate) -> str:
    if candidate.kind is Kind.INSIGHT:  # Its evidence may come from several projects.
        return candidate.topic
    return digest(store.caller.organization, project, candidate.kind, candidate.topic, candidate.variant)


def _record(store: Transaction, project: str, candidate: Candidate) -> Record:
    caller, moment = store.caller, now()
    source = SourceKind.TASK_SUMMARY if KINDS[candidate.kind].is_written else SourceKind.TOOL_OBSERVATION
    advice = candidate.advice
    own = {"rule": advice.rule(), "counts": candidate.counts, "held": candidate.hold}
    return Record(
        id=_id(store, project, candidate),
        kind=candidate.kind,
        type=candidate.type,
        organization=caller.organization,
        owner=candidate.user or caller.application or caller.user,
        scope=Scope.USER if candidate.user else Scope.PROJECT,
        scope_id=candidate.user or project,
        content=redact(advice.text(candidate.counts)),
        advice=redact_value(fields_of(advice)),
        cues=normalise_cues(redact(str(cue)) for cue in candidate.cues),
        source=Source(candidate.source or source, f"run {candidate.support[0].run}"),
        confidence=confidence.of_candidate(candidate),
        witnesses=candidate.witnesses,
        sensitivity=candidate.sensitivity,
        status=Status.PENDING if candidate.hold else Status.ACTIVE,
        artifacts=candidate.artifacts,
        topic=candidate.topic,
        created=moment,
        updated=moment,
        metadata=redact_value({**candidate.metadata, **{name: value for name, value in own.items() if value}}),
    )
