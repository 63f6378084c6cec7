"""From candidates to records."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from hardwon.core.evidence import Candidate, Cues
from hardwon.core.identity import digest
from hardwon.core.record import Change, Kind, Record, Scope, Source, SourceKind, Status
from hardwon.policy.confidence import confidence
from hardwon.signals.redaction import redact, redact_value
from hardwon.signals.text import count
from hardwon.store import Transaction

_TRACKED = ("content", "status", "confidence")


def admit(store: Transaction, project: str, kind: Kind, topic: str, candidates: Sequence[Candidate]) -> list[Record]:
    """Brings the records on a topic in line with its candidates. Returns those that are new or changed."""
    existing = {record.id: record for record in store.records.on(project, kind, topic)}
    written = []
    for candidate in candidates:
        record = _record(store, project, candidate)
        before = existing.pop(record.id, None)
        if before:
            record = replace(record, owner=before.owner, created=before.created, last_accessed=before.last_accessed)
        if before is None or replace(record, updated=before.updated) != before:
            store.records.put(record, _change(store, before, record, candidate))
            written.append(record)
        store.index.file(record, candidate.cues)
    for unsupported in existing.values():
        store.index.file(unsupported, Cues())
        store.records.remove(unsupported)
    return written


def _record(store: Transaction, project: str, candidate: Candidate) -> Record:
    caller, now = store.caller, datetime.now(UTC)
    return Record(
        id=digest(caller.organization, project, candidate.kind, candidate.topic, candidate.variant),
        kind=candidate.kind,
        type=candidate.type,
        organization=caller.organization,
        owner=caller.user,
        scope=Scope.PROJECT,
        scope_id=project,
        content=redact(candidate.content),
        source=Source(SourceKind.TOOL_OBSERVATION, f"run {candidate.support[0].run}"),
        confidence=confidence(candidate.support),
        witnesses=len({evidence.witness for evidence in candidate.support}),
        status=Status.PENDING if candidate.hold else Status.ACTIVE,
        artifacts=candidate.artifacts,
        topic=candidate.topic,
        created=now,
        updated=now,
        metadata=redact_value({**candidate.metadata, **({"held": candidate.hold} if candidate.hold else {})}),
    )


def _change(store: Transaction, before: Record | None, after: Record, candidate: Candidate) -> Change:
    changed = [name for name in _TRACKED if before and getattr(before, name) != getattr(after, name)]
    runs = len({evidence.run for evidence in candidate.support})
    return Change(
        time=after.updated,
        user=store.caller.user,
        action="held" if candidate.hold else "merged" if before else "written",
        reason=candidate.hold or f"Supported by {count(runs, 'run')}.",
        before={name: getattr(before, name) for name in changed},
        after={name: getattr(after, name) for name in (changed if before else _TRACKED[1:])},
    )
