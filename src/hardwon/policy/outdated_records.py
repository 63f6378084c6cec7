"""What a rebuild does with the records that earlier rules made, once today's rules have had their say."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.advice import advice_of
from hardwon.core.advice.pitfall import PitfallAdvice
from hardwon.core.cue import Cue, CueTrigger, normalise_cues
from hardwon.core.kinds import learner_of
from hardwon.core.note_events import Decision, Event
from hardwon.core.record import Kind, Record, SourceKind, Status
from hardwon.policy import audited_writes, feedback, note_conflicts, notes, required_review
from hardwon.policy.advice_comparison import gives_same_advice
from hardwon.store import Transaction
from hardwon.store.rebuilds import FormerSupport

REASON = "The rules for learning have changed, and no longer support it."
# In a record's metadata: the runs on which it rested. It has no evidence now, and forgetting them must still reach it.
_MARK = "former_runs"
_IN_USE = (Status.ACTIVE, Status.PENDING)
# What a person set of an error's record holds whatever the fix. The words, and an approval of them, need more care.
_CARRIED = ("sensitivity", "expires", "type", "cues")


def former_runs(record: Record) -> Sequence[str]:
    """The runs of a record that today's rules do not support. Empty for any other."""
    runs: Sequence[str] = record.metadata.get(_MARK, ())
    return runs


def confirm_note(store: Transaction, event: Event, decision: Decision) -> None:
    """Notes that today's rules find a statement in its run too. One that they would hold supports no active note."""
    note = decision.record
    if note and not (event.hold and note.status is not Status.PENDING and "held" not in note.metadata):
        store.rebuilds.confirm(note.id)


def settle(store: Transaction, record: Record, *, is_confirmed: bool) -> Record:
    """Deprecates a record that has lost its support, unless a person stands behind it, and files it again."""
    keys, support = store.index.keys_of(record), store.rebuilds.former_support(record.id)
    is_statement = record.kind is Kind.NOTE and not record.topic
    if is_statement:
        is_confirmed |= any(entry.agrees and not entry.run for entry in store.testimony.on(record.id))
    reason = "It was derived again."
    if is_confirmed or not support:
        after = _revived(store, record) if is_confirmed and former_runs(record) else record
    else:
        after, reason = _unsupported(store, record, support), REASON
    after = _with_cues(after)
    if after != record:
        action = "deprecated" if record.status is not after.status is Status.DEPRECATED else "rebuilt"
        after = audited_writes.commit(store, record, after, action, reason, time=record.updated, is_automatic=True)
    store.index.file(after, notes.keys_of(after) if is_statement else keys)
    if is_statement and record.status is not after.status is Status.DEPRECATED:
        note_conflicts.reinstate(store, record)
    return after


def _revived(store: Transaction, note: Record) -> Record:
    """A note that some rules had dropped, and that today's support again. The gate does this for other records."""
    note = replace(note, metadata={name: value for name, value in note.metadata.items() if name != _MARK})
    if note.status is not Status.DEPRECATED or "status" in note.curated or "superseded_by" in note.metadata:
        return note
    return required_review.hold_if_required(
        store, None, replace(note, status=Status.PENDING if "held" in note.metadata else Status.ACTIVE)
    )


def _unsupported(store: Transaction, record: Record, support: Sequence[FormerSupport]) -> Record:
    heirs = [heir.id for heir in _successors(store, record, support) if _hand_over(store, record, heir)]
    metadata = {**record.metadata, _MARK: sorted({*former_runs(record), *(own.run for own in support)})}
    if heirs and record.status in _IN_USE:
        # A person chose that it be active, not that it be deprecated.
        curated = tuple(name for name in record.curated if name != "status")
        metadata["superseded_by"] = heirs[0]
        return replace(record, status=Status.DEPRECATED, curated=curated, metadata=metadata)
    is_kept = record.status not in _IN_USE or _is_vouched_for(record)
    return replace(record, status=record.status if is_kept else Status.DEPRECATED, metadata=metadata)


