"""Run a write that locks only the scopes that it changes, so that other projects and users need not wait."""

from collections.abc import Callable
from typing import TypeVar

from hardwon.core.caller import Caller
from hardwon.store.connection import NotLockedError, Scopes
from hardwon.store.protocol import Store
from hardwon.store.transaction import Transaction

T = TypeVar("T")
# Each attempt may find one more scope to lock. Learning in a project seldom needs more than the user's and the
# organization's as well.
_SCOPED_TRIES = 3


def write_in(
    store: Store, caller: Caller, scopes: Scopes | None, work: Callable[[Transaction], T], *, dry_run: bool = False
) -> T:
    """Call `work` in a write that locks `scopes`, or the organization if that is None, and return its result.

    If `work` needs another scope, it is rolled back and called again with more locks, so it must have no side effects
    outside the store. Taking the missing lock midway could deadlock, and what `work` had read could be out of date.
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
