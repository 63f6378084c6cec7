"""The work itself, which is the same however it is handed out."""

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
"""After the store has failed. A database restarts in about as long."""
# A chat model is asked at once after each upload. This is for one that was down, or a budget that was used up.
_CHORE_SECONDS = 300
# Chores concern every organization, and go through parts that ask for none.
_NOBODY = Caller()
# In the ledger, for the embedding that nobody asked for.
_SPENDER = "hardwon"


class Dispatch(Protocol):
    """How uploads reach a worker. The table of uploads is the truth: to hand one out twice does no harm."""

    def hand_over(self, store: Transaction, upload_id: str) -> None:
        """Within the transaction that stores the upload."""

    def serve(self, work: "Work") -> None:
        """Calls `background_work.learn` for each upload, and again after a StoreError, until the work is stopping."""

    def wake(self) -> None:
        """Has `serve` see that the work is stopping."""

    def alone(self, name: str) -> AbstractContextManager[bool]:
        """Whether no other worker is at something, and none will be meanwhile."""


class Work:
    def __init__(self, store: Store, settings: Settings, embedding: Embedding, dispatch: Dispatch) -> None:
        self.stopping = Event()
        self._store, self._settings, self._embedding, self._dispatch = store, settings, embedding, dispatch
        self._meter = Meter(store, settings)
        self._has_chores = Event()

    def stop(self) -> None:
        self.stopping.set()
        self._dispatch.wake()
        self._has_chores.set()

    def learn_uploads(self) -> None:
        try:
            self._dispatch.serve(self)
        finally:
            self.stop()

    def unfinished(self) -> list[str]:
        with self._store.read(_NOBODY) as store:
            return store.uploads.unfinished()

    def learn(self, upload_id: str) -> None:
        """Raises StoreError if it is to be tried again."""
        with self._store.read(_NOBODY) as store:
            sender = store.uploads.sender(upload_id)
        if sender is None:
            return
        context = self._context(sender)
        try:
            learn_uploads.learn(context, upload_id)
        except StoreError as error:
            logger.warning("The upload %s has to wait. %s", upload_id, error)
            self._set_back(context, upload_id)
            raise
        if self._settings.has_chat_model:
            self._has_chores.set()

    def do_chores(self) -> None:
        while not self.stopping.is_set():
            self._has_chores.clear()
            for chore in (self._prune, self._carry_runs, self._rebuild, self._embed, self._ask_model):
                with self.reporting():
                    chore()
            self._has_chores.wait(0 if self.stopping.is_set() else _CHORE_SECONDS)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Around a piece of work that is tried again if it fails."""
        try:
            yield
        except HardwonError as error:
            if not self.stopping.is_set():
                logger.warning("%s It will be tried again.", error)
        except Exception as error:  # noqa: BLE001 (a server that had lost its thread would go on taking uploads)
            logger.error("Work in the background failed, and will be tried again: %s", describe_without_message(error))

    def _set_back(self, context: Context, upload_id: str) -> None:
        """Waits out a database that is down, since nothing else can be done without it either."""
        while not self.stopping.is_set():
            try:
                learn_uploads.postpone(context, upload_id)
                return
            except StoreError:
                self.stopping.wait(RETRY_SECONDS)

    def _prune(self) -> None:
        with self._store.side_write(_NOBODY) as store:
            store.uploads.prune(now() - UPLOAD_RETENTION)

    def _carry_runs(self) -> None:
        if isinstance(self._store, StoreWithBucket):
            self._store.sync_bucket()

    def _rebuild(self) -> None:
        """After an upgrade that changes the rules."""
        with self._store.read(_NOBODY) as store:
            organizations = store.rebuilds.organizations()
        for organization in organizations:
            with self.reporting(), self._dispatch.alone(f"rebuilding {organization}") as is_alone:
                if is_alone and not self.stopping.is_set():
                    done = rebuilding.rebuild_if_outdated(
                        self._context(Caller(user=_SPENDER, organization=organization))
                    )
                    if done.runs:
                        logger.info("Rebuilt the records of %s from %d runs.", organization, done.runs)

    def _embed(self) -> None:
        """What no upload has taken care of, as after an outage of the model's endpoint or a change of model."""
        with self._store.read(_NOBODY) as store:
            organizations = store.uploads.organizations()
        for organization in organizations:
            with self.reporting(), self._dispatch.alone(f"embedding {organization}") as is_alone:
                if is_alone and not self.stopping.is_set():
                    self._embedding.embed_missing(Caller(user=_SPENDER, organization=organization))

    def _ask_model(self) -> None:
        with self._store.read(_NOBODY) as store:
            owners = store.uploads.awaiting_model() if self._settings.has_chat_model else []
        for owner in owners:
            # Two workers at one backlog would pay twice.
            with self.reporting(), self._dispatch.alone(digest(owner.organization, owner.user)) as is_alone:
                if is_alone and not self.stopping.is_set() and (model := MeteredChat.of(self._meter, owner, "")):
                    report = Report()
                    process_with_model(self._context(owner), model, (), report, lambda *_: None, estimate=False)
                    for skipped in report.skipped:
                        logger.warning("%s", skipped.reason)

    def _context(self, caller: Caller) -> Context:
        return Context.served(self._store, self._settings, self._embedding, caller, "")
