"""Checkpoints, each seen only by the user who saved it."""

from datetime import datetime
from typing import NamedTuple

from hardwon.core.caller import Role
from hardwon.core.checkpoint import Checkpoint
from hardwon.store.part import Part, to_text


class SavedCheckpoint(NamedTuple):
    user: str
    project: str
    checkpoint: Checkpoint


class Checkpoints(Part):
    def put(self, saved: SavedCheckpoint) -> None:
        import msgspec

        user, project, checkpoint = saved
        self._caller.require(Role.WRITER if user == self._caller.user else Role.ADMIN, project)
        key = self._caller.organization, user, project, checkpoint.task_id
        body = msgspec.json.encode(checkpoint)
        self._db.execute(
            "REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)", (*key, to_text(checkpoint.expires), body)
        )

    def live(self, now: datetime) -> list[SavedCheckpoint]:
        """An administrator is given everybody's."""
        import msgspec

        rows = self._db.execute(
            "SELECT user, project, body FROM checkpoints WHERE organization = ? AND (? OR user = ?) AND expires > ?",
            (self._caller.organization, self._caller.role is Role.ADMIN, self._caller.user, to_text(now)),
        )
        return [
            SavedCheckpoint(user, project, msgspec.json.decode(body, type=Checkpoint)) for user, project, body in rows
        ]

    def remove(self, saved: SavedCheckpoint) -> None:
        self._db.execute(
            "DELETE FROM checkpoints WHERE organization = ? AND user = ? AND project = ? AND task_id = ?",
            (self._caller.organization, saved.user, saved.project, saved.checkpoint.task_id),
        )

    def remove_expired(self, now: datetime) -> None:
        self._db.execute("DELETE FROM checkpoints WHERE expires <= ?", (to_text(now),))
