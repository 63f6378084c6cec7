"""Move the bodies of stored runs from the database to a bucket.

A transaction that stores or removes a run changes only the database: it writes the body there, or records that the run
is gone. The bucket is updated after the commit. So a rollback leaves no object behind, and an outage of the bucket
loses no run.
"""

from typing import TYPE_CHECKING

from hardwon.store.transaction_part import EACH, TransactionPart, each

if TYPE_CHECKING:
    from hardwon.store.s3_bucket import Bucket

# Small, because other writers wait while a batch of bodies is uploaded one by one.
_UPLOAD_BATCH = 16
# The most objects that S3 deletes in one request.
_DELETE_BATCH = 1000


class RunBodies(TransactionPart):
    def organizations(self) -> list[str]:
        """Return the organizations that have bodies to upload or to delete from the bucket."""
        rows = self._db.execute(
            "SELECT organization FROM discarded_runs"
            " UNION SELECT organization FROM run_bodies JOIN runs ON id = run WHERE body IS NOT NULL"
        )
        return [organization for (organization,) in rows]

    def sync_batch(self, bucket: "Bucket") -> bool:
        """Delete one batch of removed runs from the bucket, or upload one batch of the locked projects' bodies.

        Return False if there was nothing to do. The lock keeps a run from being changed or forgotten during its upload.
        """
        organization = self._caller.organization
        # Delete before uploading, since a removed run may have been stored again.
        query = "SELECT run FROM discarded_runs WHERE organization = ? LIMIT ?"
        if removed := [run for (run,) in self._db.execute(query, (organization, _DELETE_BATCH))]:
            self._require_organization_lock()
            bucket.delete(removed)
            self._db.execute(f"DELETE FROM discarded_runs WHERE run IN {EACH}", (each(removed),))
            return True
        rows = self._db.execute(
            "SELECT run, body FROM run_bodies JOIN runs ON id = run"
            f" WHERE body IS NOT NULL AND organization = ? AND (? OR project IN {EACH}) LIMIT ?",
            (organization, *self._locked_projects(), _UPLOAD_BATCH),
        ).fetchall()
        for run, body in rows:
            bucket.put(run, body)
            self._db.execute("UPDATE run_bodies SET body = NULL WHERE run = ?", (run,))
        return bool(rows)
