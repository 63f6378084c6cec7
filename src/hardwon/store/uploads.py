"""Storage for uploads: the runs that a server has accepted but not yet learned, and later the result of learning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
import zstandard

from hardwon.core.caller import Caller, Role
from hardwon.core.run import Run
from hardwon.core.upload import Upload, UploadState
from hardwon.store.connection import side_write_lock
from hardwon.store.transaction_part import TransactionPart, to_text

UNFINISHED = f"state IN ('{UploadState.WAITING}', '{UploadState.EMBEDDING}')"
"""The SQL condition for uploads that a worker has yet to finish."""


@dataclass(frozen=True, slots=True)
class StoredUpload:
    """An upload's status, with all that a worker needs to process it."""

    upload: Upload
    caller: Caller
    """The sender. The runs are learned with this caller's identity and permissions."""
    runs: Sequence[Run]
    """The runs that have yet to be learned."""
    ask_model: bool = True
    tries: int = 0
    """How many times a worker has started on the upload since it last made progress."""


class UploadTable(TransactionPart):
    def add(self, stored: StoredUpload) -> None:
        upload, caller = stored.upload, self._caller
        caller.require(Role.WRITER, upload.project)
        self._db.execute(
            "INSERT INTO uploads (id, organization, owner, project, caller, received, state, tries, body, report)"
            " VALUES (:id, :organization, :owner, :project, :caller, :received, :state, :tries, :body, :report)",
            {
                **_mutable_columns(stored),
                "organization": caller.organization,
                "owner": caller.user,
                "project": upload.project,
                "caller": msgspec.json.encode(caller).decode(),
                "received": to_text(upload.received),
            },
        )

    def update(self, stored: StoredUpload) -> None:
        self._caller.require(Role.WRITER)
        self._db.execute(
            "UPDATE uploads SET state = :state, tries = :tries, finished = :finished, body = :body, report = :report"
            " WHERE id = :id AND organization = :organization",
            {
                **_mutable_columns(stored),
                "finished": to_text(stored.upload.finished),
                "organization": self._caller.organization,
            },
        )

    def count_try(self, upload_id: str) -> None:
        """Record that a worker is starting on an upload."""
        query = "UPDATE uploads SET tries = tries + 1 WHERE id = ? AND organization = ?"
        self._db.execute(query, (upload_id, self._caller.organization))

    def status(self, upload_id: str) -> Upload | None:
        """Return an upload's status, or None unless the caller is its sender, their application or an administrator."""
        caller = self._caller
        query = "SELECT project, caller, report FROM uploads WHERE id = ? AND organization = ?"
        row = self._db.execute(query, (upload_id, caller.organization)).fetchone()
        if row is None or not caller.may_enter(row["project"]):
            return None
        sender = msgspec.json.decode(row["caller"], type=Caller)
        may_see = caller.role is Role.ADMIN or caller.user in (sender.user, sender.application)
        return msgspec.json.decode(row["report"], type=Upload) if may_see else None

    def waiting(self, *, project: str | None = None, owner: str | None = None) -> Iterator[StoredUpload]:
        """Return the organization's uploads that still hold runs. No upload can be added until the transaction ends."""
        self._db.acquire_lock(side_write_lock(self._caller.organization))
        rows = self._db.execute(
            "SELECT id, project, owner FROM uploads WHERE state = ? AND organization = ? ORDER BY received",
            (UploadState.WAITING, self._caller.organization),
        ).fetchall()
        ids = (row["id"] for row in rows if project in (None, row["project"]) and owner in (None, row["owner"]))
        return filter(None, map(self.get, ids))

    def remove(self, *, project: str = "", owner: str = "") -> None:
        """Delete all the uploads of a project or a user, whatever their state."""
        self._caller.require(Role.WRITER)
        self._db.acquire_lock(side_write_lock(self._caller.organization))
        query = "DELETE FROM uploads WHERE organization = ? AND (project = ? OR owner = ?)"
        self._db.execute(query, (self._caller.organization, project, owner))

    # The methods below are for workers, which serve every organization, so they do not filter by the caller.

    def get(self, upload_id: str) -> StoredUpload | None:
        row = self._db.execute("SELECT * FROM uploads WHERE id = ?", (upload_id,)).fetchone()
        if row is None:
            return None
        runs, ask_model = _unpack(row["body"]) if row["body"] else ((), False)
        upload = msgspec.json.decode(row["report"], type=Upload)
        return StoredUpload(upload, msgspec.json.decode(row["caller"], type=Caller), runs, ask_model, row["tries"])

    def sender(self, upload_id: str) -> Caller | None:
        """Return the sender of an unfinished upload, or None if it is finished or unknown."""
        row = self._db.execute(f"SELECT caller FROM uploads WHERE id = ? AND {UNFINISHED}", (upload_id,)).fetchone()
        return msgspec.json.decode(row["caller"], type=Caller) if row else None

    def unfinished(self) -> list[str]:
        """Return the ids of the unfinished uploads, oldest first."""
        return [key for (key,) in self._db.execute(f"SELECT id FROM uploads WHERE {UNFINISHED} ORDER BY received")]

    def counts(self) -> dict[UploadState, int]:
        """Return the number of uploads in each state."""
        rows = self._db.execute("SELECT state, count(*) FROM uploads GROUP BY state")
        return dict.fromkeys(UploadState, 0) | {UploadState(state): number for state, number in rows}

    def prune(self, finished_before: datetime) -> None:
        self._db.execute("DELETE FROM uploads WHERE finished < ?", (to_text(finished_before),))

    def organizations(self) -> list[str]:
        """Return every organization that has a token on this server."""
        return [name for (name,) in self._db.execute("SELECT DISTINCT organization FROM tokens ORDER BY organization")]

    def awaiting_model(self) -> list[Caller]:
        """Return a caller for each owner of runs that wait for a chat model: that of their last upload, or a writer."""
        rows = self._db.execute(
            "SELECT organization, owner, (SELECT caller FROM uploads"
            " WHERE organization = owners.organization AND owner = owners.owner ORDER BY received DESC LIMIT 1)"
            " FROM (SELECT DISTINCT organization, owner FROM backlog JOIN runs ON id = run) AS owners"
        )
        return [
            msgspec.json.decode(last, type=Caller)
            if last
            else Caller(user=owner, organization=organization, role=Role.WRITER)
            for organization, owner, last in rows
        ]


def _mutable_columns(stored: StoredUpload) -> dict[str, object]:
    """Return an upload's id and the columns that both `add` and `update` write."""
    return {
        "id": stored.upload.id,
        "state": stored.upload.state,
        "tries": stored.tries,
        "body": zstandard.compress(msgspec.json.encode((stored.runs, stored.ask_model))) if stored.runs else None,
        "report": msgspec.json.encode(stored.upload).decode(),
    }


def _unpack(body: bytes) -> tuple[list[Run], bool]:
    return msgspec.json.decode(zstandard.decompress(body), type=tuple[list[Run], bool])
