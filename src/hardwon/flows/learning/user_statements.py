"""Submit what people said in their runs to the gate, each statement in the name of the person who made it."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from hardwon import policy
from hardwon.core.caller import END_USER_MARK, Caller, Role
from hardwon.core.evidence import Evidence
from hardwon.core.note_events import Decision, Event
from hardwon.flows.context import Context
from hardwon.policy import outdated_records
from hardwon.store import Transaction


def decide(
    context: Context,
    store: Transaction,
    project: str,
    evidence: Sequence[Evidence],
    events: Callable[[Sequence[Evidence]], Iterable[Event]],
) -> Iterator[Decision]:
    """Submit each owner's statements to the gate, and yield the decisions.

    Only the caller's own statements are submitted, except in a rebuild. Another person's are decided when that person's
    runs are learned.
    """
    settings = context.settings.for_project(project)
    for owner in sorted({item.owner for item in evidence}):
        if owner == store.caller.user or store.rebuilds.is_under_way:
            own = [item for item in evidence if item.owner == owner]
            owner_store = store.acting_as(_caller_for(store.caller, owner, own))
            for event in events(own):
                decision = policy.maybe_write(owner_store, project, event, settings, context.embedding.similarity)
                outdated_records.confirm_note(store, event, decision)
                yield decision


def _caller_for(caller: Caller, owner: str, evidence: Sequence[Evidence]) -> Caller:
    """Return a caller for the owner of some runs, with no more authority than was needed to store them."""
    if owner == caller.user:
        return caller
    # An end user's notes are private to them. Their runs can be recognised by having no task.
    is_end_user = END_USER_MARK in owner or not any(item.task for item in evidence)
    application = (owner.rpartition(END_USER_MARK)[0] or caller.user) if is_end_user else ""
    return Caller(user=owner, organization=caller.organization, role=Role.WRITER, application=application)
