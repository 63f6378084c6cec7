"""Reindex passages after an upgrade has changed how search terms are made. Most words still match in the meantime."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from hardwon.core.progress import Progress, silent
from hardwon.store import Transaction

# A fraction of a second of work, for which another writer may have to wait.
_PASSAGES_PER_TRANSACTION = 500


def reindex(write: Callable[[], AbstractContextManager[Transaction]], progress: Progress = silent) -> None:
    """Reindex all the outdated passages in short transactions, each opened by calling `write`."""
    done = 0
    while True:
        with write() as store:
            passages = store.rebuilds.take_passages(_PASSAGES_PER_TRANSACTION)
            for passage in passages:
                store.index.reindex(passage)
            left = store.rebuilds.passages_left()
        if not left:
            return
        done += len(passages)
        progress("Indexing", done, done + left)
