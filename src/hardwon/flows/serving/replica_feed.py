"""The server's side of a replica: the feed of changes, and the news of what agents were told."""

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
    Following,
    Page,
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
# Noting a use does not wait for a writer, who has the store for about half a second.
_USE_TRIES, _USE_PAUSE_SECONDS = 10, 0.1
_LARGEST_NUMBER = 2**31 - 1


class _Cursor(NamedTuple):
    position: FeedPosition
    reach: str
    """A digest of who asked and for what. Once that differs, so may any record's being given."""
    erasures: int
    after: str | None
    """The last id given, while the replica is being filled afresh."""

    def __str__(self) -> str:
        fields = (*self.position, self.reach, self.erasures, *(() if self.after is None else (self.after,)))
        return ".".join(map(str, fields))

    @classmethod
    def read(cls, text: str) -> Self | None:
        try:
            number, mark, reach, erasures, *after = printable(text).split(".", 4)
            cursor = cls(FeedPosition(int(number), int(mark)), reach, int(erasures), after[0] if after else None)
        except ValueError:
            return None
        return cursor if all(abs(number) < 2**63 for number in cursor.position) else None


def changes(context: Context, following: Following) -> Page:
    """A project that is closed to the caller is no error: its page takes away what they had of it."""
    if len(following.lacking) > MAX_VECTORS:
        raise UsageError(f"Ask for at most {MAX_VECTORS:,} vectors at a time.")
    caller, model = context.caller, context.settings.embedding_model
    with context.read() as store:
        project = store.project_merges.current(project_elsewhere(following.project))
        scopes = [(Scope.USER, caller.user)] if caller.application else caller.scopes(project)
        given = _Cursor.read(following.cursor)
        start = _Cursor(store.change_feed.latest(), digest(caller, project), store.change_feed.erasures(), "")
        is_known = given is not None and store.change_feed.holds(given.position)
        cursor = given if given and is_known and given.reach == start.reach else start
        ids, reached, has_more = _next_ids(store, scopes, cursor, start.position)

        records = [record for record in store.records.get(ids) if (record.scope, record.scope_id) in scopes]
        entries = [Entry(record, _cues(store, record)) for record in records]
        removed = sorted(set(ids) - {record.id for record in records}) if cursor.after is None else []
        wanted = [*map(printable, following.lacking), *(digest(text) for own in entries for text in own.cues.texts)]
        is_open = caller.may_enter(project)
        return Page(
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
            census=_census(store, project) if is_open and ids and not has_more else {},
            holdout=context.settings.for_project(project).holdout if is_open else 0,
        )


def _next_ids(
    store: Transaction, scopes: Sequence[tuple[Scope, str]], cursor: _Cursor, latest: FeedPosition
) -> tuple[list[str], _Cursor, bool]:
    """The records to look at, the cursor after them, and whether there are more."""
    if cursor.after is not None:
        ids = store.change_feed.ids_after(cursor.after, scopes, PAGE_RECORDS + 1)
        after = ids[PAGE_RECORDS - 1] if len(ids) > PAGE_RECORDS else None
        return ids[:PAGE_RECORDS], cursor._replace(after=after), after is not None or cursor.position != latest
    changed = store.change_feed.since(cursor.position, scopes, PAGE_RECORDS + 1)
    has_more = len(changed) > PAGE_RECORDS
    position = changed[PAGE_RECORDS - 1][0] if has_more else latest
    return [record for _, record in changed[:PAGE_RECORDS]], cursor._replace(position=position), has_more


def _cues(store: Transaction, record: Record) -> IndexKeys:
    """A learned record is found by the tasks of its runs, which are internal even if it has been made public."""
    # Only the application that was asked a question gets it. Not even an administrator's laptop does.
    cues = store.index.keys_of(record).asked_by(lambda asker: _speaker(store.caller, asker) != store.caller)
    is_foreign = record.organization != store.caller.organization
    may_read_runs = store.caller.ceiling is not Sensitivity.PUBLIC and not is_foreign
    return cues if may_read_runs or record.kind is Kind.NOTE else IndexKeys(anchors=cues.anchors)


