"""Deriving all learned records again from the stored runs: on request, and after an upgrade that changes the rules.

The work goes in three stages: runs are extracted again, their topics are summed up, and the records that were there
before are settled. Each step is a short transaction that notes what it did, so an interrupted rebuild goes on where it
stopped, and agents are briefed meanwhile.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace

from hardwon.core.caller import Caller, Role
from hardwon.core.errors import AccessError, StoreError
from hardwon.core.lesson import WRITTEN_KINDS
from hardwon.core.progress import Progress, silent
from hardwon.core.record import Status
from hardwon.flows.context import Context
from hardwon.flows.learning import conversation_chunks, derive, redact_stored
from hardwon.flows.learning.batches import BATCH_SIZE
from hardwon.flows.learning.conversation_chunks import Chunk
from hardwon.flows.learning.evidence import rebuild_evidence
from hardwon.flows.learning.parallel_extraction import ExtractionPool, collect
from hardwon.flows.learning.reindexing import reindex
from hardwon.learn.reflection.findings import is_reflected
from hardwon.policy import outdated_records
from hardwon.store import Transaction

logger = logging.getLogger("hardwon")
# A fraction of a second of work, for which another writer may have to wait.
_AT_ONCE = 200

_Opener = Callable[[], AbstractContextManager[Transaction]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Rebuilt:
    runs: int = 0
    """How many stored runs were extracted again."""
    records: int = 0
    """How many records there are now, of any status."""
    new: int = 0
    deprecated: int = 0
    """How many the rules no longer support, or have replaced."""
    damaged: int = 0
    """How many stored runs could not be read, and were left out."""


def rebuild(context: Context, progress: Progress) -> Rebuilt:
    """For every project of the organization."""
    context.caller.require(Role.ADMIN)
    if not context.caller.oversees_all:
        raise AccessError("A rebuild covers every project, so it takes an administrator who is cleared for all.")
    with context.write() as store:
        store.rebuilds.begin()
    return _carry_out(context, progress, wipes=True)


def rebuild_if_outdated(context: Context, progress: Progress = silent) -> Rebuilt:
    """Rebuilds if the rules have changed, or finishes a rebuild that was interrupted."""
    with context.read() as store:
        if context.caller.role is Role.READER or not store.rebuilds.is_due():
            return Rebuilt()
    context = _for_organization(context)
    with context.write() as store:
        store.rebuilds.begin_if_outdated()
    return _carry_out(context, progress)


def finish_within(context: Context, store: Transaction) -> None:
    """Does all that is left in an open transaction, for work that must be all or nothing."""
    if store.rebuilds.is_under_way:
        context = _for_organization(context)
        same = nullcontext(store.acting_as(context.caller))
        _finish(context, lambda: same, lambda: same, silent)
        store.rebuilds.is_under_way = False


def _for_organization(context: Context) -> Context:
    """The rules are the store's, so they hold for all of the organization, whichever member gets here first."""
    if context.caller.oversees_all:
        return context
    return replace(context, caller=Caller(user="(rebuild)", organization=context.caller.organization))


def _carry_out(context: Context, progress: Progress, *, wipes: bool = False) -> Rebuilt:
    before = _count_records(context)
    done = _finish(context, context.read, context.write, progress)
    if wipes or done["redacted"]:
        try:
            context.store.wipe()
        except StoreError as error:
            logger.warning("The rebuild is done, but the old bytes could not be cleared: %s", error.__cause__ or error)
    context.embedding.embed_missing(context.caller, progress)
    after = _count_records(context)
    return Rebuilt(
        runs=done["runs"] - done["damaged"],
        records=after,
        new=max(after - before, 0),
        deprecated=done["deprecated"],
        damaged=done["damaged"],
    )


def _count_records(context: Context) -> int:
    with context.read() as store:
        return sum(count.number for count in store.records.counts(None))


