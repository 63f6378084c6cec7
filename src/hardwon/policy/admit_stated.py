"""The gate for stated notes. It merges duplicates and resolves contradictions."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from hardwon.core.artifact import State
from hardwon.core.caller import Caller
from hardwon.core.cue import normalise_cues
from hardwon.core.errors import AccessError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.note_events import CiResult, Decision, Event, Ruling, Testimony
from hardwon.core.record import Kind, Record, Scope, Source, SourceKind, Status, Type
from hardwon.core.settings import Policy
from hardwon.core.times import now
from hardwon.policy import audited_writes, confidence, expiry, note_conflicts, required_review, statement_screening
from hardwon.policy.note_conflicts import SimilarityFunction
from hardwon.policy.notes import cues_for, keys_of, outranks_caller, tombstones_of, with_confidence, with_updated_cues
from hardwon.signals import tombstone_hashes
from hardwon.signals.redaction import is_redacted, redact, redact_value, redacted_parts
from hardwon.signals.statements import StatementRelation, type_of
from hardwon.store import Transaction

# Long enough to tell two redacted values apart, such as two addresses, and too short to recover either.
_FINGERPRINT_LENGTH = 4


def admit_build(
    store: Transaction, project: str, result: CiResult, policy: Policy, similarity: SimilarityFunction
) -> Decision:
    """Submit the confirmed cause of a CI failure as a project note. A build without one is rejected."""
    if not (result.cause and result.is_confirmed):
        return _rejected("A build is remembered only for a confirmed cause.")
    event = Event(
        text=result.cause,
        source=Source(SourceKind.TOOL_OBSERVATION, f"CI build {result.build}"),
        type=Type.PROCEDURAL,
        scope=Scope.PROJECT,
        confidence=result.confidence,
        artifacts=result.artifacts,
    )
    return admit(store, project, event, policy, similarity)


def admit(store: Transaction, project: str, event: Event, policy: Policy, similarity: SimilarityFunction) -> Decision:
    """Write, merge, hold or reject a statement, and return the decision. It may supersede notes it contradicts."""
    if reason := statement_screening.refusal(event):
        return _rejected(reason)
    is_requested_by_person = event.is_request and event.source.kind.is_a_person
    if not is_requested_by_person and event.artifacts and all(map(policy.ignores, event.artifacts)):
        return _rejected("It is about an ignored path.")
    note = _build_note(store, project, event, policy)
    testimony = _build_testimony(store, note, event)
    governs = store.caller.governs(note.scope, note.scope_id)
    if event.source.kind is SourceKind.HUMAN_CONFIRMATION and not governs:
        raise AccessError(f"{store.caller.user} cannot confirm a note of {note.scope} scope; that takes a reviewer.")
    if is_requested_by_person and governs:
        for tombstone in tombstones_of(store, note):
            store.tombstones.lift(tombstone)
    elif earlier := _earlier_decision(store, note, testimony, event, similarity):
        return earlier

    related = note_conflicts.duplicates_and_conflicts(store, note, similarity)
    contrary = [] if note.has_expired(now()) else related[StatementRelation.CONTRADICTS]
    conflicts = [other for other in contrary if not _is_same_document(other, note)]
    newer = [other for other in conflicts if _last_stated(store, other) > testimony.time and not _outranks(note, other)]
    if newer:
        return _rejected(f"The newer note {newer[0].id} says otherwise.")
    if duplicates := related[StatementRelation.SAME]:
        return _merge(store, duplicates[0], note, testimony, conflicts, policy)
    return _write(store, note, testimony, conflicts, policy)


def _earlier_decision(
    store: Transaction, note: Record, testimony: Testimony, event: Event, similarity: SimilarityFunction
) -> Decision | None:
    """Return the decision for a statement that was already forgotten, stored or corrected, or None for any other."""
    if store.tombstones.among(tombstones_of(store, note)):
        return _rejected("It was forgotten. Only a person who could have forgotten it can ask for it again.")
    if not event.is_request and (record_id := store.testimony.record_with(testimony.id)):
        existing = next(iter(store.records.get([record_id])), None)
        return Decision(Ruling.MERGED, "It was heard before, in the same place.", existing, is_change=False)
    reworded = [
        other
        for other in store.records.get(store.testimony.records_saying(note.content))
        if other.content != note.content and "content" in other.curated and other.scope_id == note.scope_id
    ]
    for other in (*reworded, *note_conflicts.retired_duplicates(store, note, similarity)):
        # Only a later, explicit statement by a person overrides a person's decision.
        if not (_is_authoritative(store, note) and testimony.time >= other.updated):
            return _rejected(f"A person has corrected the note {other.id}, which said this.")
    return None


def _write(
    store: Transaction, note: Record, testimony: Testimony, conflicts: Sequence[Record], policy: Policy
) -> Decision:
    """Store a new note. It supersedes the notes that it contradicts, or is held if one of them is stronger."""
    stronger = [
        other
        for other in conflicts
        if _outranks(other, note)
        or note.confidence < policy.threshold <= other.confidence
        or outranks_caller(store, other)
    ]
    if stronger:
        note = note.held(f"It contradicts the note {stronger[0].id}, which has a stronger source.")
    if note.status is Status.PENDING:
        note = replace(note, metadata={**note.metadata, "contradicts": [other.id for other in conflicts]})
        ruling, reason = Ruling.HELD, note.metadata["held"]
    elif conflicts:
        ruling, reason = Ruling.SUPERSEDED, f"It replaces the note {' and '.join(other.id for other in conflicts)}."
    else:
        ruling, reason = Ruling.WRITTEN, _reason_for_new_note(note, policy)
    note = audited_writes.commit(store, None, note, ruling, reason)
    store.testimony.put(note.id, testimony)
    store.index.file(note, keys_of(note))
    if ruling is Ruling.SUPERSEDED:
        note_conflicts.supersede(store, conflicts, note)
    for other in stronger:
        _add_contrary_testimony(store, other, testimony)
    return Decision(ruling, reason, note)


def _merge(
    store: Transaction, old: Record, new: Record, testimony: Testimony, conflicts: Sequence[Record], policy: Policy
) -> Decision:
    """Merge a statement into the existing note that says the same, adding its testimony."""
    if old.status is Status.ACTIVE and new.status is Status.PENDING and old.scope.rank < Scope.TEAM.rank:
        testimony = replace(testimony, confidence=min(testimony.confidence, old.confidence))
    # Repeating a colleague's note does not let the caller change its expiry, cues or sensitivity.
    belongs_to_colleague = old.owner != new.owner and not store.caller.governs(old.scope, old.scope_id)
    keeps_settings = _outranks(old, new) or belongs_to_colleague or outranks_caller(store, old)
    if keeps_settings and new.sensitivity.rank > old.sensitivity.rank:
        testimony = replace(testimony, text=old.content)
    store.testimony.put(old.id, testimony)
    # A person's new statement replaces a confidence that a person set earlier.
    unpinned = {"confidence"} if _is_authoritative(store, new) else set()
    merged = replace(
        with_confidence(replace(old, curated=tuple(sorted(set(old.curated) - unpinned))), store.testimony.on(old.id)),
        source=new.source if _outranks(new, old) else old.source,
        sensitivity=old.sensitivity
        if keeps_settings
        else max(old.sensitivity, new.sensitivity, key=lambda level: level.rank),
        artifacts=tuple(dict.fromkeys((*old.artifacts, *new.artifacts))),
        metadata={**old.metadata, **State.as_metadata(_merge_states(new, old))},
    )
    merged = with_updated_cues(old, merged)
    if not keeps_settings:
        merged = merged.curate(**{name: getattr(new, name) for name in ("expires", "cues") if name in new.curated})
    # If a person who may review a pending note states it explicitly, that counts as approval.
    if old.status is Status.PENDING and _is_authoritative(store, new):
        merged = merged.released()
        note_conflicts.supersede(store, conflicts, merged)
    for other in conflicts if merged.status is Status.PENDING else ():
        _add_contrary_testimony(store, other, testimony)
    reason = f"The note {old.id} says the same."
    merged = audited_writes.commit(store, old, expiry.renewed(merged, policy), Ruling.MERGED, reason)
    store.index.file(merged, keys_of(merged))
    if merged.status is Status.PENDING:
        return Decision(Ruling.HELD, f"{reason} It still waits for review.", merged)
    return Decision(Ruling.MERGED, reason, merged)


def _merge_states(new: Record, old: Record) -> list[State]:
    """Merge two notes' artifact states, preferring the new ones: repeating a note confirms it for those versions."""
    restated = State.read(new.metadata)
    names = {state.artifact for state in restated}
    return [*restated, *(state for state in State.read(old.metadata) if state.artifact not in names)]


