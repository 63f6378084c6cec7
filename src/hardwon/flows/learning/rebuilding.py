"""Derive all learned records again from the stored runs, on request or after an upgrade that changes the rules.

A rebuild has three stages: extract the runs' findings again, derive the records of their topics, and check the records
that existed before. Each step is a short transaction that saves its progress, so an interrupted rebuild resumes where
it stopped, and agents are still briefed in the meantime.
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
_ITEMS_PER_TRANSACTION = 200

_Opener = Callable[[], AbstractContextManager[Transaction]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Rebuilt:
    runs: int = 0
    """How many stored runs were learned again."""
    records: int = 0
    """How many records there are now, of any status."""
    new: int = 0
    deprecated: int = 0
    """How many the rules no longer support, or have replaced."""
    damaged: int = 0
    """How many stored runs could not be read, and were left out."""


def rebuild(context: Context, progress: Progress) -> Rebuilt:
    """Rebuild every project of the organization. The caller must be an administrator with access to all of them."""
    context.caller.require(Role.ADMIN)
    if not context.caller.oversees_all:
        raise AccessError("A rebuild covers every project, so it takes an administrator who is cleared for all.")
    with context.write() as store:
        store.rebuilds.begin()
    return _run_rebuild(context, progress, wipe=True)


def rebuild_if_outdated(context: Context, progress: Progress = silent) -> Rebuilt:
    """Rebuild if the rules have changed, or finish a rebuild that was interrupted."""
    with context.read() as store:
        if context.caller.role is Role.READER or not store.rebuilds.is_due():
            return Rebuilt()
    context = _for_organization(context)
    with context.write() as store:
        store.rebuilds.begin_if_outdated()
    return _run_rebuild(context, progress)


def finish_within(context: Context, store: Transaction) -> None:
    """Finish any rebuild that is under way inside an open transaction, for work that must be atomic."""
    if store.rebuilds.is_under_way:
        context = _for_organization(context)
        transaction = nullcontext(store.acting_as(context.caller))
        _run_stages(context, lambda: transaction, lambda: transaction, silent)
        store.rebuilds.is_under_way = False


def _for_organization(context: Context) -> Context:
    """Return a context that covers the whole organization, since a change of rules affects all of its members."""
    if context.caller.oversees_all:
        return context
    return replace(context, caller=Caller(user="(rebuild)", organization=context.caller.organization))


def _run_rebuild(context: Context, progress: Progress, *, wipe: bool = False) -> Rebuilt:
    """Run a rebuild that has begun. Afterwards, wipe deleted data from disk if asked to or if any was redacted."""
    before = _count_records(context)
    done = _run_stages(context, context.read, context.write, progress)
    if wipe or done["redacted"]:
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


def _run_stages(context: Context, read: _Opener, write: _Opener, progress: Progress) -> Counter[str]:
    """Run the remaining stages, and return the counts of runs and of redacted, damaged and deprecated items."""
    reindex(write, progress)
    with write() as store:
        done = Counter(redacted=int(redact_stored.redact_records(store)))
    while True:  # Another process may add work to an earlier stage.
        done += _extract_runs(context, read, write, progress)
        _derive_topics(context, write, progress)
        done["deprecated"] += _settle_records(write, progress)
        with read() as store:
            if not (store.rebuilds.runs_left() or store.rebuilds.records_left()):
                return done


def _extract_runs(context: Context, read: _Opener, write: _Opener, progress: Progress) -> Counter[str]:
    """Replace the evidence of each run that is still to be rebuilt, redacting the run again first."""
    with read() as store:
        total = left = store.rebuilds.runs_left()
    done = Counter(runs=total)
    with ExitStack() as stack:
        pool = ExtractionPool.start() if total > _ITEMS_PER_TRANSACTION else None
        if pool:
            stack.callback(pool.close)
        while left:
            progress("Rebuilding from runs", max(total - left, 0), total)
            with read() as store:
                batch, damaged = _next_batch(store)
            if newly_redacted := redact_stored.newly_redacted(run for chunk in batch for run in chunk.runs):
                done["redacted"] += len(newly_redacted)
                with write() as store:
                    redact_stored.replace_runs(store, newly_redacted)
                    batch, damaged = _next_batch(store)
            # Extraction is the slow part, so do it outside the write transaction.
            collect(pool.submit(batch) if pool else [])
            for chunk in batch:
                chunk.extract()
            with write() as store:
                rebuild_evidence(context, store, batch)
                done["damaged"] += _skip_damaged(store, damaged)
                left = store.rebuilds.runs_left()
    return done


def _next_batch(store: Transaction) -> tuple[Sequence[Chunk], set[str]]:
    """Return the chunks to extract next, and the ids of the damaged runs that are missing from them."""
    stale = store.rebuilds.next_runs(_ITEMS_PER_TRANSACTION)
    sized = (((run, conversation), size) for run, conversation, size in stale)
    selected = next(conversation_chunks.group_by_size(sized, BATCH_SIZE), [])
    ids = {run for run, _ in selected}
    batch = list(
        conversation_chunks.of_conversations(store, dict.fromkeys(conversation for _, conversation in selected), ids)
    )
    return batch, ids - {run.id for chunk in batch for run in chunk.runs}


def _skip_damaged(store: Transaction, damaged: set[str]) -> int:
    """Drop the rule-based evidence of damaged runs, and return how many runs there were.

    The current rules may not understand that evidence. Findings that a model wrote are kept.
    """
    projects = store.rebuilds.projects_of(damaged)
    for run, project in projects.items():
        logger.warning("The stored run %s is damaged, so nothing is learned from it. A backup may hold it.", run)
        model_findings = [
            finding for finding in store.evidence.of_run(run) if finding.kind in WRITTEN_KINDS or is_reflected(finding)
        ]
        for topic in store.evidence.replace(project, [run], model_findings):
            store.evidence.defer(project, *topic)
    store.rebuilds.finish_runs(projects)
    return len(projects)


def _derive_topics(context: Context, write: _Opener, progress: Progress) -> None:
    """Derive the records of all the deferred topics, one batch per transaction."""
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
    """Check each record from before the rebuild, and return how many were deprecated."""
    done = deprecated = 0
    while True:
        with write() as store:
            if store.rebuilds.runs_left() or store.evidence.count_deferred():
                return deprecated
            stale = store.rebuilds.next_records(_ITEMS_PER_TRANSACTION)
            for record_id, is_confirmed in stale.items():
                # Read each record only now, since settling an earlier one may have transferred something to it.
                for record in store.records.get([record_id]):
                    after = outdated_records.settle(store, record, is_confirmed=is_confirmed)
                    deprecated += record.status is not after.status is Status.DEPRECATED
            store.rebuilds.finish_records(stale)
            left = store.rebuilds.records_left()
        if not left:
            return deprecated
        done += len(stale)
        progress("Checking earlier records", done, done + left)
