"""The server's side of replica sync: send changed records, and receive what agents were given from the replica."""

import logging
import time
from base64 import b64encode
from collections.abc import Iterable, Sequence
from datetime import UTC
from typing import NamedTuple, Self

from hardwon.core.briefing_log import LONGEST_NAME, Moment
from hardwon.core.caller import END_USER_MARK, Caller
from hardwon.core.errors import StoreError, UsageError
from hardwon.core.evidence import IndexKeys
from hardwon.core.feed import (
    MAX_MOMENTS,
    MAX_USES,
    MAX_VECTORS,
    PAGE_RECORDS,
    Activity,
    Entry,
    FeedPage,
    Following,
    Span,
)
from hardwon.core.hashing import digest
from hardwon.core.record import Kind, Record, Scope, Sensitivity, Status
from hardwon.core.run import Run
from hardwon.core.times import now
from hardwon.flows.advising.briefing import redact_query_text
from hardwon.flows.context import Context, project_elsewhere
from hardwon.flows.curating.scrub_forgotten_text import scrub_arriving
from hardwon.policy import expiry
from hardwon.signals.text_cleaning import printable
from hardwon.store import Transaction
from hardwon.store.change_feed import FeedPosition
from hardwon.store.conversations import Thread

logger = logging.getLogger("hardwon")
# Recording a use fails at once while a writer has the lock, typically for half a second, so retry for a second.
_USE_TRIES, _USE_PAUSE_SECONDS = 10, 0.1
_LARGEST_NUMBER = 2**31 - 1


class _Cursor(NamedTuple):
    """A replica's position in the change feed. The replica receives it as an opaque string."""

    position: FeedPosition
    access: str
    """A digest of the caller and the project. If it changes, any record's visibility may have too."""
    erasures: int
    """The store's count of erasures. A different count means that something has been forgotten since."""
    after: str | None
    """During a full sync, the last record id that was sent. Otherwise None."""

    def __str__(self) -> str:
        fields = (*self.position, self.access, self.erasures, *(() if self.after is None else (self.after,)))
        return ".".join(map(str, fields))

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Parse a cursor, or return None if it is malformed."""
        try:
            number, mark, reach, erasures, *after = printable(text).split(".", 4)
            cursor = cls(FeedPosition(int(number), int(mark)), reach, int(erasures), after[0] if after else None)
        except ValueError:
            return None
        return cursor if all(abs(number) < 2**63 for number in cursor.position) else None


def changes(context: Context, following: Following) -> FeedPage:
    """Return the next page of changes for a replica.

    It is not an error if the caller has no access to the project: the page then removes its records from the replica.
    """
    if len(following.lacking) > MAX_VECTORS:
        raise UsageError(f"Ask for at most {MAX_VECTORS:,} vectors at a time.")
    caller, model = context.caller, context.settings.embedding_model
    with context.read() as store:
        project = store.project_merges.current(project_elsewhere(following.project))
        scopes = [(Scope.USER, caller.user)] if caller.application else caller.scopes(project)
        given = _Cursor.parse(following.cursor)
        start = _Cursor(store.change_feed.latest(), digest(caller, project), store.change_feed.erasures(), "")
        is_known = given is not None and store.change_feed.holds(given.position)
        cursor = given if given and is_known and given.access == start.access else start
        ids, reached, has_more = _next_ids(store, scopes, cursor, start.position)

        records = [record for record in store.records.get(ids) if (record.scope, record.scope_id) in scopes]
        entries = [Entry(record, _visible_keys(store, record)) for record in records]
        removed = sorted(set(ids) - {record.id for record in records}) if cursor.after is None else []
        wanted = [*map(printable, following.lacking), *(digest(text) for entry in entries for text in entry.cues.texts)]
        has_access = caller.may_enter(project)
        return FeedPage(
            cursor=str(reached._replace(erasures=start.erasures)),
            has_more=has_more,
            caller=caller,
            project=project,
            entries=entries,
            removed=removed,
            erased=sorted(store.change_feed.gone(removed)),
            span=None if cursor.after is None else Span(cursor.after, reached.after),
            is_restart=bool(given and given.position.number and not is_known),
            has_forgotten=given is not None and given.erasures != start.erasures,
            vectors=_vectors(store, scopes, wanted, model) if wanted and following.model == model else {},
            model=model,
            merges=store.project_merges.all(),
            census=_witness_counts(store, project) if has_access and ids and not has_more else {},
            holdout=context.settings.for_project(project).holdout if has_access else 0,
        )


def _next_ids(
    store: Transaction, scopes: Sequence[tuple[Scope, str]], cursor: _Cursor, latest: FeedPosition
) -> tuple[list[str], _Cursor, bool]:
    """Return the record ids for the next page, the cursor after them, and whether more pages follow."""
    if cursor.after is not None:
        ids = store.change_feed.ids_after(cursor.after, scopes, PAGE_RECORDS + 1)
        after = ids[PAGE_RECORDS - 1] if len(ids) > PAGE_RECORDS else None
        return ids[:PAGE_RECORDS], cursor._replace(after=after), after is not None or cursor.position != latest
    changed = store.change_feed.since(cursor.position, scopes, PAGE_RECORDS + 1)
    has_more = len(changed) > PAGE_RECORDS
    position = changed[PAGE_RECORDS - 1][0] if has_more else latest
    return [record for _, record in changed[:PAGE_RECORDS]], cursor._replace(position=position), has_more


def _visible_keys(store: Transaction, record: Record) -> IndexKeys:
    """Return the index keys of a record that the caller may see.

    A learned record is indexed by its runs' tasks, which stay internal even if the record has been made public.
    """
    # An end user's question goes only to the application that they asked, not even to an administrator's replica.
    keys = store.index.keys_of(record).asked_by(lambda asker: _attributed_caller(store.caller, asker) != store.caller)
    is_foreign = record.organization != store.caller.organization
    may_read_runs = store.caller.ceiling is not Sensitivity.PUBLIC and not is_foreign
    return keys if may_read_runs or record.kind is Kind.NOTE else IndexKeys(anchors=keys.anchors)


def _vectors(
    store: Transaction, scopes: Sequence[tuple[Scope, str]], digests: Iterable[str], model: str
) -> dict[str, str | None]:
    """Return base64 vectors by passage digest, with None for a passage that the model cannot embed."""
    passages = store.change_feed.passages(set(digests), scopes)
    found: dict[str, str | None] = {passages[passage]: None for passage in store.vectors.unreadable(passages, model)}
    for passage, vector in store.vectors.of(passages, model).items():
        found[passages[passage]] = b64encode(vector.astype("<f4").tobytes()).decode()
    return found


def _witness_counts(store: Transaction, project: str) -> dict[str, int]:
    return {"": store.runs.witnesses(project), Kind.TRAJECTORY: store.evidence.witnesses(project, Kind.TRAJECTORY)}


def record_activity(context: Context, activity: Activity) -> None:
    """Store the look-ups and uses that a replica reports, skipping projects and records the caller cannot access."""
    if len(activity.moments) > MAX_MOMENTS or len(activity.used) > MAX_USES:
        raise UsageError(f"Send at most {MAX_MOMENTS:,} moments and {MAX_USES:,} uses at a time.")
    by_caller: dict[Caller, list[Moment]] = {}
    for moment in activity.moments:
        by_caller.setdefault(_attributed_caller(context.caller, moment.user), []).append(_validate_moment(moment))
    for caller, moments in by_caller.items():
        with context.store.side_write(caller) as store:
            for moment in moments:
                _log_moment(store, moment)
    with context.read() as store:
        records = store.records.get(map(printable, activity.used))
    active = [record for record in records if record.status is Status.ACTIVE]
    due = [used for record in active for used in expiry.used([record], context.settings.for_project(record.scope_id))]
    for tries_left in reversed(range(_USE_TRIES if due else 0)):
        try:
            context.store.note_use(context.caller, due)
            return
        except StoreError as error:
            # Losing this does little harm: a replica reports the record again if it is used an hour later, and
            # lifetimes are months.
            logger.info("The use of %d records was not noted: %s", len(due), error)
            time.sleep(_USE_PAUSE_SECONDS if tries_left else 0)


def _attributed_caller(caller: Caller, user: str) -> Caller:
    """Return the caller to attribute `user`'s activity to: the token's own, or one of an application's end users."""
    prefix = caller.user + END_USER_MARK
    is_end_user = caller.is_application and user.startswith(prefix)
    return caller.acting_for(printable(user.removeprefix(prefix))) if is_end_user else caller


