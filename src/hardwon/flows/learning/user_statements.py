"""Putting to the gate what people said in their runs, each in their own name."""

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
    """Another person's words are decided when that person's runs are learned, and in a rebuild."""
    settings = context.settings.for_project(project)
    for owner in sorted({item.owner for item in evidence}):
        if owner == store.caller.user or store.rebuilds.is_under_way:
            own = [item for item in evidence if item.owner == owner]
            theirs = store.acting_as(_speaker(store.caller, owner, own))
            for event in events(own):
                decision = policy.maybe_write(theirs, project, event, settings, context.embedding.similarity)
                outdated_records.confirm_note(store, event, decision)
                yield decision


def _speaker(caller: Caller, owner: str, evidence: Sequence[Evidence]) -> Caller:
    """The owner of some runs, with no more authority than it took to store them."""
    if owner == caller.user:
        return caller
    # An end user's notes are theirs alone. Their runs are stored without a task.
    is_end_user = END_USER_MARK in owner or not any(item.task for item in evidence)
    application = (owner.rpartition(END_USER_MARK)[0] or caller.user) if is_end_user else ""
    return Caller(user=owner, organization=caller.organization, role=Role.WRITER, application=application)
