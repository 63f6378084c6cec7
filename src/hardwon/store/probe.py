"""The step hook's first look at the store, by which most steps are found to need no look-up.

It answers only yes or no, so it needs no caller: whatever an agent is given comes by way of a transaction.
"""

import json
import sqlite3
from collections.abc import Mapping

from hardwon.signals import anchors

MOVES_KEPT = 8
"""As many of a thread's latest steps as `signals.struggle` goes by."""
_THREAD = "SELECT * FROM threads WHERE conversation = :conversation AND name = :thread AND place = :place"
_NEWS = f"""
WITH own AS ({_THREAD})
SELECT 1 FROM anchors JOIN records ON id = record
WHERE anchor = :anchor AND status = 'active'
AND (scope != 'project' OR NOT EXISTS (SELECT * FROM own) OR scope_id IN (SELECT project FROM own))
AND NOT EXISTS (
    SELECT * FROM in_hand JOIN own ON own.id = thread
    WHERE artifact = :artifact AND is_opened >= :is_opened AND time >= records.updated
)
"""


class Probe:
    """Raises sqlite3.Error as it comes. The store must exist."""

    def __init__(self, path: str, conversation: str, thread: str, place: str, *, wait: float) -> None:
        self._db = sqlite3.connect(path, wait, isolation_level=None)
        self._own = {"conversation": conversation, "thread": thread, "place": place}

    def close(self) -> None:
        self._db.close()

    def may_have_news(self, files: Mapping[str, bool]) -> bool:
        """Whether a record is filed under any of them that the thread has not had in hand since it was written."""
        asked = ({"anchor": anchors.artifact(path), "artifact": path, "is_opened": files[path]} for path in files)
        return any(self._db.execute(_NEWS, self._own | file).fetchone() for file in asked)

    def note_pass(self) -> None:
        """Lets a recent failure recede by one step. Without one, passing steps tell nothing, and cost no write."""
        self._db.execute("PRAGMA busy_timeout = 0")
        for key, text in self._db.execute(f"SELECT id, moves FROM ({_THREAD}) AS own", self._own).fetchall():
            moves = json.loads(text)
            if any(failed for _, failed in moves):
                # An empty mark is that of no step, so it makes no circle.
                later = json.dumps([*moves, ("", False)][-MOVES_KEPT:])
                try:
                    self._db.execute("UPDATE threads SET moves = ? WHERE id = ? AND moves = ?", (later, key, text))
                except sqlite3.OperationalError as error:  # A failure that lingers a step longer is not worth a wait.
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