def _validate_moment(moment: Moment) -> Moment:
    """Validate a moment from a replica, and return it with its time in UTC."""
    names = (moment.project, moment.conversation, moment.thread, moment.agent, moment.call)
    if not all(name == printable(name) for name in names) or max(map(len, names[1:])) > LONGEST_NAME:
        raise UsageError(f"A moment's names are printable, and have at most {LONGEST_NAME} characters.")
    if not (0 <= min(moment.tokens, moment.omitted) <= max(moment.tokens, moment.omitted) <= _LARGEST_NUMBER):
        raise UsageError("A moment's counts are whole numbers of an ordinary size.")
    if not 0 <= moment.holdout < 1 or moment.time.tzinfo is None or not 2000 < moment.time.year <= now().year + 1:
        raise UsageError("A moment needs a holdout from 0 to 1, and a time of these days with its zone.")
    return moment._replace(time=moment.time.astimezone(UTC))


def _log_moment(store: Transaction, moment: Moment) -> None:
    """Add a replica's moment to the briefing log, unless it was received before or its project is inaccessible."""
    project = store.project_merges.current(moment.project)
    thread = Thread(project, moment.conversation, moment.thread, moment.agent)
    is_new = store.caller.may_enter(project) and store.change_feed.receive(
        moment.conversation, moment.thread, moment.time
    )
    if not is_new:
        return
    records = {record.id: record for record in store.records.get(printable(told.record) for told in moment.told)}
    # Text may have been forgotten since the replica gave it, so drop any wording that the record no longer has.
    told = [
        entry._replace(
            reason=redact_query_text(entry.reason),
            text=entry.text if entry.text == records[entry.record].content else "",
        )
        for entry in moment.told
        if entry.record in records
    ]
    subject = scrub_arriving(store, Run(task=redact_query_text(moment.subject), project=project)).task
    store.conversations.enter(thread, moment.time)
    store.conversations.log(thread, moment._replace(subject=subject, told=told))
