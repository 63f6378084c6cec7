"""The gate for statements: merge with what says the same, and settle what says otherwise."""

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

# Enough to tell two addresses apart, and too little to find out one.
_FINGERPRINT_LENGTH = 4


def admit_build(
    store: Transaction, project: str, result: CiResult, policy: Policy, similarity: SimilarityFunction
) -> Decision:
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
    if reason := statement_screening.refusal(event):
        return _rejected(reason)
    is_asked_for = event.is_request and event.source.kind.is_a_person
    if not is_asked_for and event.artifacts and all(map(policy.ignores, event.artifacts)):
        return _rejected("It is about an ignored path.")
    note = _note(store, project, event, policy)
    testimony = _testimony(store, note, event)
    governs = store.caller.governs(note.scope, note.scope_id)
    if event.source.kind is SourceKind.HUMAN_CONFIRMATION and not governs:
        raise AccessError(f"{store.caller.user} cannot confirm a note of {note.scope} scope; that takes a reviewer.")
    if is_asked_for and governs:
        for mark in tombstones_of(store, note):
            store.tombstones.lift(mark)
    elif settled := _settled(store, note, testimony, event, similarity):
        return settled

    related = note_conflicts.duplicates_and_conflicts(store, note, similarity)
    contrary = [] if note.has_expired(now()) else related[StatementRelation.CONTRADICTS]
    rivals = [rival for rival in contrary if not _is_same_document(rival, note)]
    newer = [rival for rival in rivals if _last_said(store, rival) > testimony.time and not _outranks(note, rival)]
    if newer:
        return _rejected(f"The newer note {newer[0].id} says otherwise.")
    if same := related[StatementRelation.SAME]:
        return _merge(store, same[0], note, testimony, rivals, policy)
    return _write(store, note, testimony, rivals, policy)


def _settled(
    store: Transaction, note: Record, said: Testimony, event: Event, similarity: SimilarityFunction
) -> Decision | None:
    """The decision on a statement that has been dealt with before, by the gate or by a person."""
    if store.tombstones.among(tombstones_of(store, note)):
        return _rejected("It was forgotten. Only a person who could have forgotten it can ask for it again.")
    if not event.is_request and (heard := store.testimony.record_with(said.id)):
        known = next(iter(store.records.get([heard])), None)
        return Decision(Ruling.MERGED, "It was heard before, in the same place.", known, is_change=False)
    reworded = [
        other
        for other in store.records.get(store.testimony.records_saying(note.content))
        if other.content != note.content and "content" in other.curated and other.scope_id == note.scope_id
    ]
    for other in (*reworded, *note_conflicts.retired_duplicates(store, note, similarity)):
        # Only a person's later and outright word overrules what a person decided.
        if not (_is_a_ruling(store, note) and said.time >= other.updated):
            return _rejected(f"A person has corrected the note {other.id}, which said this.")
    return None


def _write(
    store: Transaction, note: Record, testimony: Testimony, rivals: Sequence[Record], policy: Policy
) -> Decision:
    stronger = [
        rival
        for rival in rivals
        if _outranks(rival, note)
        or note.confidence < policy.threshold <= rival.confidence
        or outranks_caller(store, rival)
    ]
    if stronger:
        note = note.held(f"It contradicts the note {stronger[0].id}, which has a stronger source.")
    if note.status is Status.PENDING:
        note = replace(note, metadata={**note.metadata, "contradicts": [rival.id for rival in rivals]})
        ruling, reason = Ruling.HELD, note.metadata["held"]
    elif rivals:
        ruling, reason = Ruling.SUPERSEDED, f"It replaces the note {' and '.join(rival.id for rival in rivals)}."
    else:
        ruling, reason = Ruling.WRITTEN, _welcome(note, policy)
    note = audited_writes.commit(store, None, note, ruling, reason)
    store.testimony.put(note.id, testimony)
    store.index.file(note, keys_of(note))
    if ruling is Ruling.SUPERSEDED:
        note_conflicts.supersede(store, rivals, note)
    for rival in stronger:
        _doubt(store, rival, testimony)
    return Decision(ruling, reason, note)


def _merge(
    store: Transaction, old: Record, new: Record, testimony: Testimony, rivals: Sequence[Record], policy: Policy
) -> Decision:
    if old.status is Status.ACTIVE and new.status is Status.PENDING and old.scope.rank < Scope.TEAM.rank:
        testimony = replace(testimony, confidence=min(testimony.confidence, old.confidence))
    # Repeating a colleague's note gives no say in how long it lasts, or in who may read it.
    is_theirs = old.owner != new.owner and not store.caller.governs(old.scope, old.scope_id)
    keeps_terms = _outranks(old, new) or is_theirs or outranks_caller(store, old)
    if keeps_terms and new.sensitivity.rank > old.sensitivity.rank:
        testimony = replace(testimony, text=old.content)
    store.testimony.put(old.id, testimony)
    # A person's new word replaces the confidence that a person had set.
    reopened = {"confidence"} if _is_a_ruling(store, new) else set()
    merged = replace(
        with_confidence(replace(old, curated=tuple(sorted(set(old.curated) - reopened))), store.testimony.on(old.id)),
        source=new.source if _outranks(new, old) else old.source,
        sensitivity=old.sensitivity
        if keeps_terms
        else max(old.sensitivity, new.sensitivity, key=lambda level: level.rank),
        artifacts=tuple(dict.fromkeys((*old.artifacts, *new.artifacts))),
        metadata={**old.metadata, **State.as_metadata(_states(new, old))},
    )
    merged = with_updated_cues(old, merged)
    if not keeps_terms:
        merged = merged.curate(**{name: getattr(new, name) for name in ("expires", "cues") if name in new.curated})
    # A person who says outright what was waiting for review has reviewed it.
    if old.status is Status.PENDING and _is_a_ruling(store, new):
        merged = merged.released()
        note_conflicts.supersede(store, rivals, merged)
    for rival in rivals if merged.status is Status.PENDING else ():
        _doubt(store, rival, testimony)
    reason = f"The note {old.id} says the same."
    merged = audited_writes.commit(store, old, expiry.renewed(merged, policy), Ruling.MERGED, reason)
    store.index.file(merged, keys_of(merged))
    if merged.status is Status.PENDING:
        return Decision(Ruling.HELD, f"{reason} It still waits for review.", merged)
    return Decision(Ruling.MERGED, reason, merged)


