"""Storage for the checkpoints of running tasks."""

from datetime import datetime
from typing import NamedTuple

from hardwon.core.caller import Role
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.record import Scope
from hardwon.store.transaction_part import EACH, TransactionPart, as_key, to_text


class SavedCheckpoint(NamedTuple):
    user: str
    project: str
    checkpoint: Checkpoint


class CheckpointTable(TransactionPart):
    """The checkpoints. Each is visible only to the user who saved it and to administrators."""

    def put(self, saved: SavedCheckpoint) -> None:
        """Save a checkpoint, replacing the one that the same user saved for the same task."""
        import msgspec

        user, project, checkpoint = saved
        self._caller.require(Role.WRITER if user == self._caller.user else Role.ADMIN, project)
        self._require_lock(Scope.PROJECT, project)
        key = self._caller.organization, user, project, as_key(checkpoint.task_id)
        body = msgspec.json.encode(checkpoint)
        self._db.execute(
            "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (organization, user_name, project, task_id)"
            " DO UPDATE SET expires = excluded.expires, body = excluded.body",
            (*key, to_text(checkpoint.expires), body),
        )

    def live(self, now: datetime) -> list[SavedCheckpoint]:
        """Return the caller's unexpired checkpoints, or every user's for an administrator."""
        import msgspec

        rows = self._db.execute(
            "SELECT user_name, project, body FROM checkpoints WHERE organization = ? AND (? OR user_name = ?)"
            " AND expires > ? ORDER BY user_name, project, task_id",
            (self._caller.organization, self._caller.role is Role.ADMIN, self._caller.user, to_text(now)),
        )
        return [
            SavedCheckpoint(user, project, msgspec.json.decode(body, type=Checkpoint))
            for user, project, body in rows
            if self._caller.may_enter(project)
        ]

    def remove(self, saved: SavedCheckpoint) -> None:
        self._db.execute(
            "DELETE FROM checkpoints WHERE organization = ? AND user_name = ? AND project = ? AND task_id = ?",
            (self._caller.organization, saved.user, saved.project, as_key(saved.checkpoint.task_id)),
        )

    def remove_expired(self, now: datetime) -> None:
        """Delete the expired checkpoints of the locked projects. Other writers may be replacing the rest."""
        query = f"DELETE FROM checkpoints WHERE organization = ? AND expires <= ? AND (? OR project IN {EACH})"
        self._db.execute(query, (self._caller.organization, to_text(now), *self._locked_projects()))
