"""The one way into memory."""

from hardwon.core.event import CiResult, Decision, Event, Imported
from hardwon.core.evidence import Candidate
from hardwon.core.settings import Policy
from hardwon.policy import imported, learned, stated
from hardwon.policy.relations import Likeness
from hardwon.store import Transaction


def maybe_write(
    store: Transaction,
    project: str,
    event: Event | CiResult | Candidate | Imported,
    policy: Policy,
    likeness: Likeness = lambda old, new: None,
) -> Decision:
    """Writes, merges, supersedes, holds or rejects, and says why."""
    match event:
        case Candidate():
            return learned.admit(store, project, event, policy)
        case Imported():
            return imported.admit(store, event, policy, likeness)
        case CiResult():
            return stated.admit_build(store, project, event, policy, likeness)
        case Event():
            return stated.admit(store, project, event, policy, likeness)
