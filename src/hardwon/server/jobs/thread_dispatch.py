"""On SQLite, a thread of the server learns its uploads."""

from contextlib import AbstractContextManager, nullcontext
from itertools import takewhile
from threading import Event

from hardwon.server.jobs.background_work import RETRY_SECONDS, Work
from hardwon.store import Transaction


class LocalDispatch:
    def __init__(self) -> None:
        self._has_news = Event()

    def hand_over(self, store: Transaction, upload_id: str) -> None:
        # The worker shares this connection, so it cannot look before the transaction has ended.
        self.wake()

    def serve(self, work: Work) -> None:
        while not work.stopping.is_set():
            self._has_news.clear()
            with work.reporting():
                for upload_id in takewhile(lambda _: not work.stopping.is_set(), work.unfinished()):
                    with work.reporting():
                        work.learn(upload_id)
            self._has_news.wait(0 if work.stopping.is_set() else RETRY_SECONDS)

    def wake(self) -> None:
        self._has_news.set()

    def alone(self, name: str) -> AbstractContextManager[bool]:
        return nullcontext(True)
