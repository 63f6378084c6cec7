"""List, search, review and correct the records in a store that this process has open."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from hardwon.core.caller import Caller, Role
from hardwon.core.cue import normalise_cues
from hardwon.core.errors import RefusedError, UsageError
from hardwon.core.evidence import Evidence
from hardwon.core.feedback import Feedback
from hardwon.core.hashing import digest
from hardwon.core.record import Change, Kind, Record, Scope, Sensitivity, SourceKind, Status, Type
from hardwon.core.search import Count, Order, Page, Search
from hardwon.core.settings import Policy
from hardwon.core.times import now, parse_expiry
from hardwon.flows.context import Context
from hardwon.flows.curating.pasted_error_search import pitfalls_in
from hardwon.flows.curating.records import (
    LARGEST_PAGE,
    Dossier,
    LongSearchError,
    Records,
    awaits_review,
    only_record,
    quotation,
)
from hardwon.policy import author_edits, curation, expiry, feedback
from hardwon.policy.note_conflicts import Rivals
from hardwon.signals.error_patterns import MARKED
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.signals.text_cleaning import printable
from hardwon.store import Transaction
from hardwon.store.scoped_write import write_in

# Each word of a search adds a test on every record, so their number is limited.
_MAX_WORDS = 32
_MAX_WORD_LENGTH = 500
# A search with fewer words is not treated as a pasted error, which saves reading every pitfall.
_MIN_ERROR_WORDS = 3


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
        self._archive_expired()
        with self._context.read() as store:
            found = store.records.select(self._project(all_projects), Kind.each(kinds), Status.each(statuses))
        return sorted(found, key=_sort_key)[:limit]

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
        # Ignore backticks, so that a person need not know where a record has them.
        words = dict.fromkeys(word[:_MAX_WORD_LENGTH] for word in printable(text).replace("`", " ").split())
        search = Search(
            words=tuple(words)[:_MAX_WORDS],
            kinds=Kind.each(kinds),
            statuses=Status.each(statuses),
            scopes=Scope.each(scopes),
            order=Order(order),
            limit=limit,
            offset=offset,
        )
        self._archive_expired()
        with self._context.read() as store:
            project = self._project(all_projects)
            pitfalls = pitfalls_in(store, project, printable(text)) if len(words) >= _MIN_ERROR_WORDS else ()
            if len(words) > _MAX_WORDS and not (pitfalls or MARKED.search(text)):
                raise LongSearchError(f"A search takes an error or {_MAX_WORDS} words; this one has {len(words):,}.")
            return store.records.search(project, replace(search, ids=pitfalls))

    def counts(self, *, all_projects: bool = False) -> Sequence[Count]:
        self._archive_expired()
        with self._context.read() as store:
            return store.records.counts(self._project(all_projects))

    def pending(self, *, all_projects: bool = False) -> Sequence[Record]:
        self._archive_expired()
        with self._context.read() as store:
            waiting = sorted(filter(awaits_review, store.records.held()), key=_sort_key)
        here = self._context.project
        return [
            record for record in waiting if all_projects or record.scope is not Scope.PROJECT or record.scope_id == here
        ]

    def get(self, ids: Iterable[str]) -> Sequence[Record]:
        with self._context.read() as store:
            return store.records.get(ids)

    def show(self, record_id: str) -> Dossier:
        self._archive_expired()
        with self._context.read() as store:
            record = only_record(store, record_id)
            evidence = store.evidence.on(record.scope_id, record.kind, record.topic) if record.topic else []
            evidence = [item for item in evidence if _may_see(store.caller, item)]
            # Evidence that a note's cue fired in a conversation does not support the note.
            evidence = [item for item in evidence if not item.detail.get("fired")]
            # A project's habits share one topic, so keep only the requests for this habit.
            if "wordings" in record.metadata:
                evidence = [
                    _visible_evidence(store.caller, item, quote)
                    for item in evidence
                    if (quote := quotation(record, item))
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
            report = Feedback(
                record=record.id,
                witness=digest(conversation) if conversation else digest(user, SourceKind.TASK_SUMMARY),
                helped=helped,
                source=SourceKind.TASK_SUMMARY,
                reason=reason,
                user=user,
                time=now(),
            )
            return feedback.admit(store, record, report)

        context = self._context
        return write_in(context.store, context.caller, [(Scope.PROJECT, context.project)], admit)

    def approve(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            record = only_record(store, record_id)
            why = _reason_or(reason, "A person approved it.")
            return curation.approve(store, record, why, self._policy(record), self._context.embedding.similarity)

    def reject(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            record = only_record(store, record_id)
            if not awaits_review(record):
                raise RefusedError(f"The record {record.id} is {record.status}, not pending; deprecate it instead.")
            return curation.retire(
                store, record, Status.DEPRECATED, "rejected", _reason_or(reason, "A person rejected it.")
            )

    def deprecate(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            why = _reason_or(reason, "A person deprecated it.")
            return curation.retire(store, only_record(store, record_id), Status.DEPRECATED, "deprecated", why)

    def archive(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            why = _reason_or(reason, "A person archived it.")
            return curation.retire(store, only_record(store, record_id), Status.ARCHIVED, "archived", why)

    def restore(self, record_id: str, reason: str = "") -> Record:
        with self._context.write() as store:
            record = only_record(store, record_id)
            why = _reason_or(reason, "A person restored it.")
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
            record, why = only_record(store, record_id), _reason_or(reason, "A person edited it.")
            edited = curation.edit(store, record, changes, end, why, self._context.embedding.similarity)
        self._context.embedding.embed_missing(self._context.caller, download=False)
        return edited

    def _project(self, all_projects: bool) -> str | None:
        return None if all_projects else self._context.project

    def _policy(self, record: Record) -> Policy:
        project = record.scope_id if record.scope is Scope.PROJECT else self._context.project
        return self._context.settings.for_project(project)

    def _archive_expired(self) -> None:
        """Archive any expired records, unless the caller may only read."""
        with self._context.read() as store:
            is_due = store.caller.role is not Role.READER and bool(store.records.expired(now()))
        if is_due:
            with self._context.write() as store:
                expiry.archive_expired(store)


def _sort_key(record: Record) -> tuple[int, int, float, str]:
    return record.kind.rank, -record.witnesses, -record.confidence, record.id


def _may_see(caller: Caller, evidence: Evidence) -> bool:
    """Return whether the caller may see a piece of evidence. It quotes its run, and runs are internal."""
    return caller.ceiling is not Sensitivity.PUBLIC and caller.may_see_runs_of(evidence.owner)


def _visible_evidence(caller: Caller, request: Evidence, quote: str) -> Evidence:
    """Return a habit's evidence as the caller may see it. Of a colleague's request, that is only one sentence."""
    if caller.speaks_for(request.owner):
        return request
    return replace(request, detail={**request.detail, "sentences": [quote]})


def _reason_or(given: str, default: str) -> str:
    return sanitise_and_redact(given).strip() or default
