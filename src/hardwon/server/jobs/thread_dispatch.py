"""Dispatch on SQLite: a thread of the server learns the uploads."""

from contextlib import AbstractContextManager, nullcontext
from itertools import takewhile
from threading import Event

from hardwon.server.jobs.background_work import RETRY_SECONDS, Work
from hardwon.store import Transaction


class LocalDispatch:
    def __init__(self) -> None:
        self._wakeup = Event()

    def enqueue(self, store: Transaction, upload_id: str) -> None:
        # Waking it now is safe: the worker shares this connection, so it cannot read before the transaction ends.
        self.wake()

    def serve(self, work: Work) -> None:
        while not work.stopping.is_set():
            self._wakeup.clear()
            with work.logging_errors():
                for upload_id in takewhile(lambda _: not work.stopping.is_set(), work.unfinished()):
                    with work.logging_errors():
                        work.learn(upload_id)
            self._wakeup.wait(0 if work.stopping.is_set() else RETRY_SECONDS)

    def wake(self) -> None:
        self._wakeup.set()

    def try_lock(self, name: str) -> AbstractContextManager[bool]:
        return nullcontext(True)
