"""The server's background jobs: learning uploads, embedding, and calling the chat model."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.settings import Settings
from hardwon.flows.models.embedding import Embedding
from hardwon.server.jobs.background_work import Dispatch, Work
from hardwon.server.jobs.thread_dispatch import LocalDispatch
from hardwon.store import Store

# Compose and Kubernetes wait 10 and 30 seconds for a process to stop. Work that is interrupted is retried.
_STOP_SECONDS = 8


class Jobs:
    """A server's background jobs, with the dispatch that suits its store."""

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
        """Run the background threads while the block runs. The event that is yielded is set if they stop early."""
        work = Work(self._store, self._settings, self._embedding, self.dispatch)
        # A separate daemon thread for maintenance, so that a slow chat model delays neither uploads nor shutdown.
        learner = Thread(target=work.learn_uploads, name="hardwon-uploads", daemon=True)
        maintenance = Thread(target=work.run_maintenance, name="hardwon-maintenance", daemon=True)
        learner.start()
        maintenance.start()
        try:
            yield work.stopping
        finally:
            work.stop()
            learner.join(_STOP_SECONDS)
            maintenance.join(1)
