"""Doing some things at once."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence


def in_threads(do: Callable[[str], None], items: Sequence[str], threads: int) -> Iterator[None]:
    """Yields as each item is done. After a failure no other is begun, and it is raised once those under way end.

    The threads are daemons, unlike an executor's, so that Ctrl-C does not wait for a slow model.
    """
    waiting, is_stopped = iter(items), threading.Event()
    failures: list[Exception] = []
    is_more: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def serve() -> None:
        try:
            while not is_stopped.is_set() and (item := next(waiting, None)) is not None:
                do(item)
                is_more.put(True)
        except Exception as error:  # noqa: BLE001 (it is raised again in the caller's thread)
            failures.append(error)
            is_stopped.set()
        finally:
            is_more.put(False)

    for _ in range(threads):
        threading.Thread(target=serve, daemon=True).start()
    try:
        for _ in range(threads):
            while is_more.get():
                yield
    finally:
        is_stopped.set()
    if failures:
        raise failures[0]
