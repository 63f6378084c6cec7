"""The interface of `memory.records`, and the questions about a record that its callers share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.evidence import Evidence
from hardwon.core.feedback import Feedback
from hardwon.core.hashing import SHORTEST_PREFIX
from hardwon.core.note_events import Testimony
from hardwon.core.record import Change, Kind, Record, Scope, Sensitivity, Status, Type
from hardwon.core.search import Count, Order, Page
from hardwon.policy import feedback_weighting
from hardwon.policy.note_conflicts import Rivals
from hardwon.store import Transaction

LARGEST_PAGE = 1000


class LongSearchError(UsageError):
    """The search text has too many words, and does not contain an error to match instead."""


@dataclass(frozen=True, slots=True)
class Dossier:
    """A record with its evidence, history and feedback."""

    record: Record
    evidence: Sequence[Evidence]
    """The evidence, for a record that was learned from runs."""
    testimony: Sequence[Testimony]
    """The statements for and against it, for a stated note."""
    history: Sequence[Change]
    feedback: Sequence[Feedback]
    is_own: bool = False
    """Whether the caller is its only source, and so may correct or withdraw it without being a reviewer."""


class Records(ABC):
    """`memory.records`: lists, reviews and corrects records. A unique prefix may be given in place of an id."""

    @abstractmethod
    def list(
        self,
        *,
        kinds: Iterable[Kind | str] = (),
        statuses: Iterable[Status | str] = (),
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Sequence[Record]:
        """Return records sorted by kind, and then by most witnesses. Empty `kinds` or `statuses` match all."""

    @abstractmethod
    def search(
        self,
        text: str = "",
        *,
        kinds: Iterable[Kind | str] = (),
        statuses: Iterable[Status | str] = (),
        scopes: Iterable[Scope | str] = (),
        all_projects: bool = False,
        order: Order | str = Order.ATTESTED,
        limit: int = 50,
        offset: int = 0,
    ) -> Page:
        """Return a page of the records that contain every word of the text, ignoring case.

        A word may also match the beginning of an id. A pasted error also finds its pitfalls, whatever its paths and
        numbers and the output around it. Unlike `recall`, this finds records of any status and confidence, and does not
        count as a use of them.
        """

    @abstractmethod
    def counts(self, *, all_projects: bool = False) -> Sequence[Count]:
        """Count the records of each scope, kind and status."""

    @abstractmethod
    def pending(self, *, all_projects: bool = False) -> Sequence[Record]:
        """Return the records that wait for the caller's review, in this project and in other scopes they govern."""

    @abstractmethod
    def get(self, ids: Iterable[str]) -> Sequence[Record]:
        """Return the records with these full ids, skipping any that do not exist."""

    @abstractmethod
    def show(self, record_id: str) -> Dossier:
        """Return a record with its evidence, history and feedback."""

    @abstractmethod
    def rivals(self, record_id: str, content: str | None = None) -> Rivals:
        """Return the notes that approving a record would retire, or has retired. `content` is an edit's text."""

    @abstractmethod
    def audit(self, limit: int | None = None) -> Sequence[Change]:
        """Return the audit log of changes to memory, the latest first."""

    @abstractmethod
    def give_feedback(self, record_id: str, *, helped: bool, reason: str = "", conversation: str = "") -> Record:
        """Store an agent's report that a record helped or was wrong, and return the updated record.

        A conversation counts as one witness, and so do all of a user's reports that name no conversation.
        """

    def report(self, record_id: str, *, helped: bool, reason: str = "", conversation: str = "") -> Record:
        """The earlier name of `give_feedback`."""
        return self.give_feedback(record_id, helped=helped, reason=reason, conversation=conversation)

    @abstractmethod
    def approve(self, record_id: str, reason: str = "") -> Record:
        """Confirm a record, so that it becomes active and replaces the notes that it contradicts.

        Its confidence becomes 1.0, unless a person has set it.
        """

    @abstractmethod
    def reject(self, record_id: str, reason: str = "") -> Record:
        """Deprecate a pending record. Learning the same thing again does not undo this."""

    @abstractmethod
    def deprecate(self, record_id: str, reason: str = "") -> Record:
        """Mark a record as wrong or outdated."""

    @abstractmethod
    def archive(self, record_id: str, reason: str = "") -> Record:
        """Archive a record that is no longer needed, so that it is not recalled."""

    @abstractmethod
    def restore(self, record_id: str, reason: str = "") -> Record:
        """Restore a deprecated, archived or expired record."""

    @abstractmethod
    def edit(
        self,
        record_id: str,
        *,
        content: str | None = None,
        type: Type | str | None = None,
        confidence: float | None = None,
        sensitivity: Sensitivity | str | None = None,
        expires: str | date | timedelta | None = None,
        cues: Iterable[str] | None = None,
        reason: str = "",
    ) -> Record:
        """Change the given fields of a record, and return it."""


def most_repeated(records: Iterable[Record]) -> list[Record]:
    """Return the pitfalls among `records` that more than one run met, one per error, the most common first."""
    pitfalls = [record for record in records if record.kind is Kind.PITFALL and record.metadata["runs"] > 1]
    pitfalls.sort(key=lambda record: record.status is Status.ACTIVE)
    by_error = {(record.scope_id, record.topic): record for record in pitfalls}
    return sorted(by_error.values(), key=lambda record: -record.metadata["runs"])


def only_record(store: Transaction, record_id: str) -> Record:
    """Return the one record whose id has this prefix. Raises NotFoundError for none, and UsageError for several."""
    prefix = record_id.strip().lower()
    found = store.records.starting_with(prefix) if len(prefix) >= SHORTEST_PREFIX else []
    if not found:
        raise NotFoundError(f"There is no record {record_id!r}. `hardwon list --all` shows the ids.")
    if len(found) > 1:
        raise UsageError(f"{len(found)} records have an id that begins with {record_id!r}; give more of it.")
    return found[0]


def awaits_review(record: Record) -> bool:
    """Return whether a record needs review. That includes a disputed record which stays active."""
    return (record.status is Status.PENDING and not is_unfixed(record)) or feedback_weighting.is_disputed(record)


def is_unfixed(record: Record) -> bool:
    """Return whether a record is an error with no known fix. It has nothing to approve until a person writes one."""
    return bool(record.metadata.get("unfixed")) and "content" not in record.curated


def quotation(record: Record, evidence: Evidence) -> str:
    """Return the text from a run that supports a note: a model's quotation, or the request for a habit."""
    if record.kind is not Kind.NOTE:
        return ""
    if evidence.person != record.metadata.get("person") or "wordings" not in record.metadata:
        return str(evidence.detail.get("quote", ""))
    sentences = (" ".join(sentence.split()) for sentence in evidence.detail.get("sentences", ()))
    return next((said for said in sentences if any(words in said for words in record.metadata["wordings"])), "")
