"""Dispatch on PostgreSQL: any number of workers share the uploads through the procrastinate job queue."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from procrastinate import App, PsycopgConnector, RetryStrategy, SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException

from hardwon.core.caller import Caller
from hardwon.core.errors import StoreError
from hardwon.server.jobs.background_work import RETRY_SECONDS, Work
from hardwon.server.jobs.queue_schema import migrate, raw
from hardwon.store import Store, Transaction
from hardwon.store.postgres.connection import lock_number
from hardwon.store.postgres.database import Database
from hardwon.store.uploads import UNFINISHED

logger = logging.getLogger("hardwon")
_TASK, _QUEUE = "hardwon.learn_upload", "uploads"
# Mistaking a live worker for dead only repeats some work, so a few missed heartbeats are enough.
_HEARTBEAT_SECONDS, _DEAD_SECONDS = 1.5, 6
_REQUEUE_SECONDS = 2
_STOP_POLL_SECONDS = 0.1
# Finds unfinished uploads that have no job. A job that has run for ten minutes does not count: its worker is stuck, or
# could not report that it ended.
_WITHOUT_JOB = f"""
SELECT id FROM uploads WHERE {UNFINISHED} AND NOT EXISTS (
    SELECT FROM procrastinate_jobs AS job WHERE args ->> 'upload_id' = uploads.id AND (status = 'todo' OR EXISTS (
        SELECT FROM procrastinate_events WHERE job_id = job.id AND at > now() - interval '10 minutes'
    ))
) ORDER BY received
"""
_CONNECTION_ERRORS = (ConnectorException, psycopg.OperationalError, StoreError)


class SharedDispatch:
    def __init__(self, store: Store, url: str) -> None:
        self._store, self._database = store, Database(url)
        # This app is never opened: each job is inserted through its upload's own connection.
        self._sender = App(connector=SyncPsycopgConnector())
        migrate(store)

    def enqueue(self, store: Transaction, upload_id: str) -> None:
        try:
            self._sender.configure_task(_TASK, queue=_QUEUE, connection=raw(store)).defer(upload_id=upload_id)
        except ConnectorException as error:
            raise StoreError(f"Cannot queue an upload in {self._store.name}: {error.__cause__}") from error

    def serve(self, work: Work) -> None:
        while not work.stopping.is_set():
            try:
                # psycopg cannot use Windows' default loop.
                with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                    runner.run(self._serve(work))
            except _CONNECTION_ERRORS as error:
                logger.warning("The worker has lost %s, and will try again: %s", self._store.name, _cause(error))
            work.stopping.wait(RETRY_SECONDS)

    def wake(self) -> None:
        """Do nothing: the event loop polls `work.stopping` itself."""

    @contextmanager
    def try_lock(self, name: str) -> Iterator[bool]:
        """Try to take an advisory lock. It belongs to a connection, so it is released if the process dies."""
        with self._database.translate_errors(), self._database.connect() as connection:
            [(is_held,)] = connection.execute("SELECT pg_try_advisory_lock(%s)", [lock_number(name)])
            yield is_held

    async def _serve(self, work: Work) -> None:
        """Run a procrastinate worker until `work.stopping` is set or it gives up on an unreachable database."""
        options = {name: value for name, value in self._database.options.items() if name != "autocommit"}
        app = App(connector=PsycopgConnector(kwargs=options, min_size=1, max_size=3, timeout=_DEAD_SECONDS))

        @app.task(name=_TASK, queue=_QUEUE, retry=RetryStrategy(wait=RETRY_SECONDS, retry_exceptions=[StoreError]))
        def learn(upload_id: str) -> None:
            work.learn(upload_id)

        async with app.open_async():
            worker = app.run_worker_async(
                queues=[_QUEUE],
                delete_jobs="always",
                install_signal_handlers=False,
                fetch_job_polling_interval=RETRY_SECONDS,
                update_heartbeat_interval=_HEARTBEAT_SECONDS,
            )
            tasks = [asyncio.create_task(part) for part in (worker, self._requeue_stalled(app), _until_stopping(work))]
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for task in done:
                task.result()

    async def _requeue_stalled(self, app: App) -> None:
        """Keep requeueing the jobs of dead workers, and uploads that have no job."""
        while True:
            for job in await app.job_manager.get_stalled_jobs(queue=_QUEUE, seconds_since_heartbeat=_DEAD_SECONDS):
                try:
                    await app.job_manager.retry_job(job)
                except ConnectorException as error:
                    # procrastinate raises this when another worker was first.
                    if not isinstance(error.__cause__, psycopg.errors.RaiseException):
                        raise
            await asyncio.to_thread(self._queue_those_without_job)
            await asyncio.sleep(_REQUEUE_SECONDS)

    def _queue_those_without_job(self) -> None:
        """Queue unfinished uploads that have no job, such as those of a store that was moved from SQLite."""
        with self._store.side_write(Caller()) as store:
            for (upload_id,) in raw(store).execute(_WITHOUT_JOB).fetchall():
                self.enqueue(store, upload_id)


async def _until_stopping(work: Work) -> None:
    while not work.stopping.is_set():
        await asyncio.sleep(_STOP_POLL_SECONDS)


def _cause(error: BaseException) -> str:
    return str(error.__cause__ or error).partition("\n")[0]