def _vectors(
    store: Transaction, scopes: Sequence[tuple[Scope, str]], digests: Iterable[str], model: str
) -> dict[str, str | None]:
    passages = store.change_feed.passages(set(digests), scopes)
    found: dict[str, str | None] = {passages[passage]: None for passage in store.vectors.unreadable(passages, model)}
    for passage, vector in store.vectors.of(passages, model).items():
        found[passages[passage]] = b64encode(vector.astype("<f4").tobytes()).decode()
    return found


def _census(store: Transaction, project: str) -> dict[str, int]:
    return {"": store.runs.witnesses(project), Kind.TRAJECTORY: store.evidence.witnesses(project, Kind.TRAJECTORY)}


def record_activity(context: Context, activity: Activity) -> None:
    """Whatever is about a project or a record that is closed to the caller is passed over."""
    if len(activity.moments) > MAX_MOMENTS or len(activity.used) > MAX_USES:
        raise UsageError(f"Send at most {MAX_MOMENTS:,} moments and {MAX_USES:,} uses at a time.")
    speakers: dict[Caller, list[Moment]] = {}
    for moment in activity.moments:
        speakers.setdefault(_speaker(context.caller, moment.user), []).append(_checked(moment))
    for caller, moments in speakers.items():
        with context.store.side_write(caller) as store:
            for moment in moments:
                _log(store, moment)
    with context.read() as store:
        active = [own for own in store.records.get(map(printable, activity.used)) if own.status is Status.ACTIVE]
    due = [used for own in active for used in expiry.used([own], context.settings.for_project(own.scope_id))]
    for tries_left in reversed(range(_USE_TRIES if due else 0)):
        try:
            context.store.note_use(context.caller, due)
            return
        except StoreError as error:
            # A replica reports a record again once it is used after another hour, and lives are months long.
            logger.info("The use of %d records was not noted: %s", len(due), error)
            time.sleep(_USE_PAUSE_SECONDS if tries_left else 0)


def _speaker(caller: Caller, user: str) -> Caller:
    """The token says whose a moment is. Only an application's may name somebody, and then one of its end users."""
    own = caller.user + END_USER_MARK
    is_end_user = caller.is_application and user.startswith(own)
    return caller.acting_for(printable(user.removeprefix(own))) if is_end_user else caller


def _checked(moment: Moment) -> Moment:
    names = (moment.project, moment.conversation, moment.thread, moment.agent, moment.call)
    if not all(name == printable(name) for name in names) or max(map(len, names[1:])) > LONGEST_NAME:
        raise UsageError(f"A moment's names are printable, and have at most {LONGEST_NAME} characters.")
    if not (0 <= min(moment.tokens, moment.omitted) <= max(moment.tokens, moment.omitted) <= _LARGEST_NUMBER):
        raise UsageError("A moment's counts are whole numbers of an ordinary size.")
    if not 0 <= moment.holdout < 1 or moment.time.tzinfo is None or not 2000 < moment.time.year <= now().year + 1:
        raise UsageError("A moment needs a holdout from 0 to 1, and a time of these days with its zone.")
    return moment._replace(time=moment.time.astimezone(UTC))


def _log(store: Transaction, moment: Moment) -> None:
    project = store.project_merges.current(moment.project)
    thread = Thread(project, moment.conversation, moment.thread, moment.agent)
    is_new = store.caller.may_enter(project) and store.change_feed.receive(
        moment.conversation, moment.thread, moment.time
    )
    if not is_new:
        return
    records = {record.id: record for record in store.records.get(printable(told.record) for told in moment.told)}
    # Since the replica gave them, words may have been forgotten. A wording that is no longer the record's is dropped.
    told = [
        own._replace(
            reason=redact_query_text(own.reason), text=own.text if own.text == records[own.record].content else ""
        )
        for own in moment.told
        if own.record in records
    ]
    subject = scrub_arriving(store, Run(task=redact_query_text(moment.subject), project=project)).task
    store.conversations.enter(thread, moment.time)
    store.conversations.log(thread, moment._replace(subject=subject, told=told))