def _states(new: Record, old: Record) -> list[State]:
    """Saying a note again vouches for it against its artifacts as they are now."""
    restated = State.read(new.metadata)
    names = {state.artifact for state in restated}
    return [*restated, *(state for state in State.read(old.metadata) if state.artifact not in names)]


def _doubt(store: Transaction, note: Record, contrary: Testimony) -> None:
    store.testimony.put(note.id, replace(contrary, text="", agrees=False))
    doubted = with_confidence(note, store.testimony.on(note.id))
    if doubted != note:
        audited_writes.commit(store, note, doubted, "doubted", f"{contrary.source} says otherwise.")


def scope_of(caller: Caller, event: Event) -> Scope:
    """The scope of an event's note. Unless it names one, a preference is its user's and all else the project's."""
    if event.scope:
        return event.scope
    is_preference = (event.type or type_of(statement_screening.redact_statement(event.text))) is Type.USER_PREFERENCE
    return Scope.USER if is_preference or caller.application else Scope.PROJECT


def _note(store: Transaction, project: str, event: Event, policy: Policy) -> Record:
    caller, moment, text = store.caller, now(), statement_screening.redact_statement(event.text)
    scope = scope_of(caller, event)
    scope_id = _scope_id(store, scope, event.scope_id, project)
    note = Record(
        id=digest(caller.organization, scope, scope_id, text, moment.isoformat()),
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
        created=moment,
        updated=moment,
        metadata={**redact_value(State.as_metadata(event.states)), **_hidden_part(event, moment)},
    )
    if not note.cues:
        note = replace(note, cues=cues_for(note))
    elif event.is_request and event.source.kind.is_a_person:
        note = note.curate(cues=note.cues)
    note = expiry.with_expiry(note, event.expires) if event.expires else expiry.renewed(note, policy)
    if scope.rank >= Scope.TEAM.rank:
        return note.held(f"A note of {scope} scope needs approval.")
    return note.held(event.hold) if event.hold else required_review.hold_if_required(store, None, note)


def _hidden_part(event: Event, moment: datetime) -> dict[str, str]:
    """Tells apart notes that differ only in what was redacted. Where that is already gone, each is its own."""
    if not is_redacted(statement_screening.redact_statement(event.text)):
        return {}
    if is_redacted(event.text):
        return {note_conflicts.HIDDEN: digest(event.run or event.id or moment.isoformat())}
    return {note_conflicts.HIDDEN: digest(*redacted_parts(event.text))[:_FINGERPRINT_LENGTH]}


def _scope_id(store: Transaction, scope: Scope, given: str | None, project: str) -> str:
    caller = store.caller
    own = [scope_id for own_scope, scope_id in caller.scopes(project) if own_scope is scope]
    if scope is Scope.PROJECT:
        own = [project]
    if scope in (Scope.ORGANIZATION, Scope.GLOBAL) and given and given not in own:
        raise UsageError(f"A note of {scope} scope goes to {own[0] or 'everybody'}; it cannot go to {given!r}.")
    if not given and len(own) != 1:
        raise UsageError(f"Say which {scope} the note is for, with a scope id.")
    scope_id = store.project_merges.current(given or own[0]) if scope is Scope.PROJECT else given or own[0]
    caller.require_scope(scope, scope_id)
    return scope_id


def _testimony(store: Transaction, note: Record, event: Event) -> Testimony:
    user = store.caller.user
    # An agent must not become several witnesses by giving several references.
    is_agent = event.source.kind is SourceKind.TASK_SUMMARY
    witness = event.witness or digest(user, event.source.kind, "" if is_agent else event.source.reference)

    def id_under(scope_id: str) -> str:
        said = tombstone_hashes.of_statement(note.content) + note.metadata.get(note_conflicts.HIDDEN, "")
        return digest(note.organization, note.scope, scope_id, witness, event.run, said)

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
    """By the strength of their sources. A person's statement is as strong as a person's confirmation."""
    return first.source.kind.rank > second.source.kind.rank and not second.source.kind.is_a_person


def _is_a_ruling(store: Transaction, note: Record) -> bool:
    """It is the outright word of a person who may review such notes."""
    is_outright = note.source.kind.is_a_person and note.status is Status.ACTIVE
    return is_outright and store.caller.governs(note.scope, note.scope_id)


def _is_same_document(first: Record, second: Record) -> bool:
    return first.source == second.source and first.source.kind in (SourceKind.DOCUMENT, SourceKind.ISSUE)


def _last_said(store: Transaction, note: Record) -> datetime:
    return max((entry.time for entry in store.testimony.on(note.id) if entry.agrees), default=note.created)


def _welcome(note: Record, policy: Policy) -> str:
    if note.has_expired(now()):
        return "It is new, but has already expired."
    if note.confidence < policy.threshold:
        return f"It is new. At confidence {note.confidence:g} it is not recalled until something bears it out."
    return "It is new."


def _rejected(reason: str) -> Decision:
    return Decision(Ruling.REJECTED, reason, is_change=False)
