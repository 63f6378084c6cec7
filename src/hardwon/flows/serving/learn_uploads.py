"""Learning an upload. Runs leave it in the transaction that learns them, so each is learned exactly once."""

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
from hardwon.flows.learning.conversation_chunks import portions
from hardwon.flows.learning.deduplicate import store_if_new
from hardwon.flows.learning.derive import derive_from_new_runs
from hardwon.flows.learning.retention import drop_overdue
from hardwon.policy import expiry
from hardwon.store import Transaction
from hardwon.store.scoped_write import write_in
from hardwon.store.uploads import StoredUpload

logger = logging.getLogger("hardwon")
# A worker may be killed through no fault of the upload's, but not time after time in the same place. From the third
# try it goes run by run, so that only the run at fault is given up.
_TRIES_IN_BATCHES, MOST_TRIES = 2, 5


def learn(context: Context, upload_id: str) -> None:
    """As the caller who sent it. Any number of workers may do this at once, or again. Raises StoreError."""
    with context.store.side_write(context.caller) as store:
        store.uploads.count_try(upload_id)
        stored = store.uploads.get(upload_id)
    is_wary = stored is not None and stored.tries > _TRIES_IN_BATCHES
    while stored and stored.upload.state is UploadState.WAITING:
        batch = stored.runs[:1] if is_wary else _first_batch(stored.runs)
        if stored.tries > MOST_TRIES:
            stored = _give_up(context, upload_id, batch, f"{MOST_TRIES} workers died while learning a run.")
            continue
        try:
            stored = _learn_batch(context, stored, batch)
        except StoreError:
            raise
        except Exception as error:  # noqa: BLE001 (its sender is told, and one run must not take the others with it)
            if len(batch) <= 1:
                logger.error("A run of the upload %s cannot be learned: %s", upload_id, describe_without_message(error))
                stored = _give_up(context, upload_id, batch, f"hardwon failed on a run ({type(error).__name__}).")
            is_wary = True
    if stored and stored.upload.state is UploadState.EMBEDDING:
        if stored.upload.records and stored.tries <= MOST_TRIES:
            with context.read() as store:
                project = store.project_merges.current(stored.upload.project)
            context.embedding.embed_missing(context.caller, scopes=context.caller.scopes(project))
        _finish(context, upload_id)
        drop_overdue(context, stored.upload.runs_new)


def postpone(context: Context, upload_id: str) -> None:
    """The store was at fault, so the try does not count. The upload waits for as long as a finished one is kept."""
    with context.write() as store:
        stored = store.uploads.get(upload_id)
        if stored is None or stored.upload.state.is_final:
            return
        upload = stored.upload
        if now() - upload.received > UPLOAD_RETENTION:
            failure = f"The store could not take it for {UPLOAD_RETENTION.days} days."
            upload = replace(upload, runs_failed=upload.runs_failed + len(stored.runs), failure=failure)
            stored = replace(stored, runs=(), upload=_finished(upload))
        elif not upload.runs_failed:
            failure = "The store could not take it yet, and it will be tried again. The worker's log says why."
            stored = replace(stored, upload=replace(upload, failure=failure))
        store.uploads.update(replace(stored, tries=0))


def _first_batch(runs: Sequence[Run]) -> Sequence[Run]:
    return next(portions(((run, run.size) for run in runs), BATCH_SIZE), [])


def _learn_batch(context: Context, seen: StoredUpload, batch: Sequence[Run]) -> StoredUpload | None:
    with context.read() as store:
        runs = _placed(store, batch)
    ahead = extract_ahead(context, runs)

    def learn_and_remove(store: Transaction) -> StoredUpload | None:
        stored = store.uploads.get(seen.upload.id)
        if stored is None or not _is_next(stored, batch):
            return stored
        expiry.archive_expired(store)
        kept = [kept for run in _placed(store, batch) if (kept := store_if_new(store, run, ""))]
        records = derive_from_new_runs(context, store, [run for run, _ in kept], ahead)
        if stored.ask_model and context.settings.has_chat_model:
            store.model_backlog.add(run.id for run, _ in kept)
        upload = stored.upload
        upload = replace(
            upload,
            runs_read=upload.runs_read + len(batch),
            runs_new=upload.runs_new + sum(is_new for _, is_new in kept),
            runs_updated=upload.runs_updated + sum(not is_new for _, is_new in kept),
            runs=[*upload.runs, *(run.id for run, _ in kept)],
            records={**upload.records, **{record.id: record.kind for record in records}},
        )
        return _without(store, replace(stored, upload=upload), batch)

    # Two workers at one upload both lock the project that it names, also if that has been merged into another since.
    return write_in(context.store, context.caller, [(Scope.PROJECT, seen.upload.project)], learn_and_remove)


def _give_up(context: Context, upload_id: str, batch: Sequence[Run], failure: str) -> StoredUpload | None:
    with context.write() as store:
        stored = store.uploads.get(upload_id)
        if stored is None or not _is_next(stored, batch):
            return stored
        upload = replace(stored.upload, runs_failed=stored.upload.runs_failed + len(batch), failure=failure)
        return _without(store, replace(stored, upload=upload), batch)


def _is_next(stored: StoredUpload, batch: Sequence[Run]) -> bool:
    """Another worker may have been first, or `forget` may have changed the runs."""
    return stored.upload.state is UploadState.WAITING and list(stored.runs[: len(batch)]) == list(batch)


def _without(store: Transaction, stored: StoredUpload, batch: Sequence[Run]) -> StoredUpload:
    rest = stored.runs[len(batch) :]
    upload = stored.upload if rest else replace(stored.upload, state=UploadState.EMBEDDING)
    stored = replace(stored, upload=upload, runs=rest, tries=1)
    store.uploads.update(stored)
    return stored


def _placed(store: Transaction, runs: Sequence[Run]) -> list[Run]:
    """The project may have been merged into another since they arrived."""
    project = store.project_merges.current(runs[0].project) if runs else ""
    return [replace(run, project=project, domain=run.domain or project) for run in runs]


def _finish(context: Context, upload_id: str) -> None:
    with context.store.side_write(context.caller) as store:
        stored = store.uploads.get(upload_id)
        if stored and stored.upload.state is UploadState.EMBEDDING:
            store.uploads.update(replace(stored, upload=_finished(stored.upload)))


def _finished(upload: Upload) -> Upload:
    if upload.runs_failed:
        return replace(upload, state=UploadState.FAILED, finished=now())
    return replace(upload, state=UploadState.LEARNED, finished=now(), failure="")
