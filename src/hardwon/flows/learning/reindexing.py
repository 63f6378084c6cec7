"""Indexing passages again after an upgrade has changed the terms of search. Until then most words still match."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from hardwon.core.progress import Progress, silent
from hardwon.store import Transaction

# A fraction of a second of work, for which another writer may have to wait.
_AT_ONCE = 500


def reindex(write: Callable[[], AbstractContextManager[Transaction]], progress: Progress = silent) -> None:
    done = 0
    while True:
        with write() as store:
            passages = store.rebuilds.take_passages(_AT_ONCE)
            for passage in passages:
                store.index.reindex(passage)
            left = store.rebuilds.passages_left()
        if not left:
            return
        done += len(passages)
        progress("Indexing", done, done + left)