def _add_contrary_testimony(store: Transaction, note: Record, contrary: Testimony) -> None:
    """Add contrary testimony to a note and recompute its confidence."""
    store.testimony.put(note.id, replace(contrary, text="", agrees=False))
    doubted = with_confidence(note, store.testimony.on(note.id))
    if doubted != note:
        audited_writes.commit(store, note, doubted, "doubted", f"{contrary.source} says otherwise.")


def scope_of(caller: Caller, event: Event) -> Scope:
    """Return the scope of an event's note.

    Unless the event names one, preferences and the notes of an application's end users get user scope, and other notes
    get project scope.
    """
    if event.scope:
        return event.scope
    is_preference = (event.type or type_of(statement_screening.redact_statement(event.text))) is Type.USER_PREFERENCE
    return Scope.USER if is_preference or caller.application else Scope.PROJECT


def _build_note(store: Transaction, project: str, event: Event, policy: Policy) -> Record:
    """Build a redacted note from an event, held if it needs review."""
    caller, timestamp, text = store.caller, now(), statement_screening.redact_statement(event.text)
    scope = scope_of(caller, event)
    scope_id = _resolve_scope_id(store, scope, event.scope_id, project)
    note = Record(
        id=digest(caller.organization, scope, scope_id, text, timestamp.isoformat()),
        kind=Kind.NOTE,
        type=event.type or type_of(text),
        organization=caller.organization,
        owner=caller.user,
        scope=scope,
        scope_id=scope_id,
        content=text,
        cues=normalise_cues(map(redact, event.cues)),
        source=Source(event.source.kind, redact(event.source.reference)),
        confidence=confidence.of_event(event),
        sensitivity=event.sensitivity,
        artifacts=tuple(redact(artifact) for artifact in event.artifacts if not policy.ignores(artifact)),
        created=timestamp,
        updated=timestamp,
        metadata={**redact_value(State.as_metadata(event.states)), **_redaction_fingerprint(event, timestamp)},
    )
    if not note.cues:
        note = replace(note, cues=cues_for(note))
    elif event.is_request and event.source.kind.is_a_person:
        note = note.curate(cues=note.cues)
    note = expiry.with_expiry(note, event.expires) if event.expires else expiry.renewed(note, policy)
    if scope.rank >= Scope.TEAM.rank:
        return note.held(f"A note of {scope} scope needs approval.")
    return note.held(event.hold) if event.hold else required_review.hold_if_required(store, None, note)


