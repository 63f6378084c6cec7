"""A store that moves the bodies of its runs to a bucket after each commit."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hardwon.core.caller import Caller
from hardwon.core.errors import StoreError
from hardwon.core.record import Record
from hardwon.store.connection import Scopes
from hardwon.store.protocol import Store
from hardwon.store.scoped_write import write_in
from hardwon.store.transaction import Transaction

if TYPE_CHECKING:
    from hardwon.store.s3_bucket import Bucket

logger = logging.getLogger("hardwon")


class StoreWithBucket:
    """A wrapper around a `Store` that keeps the bodies of its runs in a bucket."""

    def __init__(self, store: Store, bucket: "Bucket") -> None:
        self.home, self.name = store.home, store.name
        self._store, self._bucket = store, bucket

    @contextmanager
    def read(self, caller: Caller) -> Iterator[Transaction]:
        with self._store.read(caller) as transaction:
            yield self._attach_bucket(transaction)

    @contextmanager
    def write(self, caller: Caller, scopes: Scopes | None = None, *, dry_run: bool = False) -> Iterator[Transaction]:
        with self._store.write(caller, scopes, dry_run=dry_run) as transaction:
            yield self._attach_bucket(transaction)
        if transaction.runs.have_changed and not dry_run:
            try:
                self._sync_organization(caller.organization, scopes)
            except StoreError as error:
                logger.warning("%s Until it can be used, new runs stay in the database.", error)

    @contextmanager
    def side_write(self, caller: Caller) -> Iterator[Transaction]:
        with self._store.side_write(caller) as transaction:
            yield self._attach_bucket(transaction)

    def note_use(self, caller: Caller, records: Iterable[Record]) -> None:
        self._store.note_use(caller, records)

    def wipe(self) -> None:
        try:
            self.sync_bucket()
        except StoreError as error:
            raise StoreError(
                f"It is forgotten, but the bucket holds its text until a worker or the next `learn` gets there. {error}"
            ) from error
        finally:
            self._store.wipe()

    def close(self) -> None:
        self._store.close()

    def sync_bucket(self) -> None:
        """Do the uploads and deletions that are pending after a crash, an outage or the addition of a bucket."""
        with self._store.read(Caller()) as transaction:
            organizations = transaction.run_bodies.organizations()
        for organization in organizations:
            self._sync_organization(organization)

    def _sync_organization(self, organization: str, scopes: Scopes | None = None) -> None:
        caller, has_more = Caller(organization=organization), True
        while has_more:
            has_more = write_in(self._store, caller, scopes, lambda store: store.run_bodies.sync_batch(self._bucket))

    def _attach_bucket(self, transaction: Transaction) -> Transaction:
        transaction.runs.bucket = self._bucket
        return transaction
