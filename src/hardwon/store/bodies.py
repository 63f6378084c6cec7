"""The bodies of stored runs, in the database or in a bucket.

A transaction never changes the bucket: it writes a body to the database, or notes that a run is gone. Only what it
committed is then carried over. So a rollback leaves no object behind, and an outage of the bucket loses no run.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hardwon.core.caller import Caller
from hardwon.core.errors import StoreError
from hardwon.store.part import EACH, Part, each

if TYPE_CHECKING:
    from hardwon.core.record import Record
    from hardwon.store.bucket import Bucket
    from hardwon.store.protocol import Store
    from hardwon.store.transaction import Transaction

logger = logging.getLogger("hardwon")
# The organization's other writers wait while so many bodies are put, one after another.
_BODIES_AT_ONCE = 16
# What S3 deletes in one request.
_DISCARDS_AT_ONCE = 1000


class Bodies(Part):
    def organizations(self) -> list[str]:
        """Those that have something to carry over."""
        rows = self._db.execute(
            "SELECT organization FROM discarded_runs"
            " UNION SELECT organization FROM run_bodies JOIN runs ON id = run WHERE body IS NOT NULL"
        )
        return [organization for (organization,) in rows]

    def carry_some(self, bucket: "Bucket") -> bool:
        """False if nothing was left. No other writer is at work, so no body is put after its run was forgotten."""
        organization = self._caller.organization
        # These come first: a run that was removed may have been stored again since.
        query = "SELECT run FROM discarded_runs WHERE organization = ? LIMIT ?"
        if gone := [run for (run,) in self._db.execute(query, (organization, _DISCARDS_AT_ONCE))]:
            bucket.delete(gone)
            self._db.execute(f"DELETE FROM discarded_runs WHERE run IN {EACH}", (each(gone),))
            return True
        rows = self._db.execute(
            "SELECT run, body FROM run_bodies JOIN runs ON id = run"
            " WHERE body IS NOT NULL AND organization = ? LIMIT ?",
            (organization, _BODIES_AT_ONCE),
        ).fetchall()
        for run, body in rows:
            bucket.put(run, body)
            self._db.execute("UPDATE run_bodies SET body = NULL WHERE run = ?", (run,))
        return bool(rows)


class StoreWithBucket:
    """A `Store` that keeps the bodies of its runs in a bucket."""

    def __init__(self, store: "Store", bucket: "Bucket") -> None:
        self.home, self.name = store.home, store.name
        self._store, self._bucket = store, bucket

    @contextmanager
    def read(self, caller: Caller) -> Iterator["Transaction"]:
        with self._store.read(caller) as transaction:
            yield self._joined(transaction)

    @contextmanager
    def write(self, caller: Caller, *, rehearsal: bool = False) -> Iterator["Transaction"]:
        with self._store.write(caller, rehearsal=rehearsal) as transaction:
            yield self._joined(transaction)
        if transaction.runs.have_changed and not rehearsal:
            try:
                self._carry_for(caller.organization)
            except StoreError as error:
                logger.warning("%s Until it can be used, new runs stay in the database.", error)

    @contextmanager
    def write_aside(self, caller: Caller) -> Iterator["Transaction"]:
        with self._store.write_aside(caller) as transaction:
            yield self._joined(transaction)

    def note_use(self, caller: Caller, records: Iterable["Record"]) -> None:
        self._store.note_use(caller, records)

    def wipe(self) -> None:
        try:
            self.carry()
        except StoreError as error:
            raise StoreError(
                f"It is forgotten, but the bucket holds its text until a worker or the next `learn` gets there. {error}"
            ) from error
        finally:
            self._store.wipe()

    def close(self) -> None:
        self._store.close()

    def carry(self) -> None:
        """Whatever a crash or an outage has left, and what was stored before there was a bucket."""
        with self._store.read(Caller()) as transaction:
            organizations = transaction.bodies.organizations()
        for organization in organizations:
            self._carry_for(organization)

    def _carry_for(self, organization: str) -> None:
        is_more = True
        while is_more:
            with self._store.write(Caller(organization=organization)) as transaction:
                is_more = transaction.bodies.carry_some(self._bucket)

    def _joined(self, transaction: "Transaction") -> "Transaction":
        transaction.runs.bucket = self._bucket
        return transaction
