"""What a server does after it has answered: learning uploads, embedding, and asking the chat model."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.settings import Settings
from hardwon.flows.models.embedding import Embedding
from hardwon.server.jobs.background_work import Dispatch, Work
from hardwon.server.jobs.thread_dispatch import LocalDispatch
from hardwon.store import Store

# Compose and Kubernetes wait 10 and 30 seconds for a process to stop. What is cut off is done again.
_STOP_SECONDS = 8


class Jobs:
    def __init__(self, store: Store, settings: Settings, embedding: Embedding) -> None:
        self._store, self._settings, self._embedding = store, settings, embedding
        self.dispatch: Dispatch
        if settings.database_url:
            with requiring_extra("postgres", "Sharing work through PostgreSQL"):
                from hardwon.server.jobs.postgres_dispatch import SharedDispatch

            self.dispatch = SharedDispatch(store, settings.database_url)
        else:
            self.dispatch = LocalDispatch()

    @contextmanager
    def working(self) -> Iterator[Event]:
        """Works in the background meanwhile. The event is set if the work breaks off by itself."""
        work = Work(self._store, self._settings, self._embedding, self.dispatch)
        # A slow chat model must hold up neither the uploads nor the end of the process.
        learner = Thread(target=work.learn_uploads, name="hardwon-uploads", daemon=True)
        chores = Thread(target=work.do_chores, name="hardwon-chores", daemon=True)
        learner.start()
        chores.start()
        try:
            yield work.stopping
        finally:
            work.stop()
            learner.join(_STOP_SECONDS)
            chores.join(1)
