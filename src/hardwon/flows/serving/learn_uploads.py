"""Learn the runs in an upload. Each is removed in the transaction that learns it, so it is learned exactly once."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.errors import StoreError, describe_without_message
from hardwon.core.record import Scope
from hardwon.core.run import Run
from hardwon.core.times import now
from hardwon.core.upload import UPLOAD_RETENTION, Upload, UploadState
from hardwon.flows.context import Context
from hardwon.flows.learning.batches import BATCH_SIZE, extract_ahead
from hardwon.flows.learning.conversation_chunks import group_by_size
from hardwon.flows.learning.deduplicate import store_if_new
from hardwon.flows.learning.derive import update_records
from hardwon.flows.learning.evidence import add_evidence
from hardwon.flows.learning.retention import drop_overdue
from hardwon.policy import expiry
from hardwon.store import Transaction
from hardwon.store.scoped_write import write_in
from hardwon.store.uploads import StoredUpload

logger = logging.getLogger("hardwon")
# A worker may be killed for unrelated reasons, but repeated deaths at the same place point to a bad run. From the third
# try, runs are learned one at a time, so that only the bad one is given up.
_TRIES_IN_BATCHES, MOST_TRIES = 2, 5


def learn(context: Context, upload_id: str) -> None:
    """Learn an upload's runs as the caller who sent it. Raises StoreError.

    It is safe to call this again, or from several workers at once.
    """
    with context.store.side_write(context.caller) as store:
        store.uploads.count_try(upload_id)
        stored = store.uploads.get(upload_id)
    one_at_a_time = stored is not None and stored.tries > _TRIES_IN_BATCHES
    while stored and stored.upload.state is UploadState.WAITING:
        batch = stored.runs[:1] if one_at_a_time else _first_batch(stored.runs)
        if stored.tries > MOST_TRIES:
            stored = _give_up(context, upload_id, batch, f"{MOST_TRIES} workers died while learning a run.")
            continue
        try:
            stored = _learn_batch(context, stored, batch)
        except StoreError:
            raise
        except Exception as error:  # noqa: BLE001 (it is reported to the sender, and must not fail the other runs)
            if len(batch) <= 1:
                logger.error("A run of the upload %s cannot be learned: %s", upload_id, describe_without_message(error))
                stored = _give_up(context, upload_id, batch, f"hardwon failed on a run ({type(error).__name__}).")
            one_at_a_time = True
    if stored and stored.upload.state is UploadState.EMBEDDING:
        if stored.upload.records and stored.tries <= MOST_TRIES:
            with context.read() as store:
                project = store.project_merges.current(stored.upload.project)
            context.embedding.embed_missing(context.caller, scopes=context.caller.scopes(project))
        _finish(context, upload_id)
        drop_overdue(context, stored.upload.runs_new)


def postpone(context: Context, upload_id: str) -> None:
    """Reset an upload's tries after a store error, which is not the upload's fault.

    An upload that has waited for as long as a finished one is kept is marked as failed instead.
    """
    with context.write() as store:
        stored = store.uploads.get(upload_id)
        if stored is None or stored.upload.state.is_final:
            return
        upload = stored.upload
        if now() - upload.received > UPLOAD_RETENTION:
            failure = f"The store could not take it for {UPLOAD_RETENTION.days} days."
            upload = replace(upload, runs_failed=upload.runs_failed + len(stored.runs), failure=failure)
            stored = replace(stored, runs=(), upload=_with_final_state(upload))
        elif not upload.runs_failed:
            failure = "The store could not take it yet, and it will be tried again. The worker's log says why."
            stored = replace(stored, upload=replace(upload, failure=failure))
        store.uploads.update(replace(stored, tries=0))


def _first_batch(runs: Sequence[Run]) -> Sequence[Run]:
    return next(group_by_size(((run, run.size) for run in runs), BATCH_SIZE), [])


def _learn_batch(context: Context, snapshot: StoredUpload, batch: Sequence[Run]) -> StoredUpload | None:
    """Learn a batch of runs and remove it from its upload. Return the upload as it is afterwards."""
    with context.read() as store:
        runs = _in_current_project(store, batch)
    extracted = extract_ahead(context, runs)

    def learn_and_remove(store: Transaction) -> StoredUpload | None:
        stored = store.uploads.get(snapshot.upload.id)
        if stored is None or not _is_next(stored, batch):
            return stored
        expiry.archive_expired(store)
        saved = [result for run in _in_current_project(store, batch) if (result := store_if_new(store, run, ""))]
        changes = add_evidence(context, store, [run for run, _ in saved], extracted)
        records = update_records(context, store, changes)
        if stored.ask_model and context.settings.has_chat_model:
            store.model_backlog.add(run.id for run, _ in saved)
        upload = stored.upload
        upload = replace(
            upload,
            runs_read=upload.runs_read + len(batch),
            runs_new=upload.runs_new + sum(is_new for _, is_new in saved),
            runs_updated=upload.runs_updated + sum(not is_new for _, is_new in saved),
            runs=[*upload.runs, *(run.id for run, _ in saved)],
            records={**upload.records, **{record.id: record.kind for record in records}},
        )
        return _remove_batch(store, replace(stored, upload=upload), batch)

    # Lock the project that the upload names, even if it has since been merged, so that all workers take the same lock.
    return write_in(context.store, context.caller, [(Scope.PROJECT, snapshot.upload.project)], learn_and_remove)


def _give_up(context: Context, upload_id: str, batch: Sequence[Run], failure: str) -> StoredUpload | None:
    """Remove a batch from its upload and count its runs as failed."""
    with context.write() as store:
        stored = store.uploads.get(upload_id)
        if stored is None or not _is_next(stored, batch):
            return stored
        upload = replace(stored.upload, runs_failed=stored.upload.runs_failed + len(batch), failure=failure)
        return _remove_batch(store, replace(stored, upload=upload), batch)


def _is_next(stored: StoredUpload, batch: Sequence[Run]) -> bool:
    """Return whether a batch is still next in its upload. Another worker or `forget` may have changed that."""
    return stored.upload.state is UploadState.WAITING and list(stored.runs[: len(batch)]) == list(batch)


def _remove_batch(store: Transaction, stored: StoredUpload, batch: Sequence[Run]) -> StoredUpload:
    """Remove a batch from the front of an upload, and store and return the updated upload."""
    rest = stored.runs[len(batch) :]
    upload = stored.upload if rest else replace(stored.upload, state=UploadState.EMBEDDING)
    stored = replace(stored, upload=upload, runs=rest, tries=1)
    store.uploads.update(stored)
    return stored


def _in_current_project(store: Transaction, runs: Sequence[Run]) -> list[Run]:
    """Return the runs with their project's current id, since it may have been merged after they arrived."""
    project = store.project_merges.current(runs[0].project) if runs else ""
    return [replace(run, project=project, domain=run.domain or project) for run in runs]


def _finish(context: Context, upload_id: str) -> None:
    with context.store.side_write(context.caller) as store:
        stored = store.uploads.get(upload_id)
        if stored and stored.upload.state is UploadState.EMBEDDING:
            store.uploads.update(replace(stored, upload=_with_final_state(stored.upload)))


def _with_final_state(upload: Upload) -> Upload:
    if upload.runs_failed:
        return replace(upload, state=UploadState.FAILED, finished=now())
    return replace(upload, state=UploadState.LEARNED, finished=now(), failure="")