def _redaction_fingerprint(event: Event, timestamp: datetime) -> dict[str, str]:
    """Return metadata with a hash that tells apart notes which differ only in their redacted values.

    If the text arrived already redacted the values are unknown, so the run, event id or time is hashed instead.
    """
    if not is_redacted(statement_screening.redact_statement(event.text)):
        return {}
    if is_redacted(event.text):
        return {note_conflicts.FINGERPRINT_KEY: digest(event.run or event.id or timestamp.isoformat())}
    return {note_conflicts.FINGERPRINT_KEY: digest(*redacted_parts(event.text))[:_FINGERPRINT_LENGTH]}


def _resolve_scope_id(store: Transaction, scope: Scope, given: str | None, project: str) -> str:
    """Return the given scope id or else the caller's own, after checking that the caller may use it."""
    caller = store.caller
    caller_ids = [scope_id for caller_scope, scope_id in caller.scopes(project) if caller_scope is scope]
    if scope is Scope.PROJECT:
        caller_ids = [project]
    if scope in (Scope.ORGANIZATION, Scope.GLOBAL) and given and given not in caller_ids:
        raise UsageError(f"A note of {scope} scope goes to {caller_ids[0] or 'everybody'}; it cannot go to {given!r}.")
    if not given and len(caller_ids) != 1:
        raise UsageError(f"Say which {scope} the note is for, with a scope id.")
    scope_id = (
        store.project_merges.current(given or caller_ids[0]) if scope is Scope.PROJECT else given or caller_ids[0]
    )
    caller.require_scope(scope, scope_id)
    return scope_id


def _build_testimony(store: Transaction, note: Record, event: Event) -> Testimony:
    """Build the testimony for an event. Its id is the same whenever one witness repeats the text in one run."""
    user = store.caller.user
    # Ignore an agent's reference, or it could count as several witnesses by giving several references.
    is_agent = event.source.kind is SourceKind.TASK_SUMMARY
    witness = event.witness or digest(user, event.source.kind, "" if is_agent else event.source.reference)

    def id_under(scope_id: str) -> str:
        text_hash = tombstone_hashes.of_statement(note.content) + note.metadata.get(note_conflicts.FINGERPRINT_KEY, "")
        return digest(note.organization, note.scope, scope_id, witness, event.run, text_hash)

    return Testimony(
        id=store.project_merges.id_in(note.scope_id, id_under, store.testimony.record_with),
        text=note.content,
        source=note.source,
        user=user,
        witness=witness,
        run=event.run,
        confidence=note.confidence,
        time=min(event.time.astimezone(), note.created) if event.time else note.created,
    )


def _outranks(first: Record, second: Record) -> bool:
    """Return whether the first note has the stronger source. A person's statement and confirmation rank equally."""
    return first.source.kind.rank > second.source.kind.rank and not second.source.kind.is_a_person


def _is_authoritative(store: Transaction, note: Record) -> bool:
    """Return whether a note is an explicit statement by a person who may review notes of its scope."""
    is_explicit = note.source.kind.is_a_person and note.status is Status.ACTIVE
    return is_explicit and store.caller.governs(note.scope, note.scope_id)


def _is_same_document(first: Record, second: Record) -> bool:
    return first.source == second.source and first.source.kind in (SourceKind.DOCUMENT, SourceKind.ISSUE)


def _last_stated(store: Transaction, note: Record) -> datetime:
    """Return the time at which a note was most recently stated."""
    return max((entry.time for entry in store.testimony.on(note.id) if entry.agrees), default=note.created)


def _reason_for_new_note(note: Record, policy: Policy) -> str:
    if note.has_expired(now()):
        return "It is new, but has already expired."
    if note.confidence < policy.threshold:
        return f"It is new. At confidence {note.confidence:g} it is not recalled until something bears it out."
    return "It is new."


def _rejected(reason: str) -> Decision:
    return Decision(Ruling.REJECTED, reason, is_change=False)
