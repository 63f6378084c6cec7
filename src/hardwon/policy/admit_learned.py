"""The gate for learned records, which are derived from the evidence in runs."""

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
    """Write, merge, hold or reject a candidate, and return the decision."""
    record = _build_record(store, project, candidate)
    # A record keeps its id when its project is merged into another, so look under each of the project's ids.
    ids = {_record_id(store, name, candidate) for name in store.project_merges.names(project)}
    if store.tombstones.among(map(tombstone_hashes.of_record, ids)):
        # Forgotten commands yield no evidence, so this is a different command and needs a new id.
        if candidate.kind is Kind.COMMAND:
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
        record = _merge_with_stored(_upgrade_approval(store, before, record), record)
        for copy in copies[:-1]:
            record = record.curate(**{name: getattr(copy, name) for name in {*copy.curated} - {*before.curated}})
            for report in store.feedback.on(copy.id):
                store.feedback.put(replace(report, record=before.id))
        record = _render_pinned_advice(record, before)
        record = retirement.carried_over(before, record, candidate)
        record = feedback_weighting.apply_feedback(
            store, record.released() if record.status is Status.ACTIVE else record
        )
    record = required_review.hold_if_required(store, before, record)
    ruling = Ruling.HELD if record.status is Status.PENDING else Ruling.MERGED if before else Ruling.WRITTEN
    runs = len({evidence.run for evidence in candidate.support})
    reason = (ruling is Ruling.HELD and record.metadata.get("held")) or f"Supported by {count(runs, 'run')}."
    # Only new evidence reactivates an expired record. Reading the same evidence again does not.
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
    """Erase the records on a topic whose ids are not in `keeping`, since the evidence no longer supports them.

    A record that lost its support only because the rules changed is deprecated instead; see `outdated_records`.
    """
    for record in store.records.on(project, kind, topic, other_than=keeping):
        if not (store.rebuilds.is_stale(record.id) or outdated_records.former_runs(record)):
            audited_writes.erase(store, record, "withdrawn", "Its evidence no longer supports it.", is_automatic=True)


def _upgrade_approval(store: Transaction, before: Record, record: Record) -> Record:
    """Return the stored record with its advice pinned instead of its text, if the advice has not changed.

    An earlier release pinned the text of an approved record, which would keep its counts from being updated.
    """
    if before.advice or "content" not in before.curated or outdated_records.is_reworded(store, before):
        return before
    if not gives_same_advice(before, record):
        return before
    unpinned = replace(before, curated=tuple(name for name in before.curated if name != "content"))
    return unpinned.curate(advice=record.advice)


def _merge_with_stored(before: Record, record: Record) -> Record:
    """Return the newly derived record with the stored one's id, owner and times, and every field that a person set."""
    preserved = ("id", "owner", "created", "updated", "last_accessed", "expires", "curated", *before.curated)
    return replace(record, **{name: getattr(before, name) for name in preserved})


def _render_pinned_advice(record: Record, before: Record) -> Record:
    """Render approved advice with the current counts. A count that is missing keeps its last known value."""
    advice = advice_of(record) if "advice" in record.curated else None
    if advice is None:
        return record
    counts = {**counts_of(before), **counts_of(record)}
    metadata = {**record.metadata, "rule": redact(advice.rule()), "counts": counts}
    content = record.content if "content" in record.curated else redact(advice.text(counts))
    if not metadata["rule"]:
        del metadata["rule"]
    return replace(record, content=content, metadata=metadata)


def _record_id(store: Transaction, project: str, candidate: Candidate) -> str:
    if candidate.kind is Kind.INSIGHT:  # Its evidence may come from several projects.
        return candidate.topic
    return digest(store.caller.organization, project, candidate.kind, candidate.topic, candidate.variant)


def _build_record(store: Transaction, project: str, candidate: Candidate) -> Record:
    """Build a redacted record from a candidate."""
    caller, timestamp = store.caller, now()
    source = SourceKind.TASK_SUMMARY if KINDS[candidate.kind].is_written else SourceKind.TOOL_OBSERVATION
    advice = candidate.advice
    derived = {"rule": advice.rule(), "counts": candidate.counts, "held": candidate.hold}
    return Record(
        id=_record_id(store, project, candidate),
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
        created=timestamp,
        updated=timestamp,
        metadata=redact_value({**candidate.metadata, **{name: value for name, value in derived.items() if value}}),
    )
