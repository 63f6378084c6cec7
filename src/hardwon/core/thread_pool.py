"""Run a function over items in parallel threads."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence


def in_threads(do: Callable[[str], None], items: Sequence[str], threads: int) -> Iterator[None]:
    """Call `do` on each item in a pool of threads, and yield once for each item that finishes.

    After a failure no new item is started, and the exception is raised when the running ones have ended. Unlike an
    executor's, the threads are daemons, so that Ctrl-C does not wait for a slow model.
    """
    waiting, is_stopped = iter(items), threading.Event()
    failures: list[Exception] = []
    finished_items: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def worker() -> None:
        try:
            while not is_stopped.is_set() and (item := next(waiting, None)) is not None:
                do(item)
                finished_items.put(True)
        except Exception as error:  # noqa: BLE001 (it is raised again in the caller's thread)
            failures.append(error)
            is_stopped.set()
        finally:
            finished_items.put(False)

    for _ in range(threads):
        threading.Thread(target=worker, daemon=True).start()
    try:
        for _ in range(threads):
            while finished_items.get():
                yield
    finally:
        is_stopped.set()
    if failures:
        raise failures[0]