def _is_vouched_for(record: Record) -> bool:
    """A person approved, reworded or restored it."""
    is_chosen = record.source.kind is SourceKind.HUMAN_CONFIRMATION or "status" in record.curated
    return record.status is Status.ACTIVE and is_chosen


def _successors(store: Transaction, record: Record, support: Sequence[FormerSupport]) -> list[Record]:
    """The pitfalls that today's rules make of the same failed steps. An error's topic may have changed."""
    if record.kind is not Kind.PITFALL:
        return []
    failures, learner = {own.places[0] for own in support if own.places}, learner_of(record.kind, record.topic)
    topics = Counter(
        finding.topic
        for run in sorted({own.run for own in support})
        for finding in store.evidence.of_run(run)
        if finding.kind is record.kind and not failures.isdisjoint(finding.places)
        if learner_of(finding.kind, finding.topic) == learner
    )
    found = (own for topic, _ in topics.most_common() for own in store.records.on(record.scope_id, record.kind, topic))
    return [own for own in found if own.id != record.id and _is_supported(store, own)]


def _is_supported(store: Transaction, record: Record) -> bool:
    return not former_runs(record) and not store.rebuilds.is_unconfirmed(record.id)


def _hand_over(store: Transaction, old: Record, heir: Record) -> bool:
    """Gives a successor what people set and reported of the old record. True if it thereby takes that one's place."""
    is_same = gives_same_advice(old, heir) or _has_same_fixes(old, heir)
    if old.topic == heir.topic and not is_same:  # It is another fix for the error, and was one before.
        return False
    values = {name: getattr(old, name) for name in _CARRIED if name in old.curated}
    vouching = {"status": Status.ACTIVE, "source": old.source, "confidence": old.confidence}
    if old.status not in _IN_USE and "status" in old.curated:
        values["status"] = old.status
    elif _is_vouched_for(old) and is_reworded(store, old):
        values |= {**vouching, "content": old.content, "advice": heir.advice}
    elif _is_vouched_for(old) and is_same:
        values |= {**vouching, "advice": heir.advice}
    values = {name: value for name, value in values.items() if name not in heir.curated}
    if values:
        after = (heir.released() if values.get("status") is Status.ACTIVE else heir).curate(**values)
        reason = f"It takes over what a person set of the record {old.id}."
        after = audited_writes.commit(store, heir, after, "rebuilt", reason, is_automatic=True)
        store.index.file(after, store.index.keys_of(heir))
    if is_same and (reports := store.feedback.on(old.id)):
        for report in reports:
            store.feedback.put(replace(report, record=heir.id))
        feedback.reconsider(store, [heir.id], f"It takes over the reports on the record {old.id}.")
    return "advice" in values or not _is_vouched_for(old)


def _has_same_fixes(old: Record, heir: Record) -> bool:
    """Whether the old record named all that the new one would have an agent run, however each words the error."""
    advice = advice_of(heir)
    quotes = set(advice.quotes()) - {advice.error} if isinstance(advice, PitfallAdvice) else set()
    return bool(quotes) and all(f"`{quote}`" in old.content for quote in quotes)


def is_reworded(store: Transaction, record: Record) -> bool:
    """Whether its text is a person's own. Earlier releases also pinned the text of a record that was only approved."""
    return "content" in record.curated and any(change.action == "edited" for change in store.audit.of(record.id))


def _with_cues(record: Record) -> Record:
    """A record from before there were cues, and which no learner has given any since."""
    if record.kind is Kind.NOTE and not record.topic:
        return notes.with_updated_cues(record, record)
    if record.cues or "cues" in record.curated:
        return record
    error = record.metadata.get("error") if former_runs(record) else None
    return replace(record, cues=normalise_cues([Cue(CueTrigger.ERROR, error)])) if error else record
