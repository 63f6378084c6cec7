"""Apply the server's changes to the replica, and erase the records that the server has removed."""

import logging
from base64 import b64decode
from collections.abc import Iterable, Mapping

from hardwon.core import private_files
from hardwon.core.errors import StoreError
from hardwon.core.evidence import IndexKeys
from hardwon.core.feed import FeedPage
from hardwon.remote.replica import TeamReplica, TokenStatus
from hardwon.signals import tombstone_hashes
from hardwon.store import Transaction
from hardwon.store.replica_state import Feed, FeedScopes

logger = logging.getLogger("hardwon")
# While this file exists, the replica's database may still hold the bytes of erased records.
_UNWIPED = "unwiped"


def apply_page(replica: TeamReplica, feed: Feed, cursor: str, page: FeedPage) -> None:
    """Apply the page of changes that the server returned for a cursor.

    The page is dropped if another process has moved the cursor meanwhile, since that process's page may be newer.
    """
    if not feed.end_user:
        holdouts = replica.token_status.holdouts | {page.project: page.holdout}
        replica.save_token_status(TokenStatus(page.caller, holdouts))
    if page.cursor == cursor and not page.vectors:
        return
    is_shared_feed = not feed.end_user
    scopes = FeedScopes(
        page.caller.user, (feed.project, page.project) if is_shared_feed else (), has_wider=is_shared_feed
    )
    with replica.store.write(replica.admin) as store, store.replica_state.copying():
        if store.replica_state.cursor(feed) != cursor:
            return
        gone = set(store.replica_state.among(scopes, page.removed))
        if page.span:
            gone.update(store.replica_state.between(scopes, page.span.after, page.span.last))
        gone -= {entry.record.id for entry in page.entries}
        if gone or page.has_forgotten:
            _erase(replica, store, gone, may_be_quoted=page.has_forgotten)
        # Promotion uses these tombstones to remove erased records from rules files.
        store.tombstones.add(map(tombstone_hashes.of_record, page.erased))
        for entry in page.entries:
            store.records.put(entry.record)
            store.index.file(entry.record, entry.cues)
        _put_vectors(store, page.model, page.vectors)
        if is_shared_feed:
            store.replica_state.set_merges(page.merges)
            store.replica_state.set_census(page.project, page.census)
        if page.is_restart:
            store.replica_state.forget_logs()
        store.replica_state.follow(feed, page.cursor)
    if page.is_restart:
        logger.warning(
            "The store at %s was restored or replaced, or has changed much. The replica is filled again, "
            "and `hardwon learn` will send logs again.",
            replica.login.url,
        )


def erase_all(replica: TeamReplica) -> None:
    """Erase every record after the token is refused, along with logged briefings that were not yet reported."""
    with replica.store.write(replica.admin) as store, store.replica_state.copying():
        if held := store.replica_state.everything():
            _erase(replica, store, held, may_be_quoted=True)
        for feed in store.replica_state.feeds():
            store.replica_state.follow(feed, "")
    wipe(replica)


def erase_project(replica: TeamReplica, project: str) -> None:
    """Stop following a project, and erase its records and conversations."""
    with replica.store.write(replica.admin) as store, store.replica_state.copying():
        names = (project, store.project_merges.current(project))
        _erase(replica, store, store.replica_state.between(FeedScopes(projects=names)), may_be_quoted=False)
        for feed in (feed for feed in store.replica_state.feeds() if feed.project in names):
            store.replica_state.leave(feed)
        for name in names:
            store.conversations.remove(project=name)
            store.replica_state.drop_checkpoints(name)
        store.replica_state.forget_logs()
    wipe(replica)


def is_wiped(replica: TeamReplica) -> bool:
    """Return whether the database file is free of the bytes of erased records."""
    return not (replica.folder / _UNWIPED).exists()


def wipe(replica: TeamReplica) -> None:
    """Remove the bytes of erased records from the database file.

    If another process is reading the file, this is left for the next call.
    """
    if is_wiped(replica):
        return
    (replica.folder / _UNWIPED).unlink(missing_ok=True)
    is_done = False
    try:
        replica.store.wipe()
        is_done = True
    except StoreError as error:
        logger.info("%s", error)
    finally:
        if not is_done:
            private_files.write(replica.folder / _UNWIPED)


def _erase(replica: TeamReplica, store: Transaction, ids: Iterable[str], *, may_be_quoted: bool) -> None:
    """Delete records. If `may_be_quoted`, also drop the logged text and the checkpoints that could quote them."""
    private_files.write(replica.folder / _UNWIPED)
    for record in store.records.get(ids):
        store.index.file(record, IndexKeys())
        store.records.remove(record)
    if may_be_quoted:  # The server keeps its own copy of the checkpoints, with the erased text removed.
        store.conversations.drop_text(None)
        store.replica_state.drop_checkpoints()


def _put_vectors(store: Transaction, model: str, vectors: Mapping[str, str | None]) -> None:
    if vectors:
        import numpy as np

        plain = {key: None if text is None else np.frombuffer(b64decode(text), "<f4") for key, text in vectors.items()}
        store.vectors.put(model, plain)
