"""Looking at records, and correcting them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from hardwon.core.caller import Caller, Role
from hardwon.core.cue import normalise_cues
from hardwon.core.errors import NotFoundError, RefusedError, UsageError
from hardwon.core.evidence import Evidence
from hardwon.core.feedback import Feedback
from hardwon.core.hashing import SHORTEST_PREFIX, digest
from hardwon.core.note_events import Testimony
from hardwon.core.record import Change, Kind, Record, Scope, Sensitivity, SourceKind, Status, Type
from hardwon.core.search import Count, Order, Page, Search
from hardwon.core.settings import Policy
from hardwon.core.times import now, parse_expiry
from hardwon.flows.context import Context
from hardwon.flows.curating.pasted_error_search import pitfalls_in
from hardwon.policy import author_edits, curation, expiry, feedback, feedback_weighting
from hardwon.policy.note_conflicts import Rivals
from hardwon.signals.error_patterns import MARKED
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.signals.text_cleaning import printable
from hardwon.store import Transaction
from hardwon.store.scoped_write import write_in

LARGEST_PAGE = 1000
# Each word is one more test of every record.
_MOST_WORDS = 32
_LONGEST_WORD = 500
# Fewer words than these are taken for no pasted error, which spares reading every pitfall.
_SHORTEST_ERROR = 3


class LongSearchError(UsageError):
    """The text is too long to be searched for by its words, and holds no error."""


@dataclass(frozen=True, slots=True)
class Dossier:
    """A record with all that stands behind it."""

    record: Record
    evidence: Sequence[Evidence]
    """For a record that was learned from runs."""
    testimony: Sequence[Testimony]
    """For a note."""
    history: Sequence[Change]
    feedback: Sequence[Feedback]
    is_own: bool = False
    """It rests on the caller's word alone, so that they may correct or withdraw it though they are no reviewer."""


