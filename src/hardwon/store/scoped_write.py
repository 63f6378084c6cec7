"""A write that locks only the scopes that it changes, so that other projects and users need not wait for it."""

from collections.abc import Callable
from typing import TypeVar

from hardwon.core.caller import Caller
from hardwon.store.connection import NotLockedError, Scopes
from hardwon.store.protocol import Store
from hardwon.store.transaction import Transaction

T = TypeVar("T")
# Each try may find one more scope. Learning in a project mostly needs at most the user's and the organization's too.
_SCOPED_TRIES = 3


def write_in(
    store: Store, caller: Caller, scopes: Scopes | None, work: Callable[[Transaction], T], *, dry_run: bool = False
) -> T:
    """Calls `work` in a write that locks some scopes, or with None the organization, and returns its result.

    If it reaches beyond them, it is rolled back and called again with more locked, so it must change nothing but the
    store. To take the missing lock on the way could deadlock, and what it had read by then could be out of date.
    """
    for _ in range(_SCOPED_TRIES):
        try:
            with store.write(caller, scopes, dry_run=dry_run) as transaction:
                return work(transaction)
        except NotLockedError as error:
            if scopes is None or error.scopes is None:
                break
            scopes = {*scopes, *error.scopes}
    with store.write(caller, dry_run=dry_run) as transaction:
        return work(transaction)
