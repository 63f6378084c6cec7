"""The write gate, which every new record passes through."""

from hardwon.core.evidence import Candidate
from hardwon.core.note_events import CiResult, Decision, Event, ImportedRecord
from hardwon.core.settings import Policy
from hardwon.policy import admit_imported, admit_learned, admit_stated
from hardwon.policy.note_conflicts import SimilarityFunction
from hardwon.store import Transaction


def maybe_write(
    store: Transaction,
    project: str,
    event: Event | CiResult | Candidate | ImportedRecord,
    policy: Policy,
    similarity: SimilarityFunction = lambda old, new: None,
) -> Decision:
    """Decide whether to write, merge, supersede, hold or reject, apply the decision, and return it with its reason."""
    match event:
        case Candidate():
            return admit_learned.admit(store, project, event, policy)
        case ImportedRecord():
            return admit_imported.admit(store, event, policy, similarity)
        case CiResult():
            return admit_stated.admit_build(store, project, event, policy, similarity)
        case Event():
            return admit_stated.admit(store, project, event, policy, similarity)