class Records(ABC):
    """`memory.records`: lists, reviews and corrects records. An id may be cut short, if only one record's begins so."""

    @abstractmethod
    def list(
        self,
        *,
        kinds: Iterable[Kind | str] = (),
        statuses: Iterable[Status | str] = (),
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Sequence[Record]:
        """Returns records by kind, the best attested first. With no kinds or statuses given, all of them."""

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
        """Returns a page of the records that hold every word of the text, in any case. A word may also begin the id.

        A pasted error also finds its pitfalls, whatever its paths and numbers and the output around it.
        Unlike `recall` it finds records of any status and confidence, and does not count as a use of them.
        """

    @abstractmethod
    def counts(self, *, all_projects: bool = False) -> Sequence[Count]:
        """Counts the records of each scope, kind and status."""

    @abstractmethod
    def pending(self, *, all_projects: bool = False) -> Sequence[Record]:
        """Returns what waits for the caller's review: in this project, and in every other scope that they govern."""

    @abstractmethod
    def get(self, ids: Iterable[str]) -> Sequence[Record]:
        """Returns those of the records that exist, by their whole ids."""

    @abstractmethod
    def show(self, record_id: str) -> Dossier:
        """Returns a record with its evidence, history and feedback."""

    @abstractmethod
    def rivals(self, record_id: str, content: str | None = None) -> Rivals:
        """Returns the notes that a decision on a record would retire, or has retired. `content` is an edit's text."""

    @abstractmethod
    def audit(self, limit: int | None = None) -> Sequence[Change]:
        """Returns the audit log of changes to memory, the latest first."""

    @abstractmethod
    def give_feedback(self, record_id: str, *, helped: bool, reason: str = "", conversation: str = "") -> Record:
        """Records an agent's word that a record helped, or was wrong. Returns the record as it then stands.

        A conversation is one witness, and so are all of a user's reports that name none.
        """

    def report(self, record_id: str, *, helped: bool, reason: str = "", conversation: str = "") -> Record:
        """The earlier name of `give_feedback`."""
        return self.give_feedback(record_id, helped=helped, reason=reason, conversation=conversation)

    @abstractmethod
    def approve(self, record_id: str, reason: str = "") -> Record:
        """Confirms a record: it becomes active, and replaces the notes that it contradicts.

        It becomes certain too, unless a person has set its confidence.
        """

    @abstractmethod
    def reject(self, record_id: str, reason: str = "") -> Record:
        """Deprecates a pending record, which learning the same thing again does not undo."""

    @abstractmethod
    def deprecate(self, record_id: str, reason: str = "") -> Record:
        """Marks a record as wrong or outdated."""

    @abstractmethod
    def archive(self, record_id: str, reason: str = "") -> Record:
        """Puts away a record that is no longer needed."""

    @abstractmethod
    def restore(self, record_id: str, reason: str = "") -> Record:
        """Brings back a deprecated, archived or expired record."""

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
        """Changes the given fields of a record, and returns it."""


@dataclass(frozen=True, slots=True)
class LocalRecords(Records):
    """The records in a store that this process has open."""

    _context: Context

    def list(
        self,
        *,
        kinds: Iterable[Kind | str] = (),
        statuses: Iterable[Status | str] = (),
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Sequence[Record]:
        self._keep_house()
        with self._context.read() as store:
            found = store.records.select(self._project(all_projects), Kind.each(kinds), Status.each(statuses))
        return sorted(found, key=_place)[:limit]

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
        if not 0 <= limit <= LARGEST_PAGE or offset < 0:
            raise UsageError(f"A page has 0 to {LARGEST_PAGE:,} records, and its offset cannot be negative.")
        # Where a record's backticks stand is nothing that a person should have to know.
        words = dict.fromkeys(word[:_LONGEST_WORD] for word in printable(text).replace("`", " ").split())
        search = Search(
            words=tuple(words)[:_MOST_WORDS],
            kinds=Kind.each(kinds),
            statuses=Status.each(statuses),
            scopes=Scope.each(scopes),
            order=Order(order),
            limit=limit,
            offset=offset,
        )
        self._keep_house()
        with self._context.read() as store:
            project = self._project(all_projects)
            pitfalls = pitfalls_in(store, project, printable(text)) if len(words) >= _SHORTEST_ERROR else ()
            if len(words) > _MOST_WORDS and not (pitfalls or MARKED.search(text)):
                raise LongSearchError(f"A search takes an error or {_MOST_WORDS} words; this one has {len(words):,}.")
            return store.records.search(project, replace(search, ids=pitfalls))

    def counts(self, *, all_projects: bool = False) -> Sequence[Count]:
        self._keep_house()
        with self._context.read() as store:
            return store.records.counts(self._project(all_projects))

    def pending(self, *, all_projects: bool = False) -> Sequence[Record]:
        self._keep_house()
        with self._context.read() as store:
            waiting = sorted(filter(awaits_review, store.records.held()), key=_place)
        here = self._context.project
        return [
            record for record in waiting if all_projects or record.scope is not Scope.PROJECT or record.scope_id == here
        ]

    def get(self, ids: Iterable[str]) -> Sequence[Record]:
        with self._context.read() as store:
            return store.records.get(ids)

    def show(self, record_id: str) -> Dossier:
        self._keep_house()
        with self._context.read() as store:
            record = only_record(store, record_id)
            evidence = store.evidence.on(record.scope_id, record.kind, record.topic) if record.topic else []
            evidence = [item for item in evidence if _may_see(store.caller, item)]
            # That a note's cue fired in a conversation says nothing for the note.
            evidence = [item for item in evidence if not item.detail.get("fired")]
            if "wordings" in record.metadata:  # All habits of a project share one topic, that of all its requests.
                evidence = [
                    _as_shown(store.caller, item, said) for item in evidence if (said := quotation(record, item))
                ]
            is_ours = record.organization == store.caller.organization
            testimony = store.testimony.on(record.id) if is_ours else []
            history, reports = store.audit.of(record.id), store.feedback.on(record.id)
            return Dossier(record, evidence, testimony, history, reports, author_edits.is_sole_source(store, record))

    def rivals(self, record_id: str, content: str | None = None) -> Rivals:
        with self._context.read() as store:
            return curation.rivals(store, only_record(store, record_id), content, self._context.embedding.similarity)

    def audit(self, limit: int | None = None) -> Sequence[Change]:
        with self._context.read() as store:
            return store.audit.entries()[::-1][:limit]

    def give_feedback(self, record_id: str, *, helped: bool, reason: str = "", conversation: str = "") -> Record:
        if not isinstance(helped, bool):
            raise UsageError(f"`helped` is {helped!r}; it must be True or False.")

        def admit(store: Transaction) -> Record:
            record, user = only_record(store, record_id), store.caller.user
            said = Feedback(
                record=record.id,
                witness=digest(conversation) if conversation else digest(user, SourceKind.TASK_SUMMARY),
                helped=helped,
                source=SourceKind.TASK_SUMMARY,
                reason=reason,
                user=user,
                time=now(),
            )
            return feedback.admit(store, record, said)

        context = self._context
        return write_in(context.store, context.caller, [(Scope.PROJECT, context.project)], admit)

    def approve(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            record = only_record(store, record_id)
            why = _reason(reason, "A person approved it.")
            return curation.approve(store, record, why, self._policy(record), self._context.embedding.similarity)

    def reject(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            record = only_record(store, record_id)
            if not awaits_review(record):
                raise RefusedError(f"The record {record.id} is {record.status}, not pending; deprecate it instead.")
            return curation.retire(
                store, record, Status.DEPRECATED, "rejected", _reason(reason, "A person rejected it.")
            )

    def deprecate(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            why = _reason(reason, "A person deprecated it.")
            return curation.retire(store, only_record(store, record_id), Status.DEPRECATED, "deprecated", why)

    def archive(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            why = _reason(reason, "A person archived it.")
            return curation.retire(store, only_record(store, record_id), Status.ARCHIVED, "archived", why)

    def restore(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            record = only_record(store, record_id)
            why = _reason(reason, "A person restored it.")
            return curation.restore(store, record, why, self._policy(record), self._context.embedding.similarity)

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
        given = {
            "content": content,
            "type": type and Type(type),
            "confidence": confidence,
            "sensitivity": sensitivity and Sensitivity(sensitivity),
            "cues": None if cues is None else normalise_cues(map(sanitise_and_redact, normalise_cues(cues))),
        }
        changes = {name: value for name, value in given.items() if value is not None}
        if not changes and expires is None:
            raise UsageError("Say what to change: the content, type, confidence, sensitivity, expiry or cues.")
        end = None if expires is None else parse_expiry(expires)
        with self._context.write() as store:
            record, why = only_record(store, record_id), _reason(reason, "A person edited it.")
            edited = curation.edit(store, record, changes, end, why, self._context.embedding.similarity)
        self._context.embedding.embed_missing(self._context.caller, download=False)
        return edited

    def _project(self, all_projects: bool) -> str | None:
        return None if all_projects else self._context.project

    def _policy(self, record: Record) -> Policy:
        project = record.scope_id if record.scope is Scope.PROJECT else self._context.project
        return self._context.settings.for_project(project)

    def _keep_house(self) -> None:
        with self._context.read() as store:
            is_due = store.caller.role is not Role.READER and bool(store.records.expired(now()))
        if is_due:
            with self._context.write() as store:
                expiry.archive_expired(store)


def most_repeated(records: Iterable[Record]) -> list[Record]:
    """Of some records, the pitfalls that more than one run met: one for each error, the commonest first."""
    pitfalls = [record for record in records if record.kind is Kind.PITFALL and record.metadata["runs"] > 1]
    pitfalls.sort(key=lambda record: record.status is Status.ACTIVE)
    by_error = {(record.scope_id, record.topic): record for record in pitfalls}
    return sorted(by_error.values(), key=lambda record: -record.metadata["runs"])


def only_record(store: Transaction, record_id: str) -> Record:
    prefix = record_id.strip().lower()
    found = store.records.starting_with(prefix) if len(prefix) >= SHORTEST_PREFIX else []
    if not found:
        raise NotFoundError(f"There is no record {record_id!r}. `hardwon list --all` shows the ids.")
    if len(found) > 1:
        raise UsageError(f"{len(found)} records have an id that begins with {record_id!r}; give more of it.")
    return found[0]


def awaits_review(record: Record) -> bool:
    """For review. What a person stands behind stays active while it is disputed."""
    return (record.status is Status.PENDING and not is_unfixed(record)) or feedback_weighting.is_disputed(record)


def is_unfixed(record: Record) -> bool:
    """Whether it is an error with no known fix. That has nothing to approve, until a person writes one."""
    return bool(record.metadata.get("unfixed")) and "content" not in record.curated


def quotation(record: Record, evidence: Evidence) -> str:
    """The words of a run on which a note rests: those that a model quoted, or those in which a habit was asked for."""
    if record.kind is not Kind.NOTE:
        return ""
    if evidence.person != record.metadata.get("person") or "wordings" not in record.metadata:
        return str(evidence.detail.get("quote", ""))
    sentences = (" ".join(sentence.split()) for sentence in evidence.detail.get("sentences", ()))
    return next((said for said in sentences if any(words in said for words in record.metadata["wordings"])), "")


def _place(record: Record) -> tuple[int, int, float, str]:
    return record.kind.rank, -record.witnesses, -record.confidence, record.id


def _may_see(caller: Caller, evidence: Evidence) -> bool:
    """Evidence quotes its run, and runs are internal."""
    return caller.ceiling is not Sensitivity.PUBLIC and caller.may_see_runs_of(evidence.owner)


def _as_shown(caller: Caller, request: Evidence, said: str) -> Evidence:
    """Of a request behind a habit, a colleague is given only the words that ask for it."""
    if caller.speaks_for(request.owner):
        return request
    return replace(request, detail={**request.detail, "sentences": [said]})


def _reason(given: str, otherwise: str) -> str:
    return sanitise_and_redact(given).strip() or otherwise