def _finish(context: Context, read: _Opener, write: _Opener, progress: Progress) -> Counter[str]:
    reindex(write, progress)
    with write() as store:
        done = Counter(redacted=int(redact_stored.redact_records(store)))
    while True:  # Another process may give an earlier stage more to do.
        done += _study_runs(context, read, write, progress)
        _sum_up_topics(context, write, progress)
        done["deprecated"] += _settle_records(write, progress)
        with read() as store:
            if not (store.rebuilds.runs_left() or store.rebuilds.records_left()):
                return done


def _study_runs(context: Context, read: _Opener, write: _Opener, progress: Progress) -> Counter[str]:
    with read() as store:
        total = left = store.rebuilds.runs_left()
    done = Counter(runs=total)
    with ExitStack() as stack:
        processes = ExtractionPool.start() if total > _AT_ONCE else None
        if processes:
            stack.callback(processes.close)
        while left:
            progress("Rebuilding from runs", max(total - left, 0), total)
            with read() as store:
                batch, damaged = _next_batch(store)
            if unredacted := redact_stored.unredacted(run for chunk in batch for run in chunk.runs):
                done["redacted"] += len(unredacted)
                with write() as store:
                    redact_stored.replace_runs(store, unredacted)
                    batch, damaged = _next_batch(store)
            # No other writer has to wait for this, the heavy part.
            collect(processes.order(batch) if processes else [])
            for chunk in batch:
                chunk.extract()
            with write() as store:
                rebuild_evidence(context, store, batch)
                done["damaged"] += _skip(store, damaged)
                left = store.rebuilds.runs_left()
    return done


def _next_batch(store: Transaction) -> tuple[Sequence[Chunk], set[str]]:
    """The chunks to extract next, and the ids of the damaged runs that they lack."""
    stale = store.rebuilds.next_runs(_AT_ONCE)
    some = next(
        conversation_chunks.portions((((run, conversation), size) for run, conversation, size in stale), BATCH_SIZE), []
    )
    ids = {run for run, _ in some}
    batch = list(
        conversation_chunks.of_conversations(store, dict.fromkeys(conversation for _, conversation in some), ids)
    )
    return batch, ids - {run.id for chunk in batch for run in chunk.runs}


def _skip(store: Transaction, damaged: set[str]) -> int:
    """Drops what earlier rules found in damaged runs, which today's may not understand. A model's findings stay."""
    projects = store.rebuilds.projects_of(damaged)
    for run, project in projects.items():
        logger.warning("The stored run %s is damaged, so nothing is learned from it. A backup may hold it.", run)
        written = [own for own in store.evidence.of_run(run) if own.kind in WRITTEN_KINDS or is_reflected(own)]
        for topic in store.evidence.replace(project, [run], written):
            store.evidence.defer(project, *topic)
    store.rebuilds.finish_runs(projects)
    return len(projects)


def _sum_up_topics(context: Context, write: _Opener, progress: Progress) -> None:
    done = 0
    while True:
        with write() as store:
            waiting = store.evidence.count_deferred()
            derive.derive_some_deferred(context, store)
            left = store.evidence.count_deferred()
        if left in (0, waiting):
            return
        done += waiting - left
        progress("Rebuilding records", done, done + left)


def _settle_records(write: _Opener, progress: Progress) -> int:
    """Returns how many it deprecated."""
    done = deprecated = 0
    while True:
        with write() as store:
            if store.rebuilds.runs_left() or store.evidence.count_deferred():
                return deprecated
            stale = store.rebuilds.next_records(_AT_ONCE)
            for record_id, is_confirmed in stale.items():
                # Each is read in its turn, since an earlier one may have handed something over to it.
                for record in store.records.get([record_id]):
                    after = outdated_records.settle(store, record, is_confirmed=is_confirmed)
                    deprecated += record.status is not after.status is Status.DEPRECATED
            store.rebuilds.finish_records(stale)
            left = store.rebuilds.records_left()
        if not left:
            return deprecated
        done += len(stale)
        progress("Checking earlier records", done, done + left)
