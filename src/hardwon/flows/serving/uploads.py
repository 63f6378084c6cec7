"""Accept uploaded runs to be learned later, and apply `forget` to those that are still waiting."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from hardwon.core.caller import Role
from hardwon.core.errors import AccessError, NotFoundError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.record import Sensitivity
from hardwon.core.run import Run
from hardwon.core.times import now
from hardwon.core.upload import MAX_RUNS, UPLOAD_RETENTION, Upload
from hardwon.flows.context import Context
from hardwon.flows.curating.scrub_forgotten_text import scrubbed
from hardwon.flows.learning.read_logs import redact_run, validate_run
from hardwon.signals.phrase_erasure import Eraser
from hardwon.store import StoredRun, Transaction
from hardwon.store.uploads import StoredUpload


def accept(
    context: Context, runs: Sequence[Run], *, ask_model: bool, hand_over: Callable[[Transaction, str], None]
) -> Upload:
    """Validate, redact and durably store an upload. `hand_over` notifies the workers in the same transaction."""
    caller = context.caller
    if not context.project:
        raise UsageError("Name the project that the runs belong to.")
    caller.require(Role.WRITER, context.project)
    if caller.ceiling.rank < Sensitivity.INTERNAL.rank:
        raise AccessError(f"Runs are internal, and {caller.user} is cleared only for what is {caller.ceiling}.")
    if not 1 <= len(runs) <= MAX_RUNS:
        raise UsageError(f"An upload holds from 1 to {MAX_RUNS} runs, and this one has {len(runs)}.")
    # The sender may not be hardwon's own client, so redact everything again.
    redacted = [redact_run(validate_run(replace(run, project=context.project))) for run in runs]
    upload = Upload(id=secrets.token_hex(12), project=context.project, received=now())
    with context.store.side_write(caller) as store:
        store.uploads.add(StoredUpload(upload, caller, redacted, ask_model))
        hand_over(store, upload.id)
    return upload


def status(context: Context, upload_id: str) -> Upload:
    """Return the state of one of the caller's uploads. Raises NotFoundError if there is none with this id."""
    with context.read() as store:
        upload = store.uploads.status(upload_id) if upload_id.isalnum() else None
    if upload is None:
        raise NotFoundError(
            f"You have no upload {upload_id!r}. A finished one is listed for {UPLOAD_RETENTION.days} days."
        )
    return upload


def waiting_runs(store: Transaction, *, project: str | None = None, owner: str | None = None) -> list[StoredRun]:
    """Return the uploaded runs in the caller's projects that are not stored yet, with the ids they would get."""
    found: dict[str, StoredRun] = {}
    for stored in store.uploads.waiting(owner=owner):
        current_project = store.project_merges.current(stored.upload.project)
        for run in (
            stored.runs if project in (None, current_project) and store.caller.may_enter(current_project) else ()
        ):
            origin = _origin(stored, run)
            if current_project not in store.runs.projects_of(origin):
                run_id = digest(store.caller.organization, current_project, origin)
                found[run_id] = StoredRun(
                    replace(run, id=run_id, project=current_project), origin, stored.caller.user, ""
                )
    return list(found.values())


def withdraw(store: Transaction, origins: Collection[str]) -> None:
    """Remove the runs with these origins from the waiting uploads."""
    for stored in store.uploads.waiting() if origins else ():
        _replace_runs(store, stored, [run for run in stored.runs if _origin(stored, run) not in origins])


def scrub(store: Transaction, phrases: Collection[str], *, project: str | None, owner: str | None = None) -> None:
    """Erase phrases from the runs in the waiting uploads."""
    erase = Eraser(phrases, spares_fragments=True)
    for stored in store.uploads.waiting(owner=owner) if phrases else ():
        if project in (None, store.project_merges.current(stored.upload.project)):
            _replace_runs(store, stored, [scrubbed(run, erase) for run in stored.runs])


def _replace_runs(store: Transaction, stored: StoredUpload, runs: list[Run]) -> None:
    if runs != list(stored.runs):
        store.uploads.update(replace(stored, runs=runs))


def _origin(stored: StoredUpload, run: Run) -> str:
    """Return the origin that `store_if_new` will give an uploaded run."""
    return digest(stored.caller.user, run.id) if stored.caller.application else run.id
