"""Learn uploads and run periodic maintenance. This is the same for every way of dispatching uploads."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Event
from typing import Protocol

from hardwon.core.caller import Caller
from hardwon.core.errors import HardwonError, StoreError, describe_without_message
from hardwon.core.hashing import digest
from hardwon.core.settings import Settings
from hardwon.core.times import now
from hardwon.core.upload import UPLOAD_RETENTION
from hardwon.flows.context import Context
from hardwon.flows.learning import rebuilding
from hardwon.flows.learning.report import Report
from hardwon.flows.models.embedding import Embedding
from hardwon.flows.models.lessons import process_with_model
from hardwon.flows.models.metering import Meter, MeteredChat
from hardwon.flows.serving import learn_uploads
from hardwon.store import Store, Transaction
from hardwon.store.with_bucket import StoreWithBucket

logger = logging.getLogger("hardwon")
RETRY_SECONDS = 2
"""How long to wait after the store has failed. A database takes about as long to restart."""
# The chat model is called right after each upload. This interval is for retries after an outage or an exhausted budget.
_MAINTENANCE_SECONDS = 300
# Maintenance covers every organization, and uses parts of the store that do not filter by caller.
_SYSTEM_CALLER = Caller()
# The user under whom spending is recorded when no real user asked for the work.
_SYSTEM_USER = "hardwon"


class Dispatch(Protocol):
    """Delivers uploads to a worker. The uploads table is the source of truth, so delivering one twice is harmless."""

    def enqueue(self, store: Transaction, upload_id: str) -> None:
        """Queue an upload, inside the transaction that stores it."""

    def serve(self, work: "Work") -> None:
        """Call `work.learn` for each upload, retrying after a StoreError, until `work.stopping` is set."""

    def wake(self) -> None:
        """Wake `serve`, so that it notices `work.stopping`."""

    def try_lock(self, name: str) -> AbstractContextManager[bool]:
        """Try to take a named lock that all workers share, without waiting. Yield whether that succeeded."""


class Work:
    """The background work of one process. `learn_uploads` and `run_maintenance` each run in a thread until `stop`."""

    def __init__(self, store: Store, settings: Settings, embedding: Embedding, dispatch: Dispatch) -> None:
        self.stopping = Event()
        self._store, self._settings, self._embedding, self._dispatch = store, settings, embedding, dispatch
        self._meter = Meter(store, settings)
        self._maintenance_due = Event()

    def stop(self) -> None:
        self.stopping.set()
        self._dispatch.wake()
        self._maintenance_due.set()

    def learn_uploads(self) -> None:
        try:
            self._dispatch.serve(self)
        finally:
            self.stop()

    def unfinished(self) -> list[str]:
        """Return the ids of the uploads that have yet to be learned."""
        with self._store.read(_SYSTEM_CALLER) as store:
            return store.uploads.unfinished()

    def learn(self, upload_id: str) -> None:
        """Learn one upload as its sender. Raises StoreError if it should be retried."""
        with self._store.read(_SYSTEM_CALLER) as store:
            sender = store.uploads.sender(upload_id)
        if sender is None:
            return
        context = self._context(sender)
        try:
            learn_uploads.learn(context, upload_id)
        except StoreError as error:
            logger.warning("The upload %s has to wait. %s", upload_id, error)
            self._postpone(context, upload_id)
            raise
        if self._settings.has_chat_model:
            self._maintenance_due.set()

    def run_maintenance(self) -> None:
        """Run the maintenance tasks at intervals, and after each upload if there is a chat model."""
        while not self.stopping.is_set():
            self._maintenance_due.clear()
            for task in (self._prune, self._sync_bucket, self._rebuild, self._embed, self._ask_model):
                with self.logging_errors():
                    task()
            self._maintenance_due.wait(0 if self.stopping.is_set() else _MAINTENANCE_SECONDS)

    @contextmanager
    def logging_errors(self) -> Iterator[None]:
        """Log an error instead of raising it. Use this around work that will be retried."""
        try:
            yield
        except HardwonError as error:
            if not self.stopping.is_set():
                logger.warning("%s It will be tried again.", error)
        except Exception as error:  # noqa: BLE001 (if the thread died, the server would keep taking uploads)
            logger.error("Work in the background failed, and will be tried again: %s", describe_without_message(error))

    def _postpone(self, context: Context, upload_id: str) -> None:
        """Postpone an upload, retrying while the database is down, since nothing else can be done then either."""
        while not self.stopping.is_set():
            try:
                learn_uploads.postpone(context, upload_id)
                return
            except StoreError:
                self.stopping.wait(RETRY_SECONDS)

    def _prune(self) -> None:
        with self._store.side_write(_SYSTEM_CALLER) as store:
            store.uploads.prune(now() - UPLOAD_RETENTION)

    def _sync_bucket(self) -> None:
        if isinstance(self._store, StoreWithBucket):
            self._store.sync_bucket()

    def _rebuild(self) -> None:
        """Rebuild each organization's records if an upgrade has changed the rules."""
        with self._store.read(_SYSTEM_CALLER) as store:
            organizations = store.rebuilds.organizations()
        for organization in organizations:
            with self.logging_errors(), self._dispatch.try_lock(f"rebuilding {organization}") as has_lock:
                if has_lock and not self.stopping.is_set():
                    done = rebuilding.rebuild_if_outdated(
                        self._context(Caller(user=_SYSTEM_USER, organization=organization))
                    )
                    if done.runs:
                        logger.info("Rebuilt the records of %s from %d runs.", organization, done.runs)

    def _embed(self) -> None:
        """Embed what still lacks a vector, as after an outage of the model's endpoint or a change of model."""
        with self._store.read(_SYSTEM_CALLER) as store:
            organizations = store.uploads.organizations()
        for organization in organizations:
            with self.logging_errors(), self._dispatch.try_lock(f"embedding {organization}") as has_lock:
                if has_lock and not self.stopping.is_set():
                    self._embedding.embed_missing(Caller(user=_SYSTEM_USER, organization=organization))

    def _ask_model(self) -> None:
        with self._store.read(_SYSTEM_CALLER) as store:
            owners = store.uploads.awaiting_model() if self._settings.has_chat_model else []
        for owner in owners:
            # Two workers on one backlog would pay for the same calls twice.
            with self.logging_errors(), self._dispatch.try_lock(digest(owner.organization, owner.user)) as has_lock:
                if has_lock and not self.stopping.is_set() and (model := MeteredChat.of(self._meter, owner, "")):
                    report = Report()
                    process_with_model(self._context(owner), model, (), report, lambda *_: None, estimate=False)
                    for skipped in report.skipped:
                        logger.warning("%s", skipped.reason)

    def _context(self, caller: Caller) -> Context:
        return Context.served(self._store, self._settings, self._embedding, caller, "")
