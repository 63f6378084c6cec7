"""The bodies of stored runs, in the database or in a bucket.

A transaction never changes the bucket: it writes a body to the database, or notes that a run is gone. Only what it
committed is then carried over. So a rollback leaves no object behind, and an outage of the bucket loses no run.
"""

from typing import TYPE_CHECKING

from hardwon.store.transaction_part import EACH, TransactionPart, each

if TYPE_CHECKING:
    from hardwon.store.s3_bucket import Bucket

# Other writers wait while so many bodies are put, one after another.
_BODIES_AT_ONCE = 16
# What S3 deletes in one request.
_DISCARDS_AT_ONCE = 1000


class RunBodies(TransactionPart):
    def organizations(self) -> list[str]:
        """Those that have something to carry over."""
        rows = self._db.execute(
            "SELECT organization FROM discarded_runs"
            " UNION SELECT organization FROM run_bodies JOIN runs ON id = run WHERE body IS NOT NULL"
        )
        return [organization for (organization,) in rows]

    def carry_some(self, bucket: "Bucket") -> bool:
        """Moves some bodies of the locked projects. False if none was left.

        The lock keeps a run from being changed or forgotten while its body is put.
        """
        organization = self._caller.organization
        # These come first: a run that was removed may have been stored again since.
        query = "SELECT run FROM discarded_runs WHERE organization = ? LIMIT ?"
        if gone := [run for (run,) in self._db.execute(query, (organization, _DISCARDS_AT_ONCE))]:
            self._require_organization_lock()
            bucket.delete(gone)
            self._db.execute(f"DELETE FROM discarded_runs WHERE run IN {EACH}", (each(gone),))
            return True
        rows = self._db.execute(
            "SELECT run, body FROM run_bodies JOIN runs ON id = run"
            f" WHERE body IS NOT NULL AND organization = ? AND (? OR project IN {EACH}) LIMIT ?",
            (organization, *self._locked_projects(), _BODIES_AT_ONCE),
        ).fetchall()
        for run, body in rows:
            bucket.put(run, body)
            self._db.execute("UPDATE run_bodies SET body = NULL WHERE run = ?", (run,))
        return bool(rows)
