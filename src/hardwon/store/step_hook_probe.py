"""The hook's first look at the store, by which most steps are found to need no look-up.

It gives out no record, so it needs no caller: whatever an agent is given comes by way of a transaction.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from itertools import chain

from hardwon.signals import index_anchors
from hardwon.signals.cue_matching import CueContext

WAIT_SECONDS = 1.5
"""How long a hook waits for a writer. The worker holds the store for about half a second at a time."""
MOVES_KEPT = 8
"""As many of a thread's latest steps as `signals.stuck_detection` goes by."""
_THREAD = "SELECT * FROM threads WHERE conversation = :conversation AND name = :thread AND place = :place"
_IN_REACH = """status = 'active'
AND (scope != 'project' OR NOT EXISTS (SELECT * FROM own) OR scope_id IN (SELECT project FROM own))"""
_FILED = "SELECT record FROM anchors WHERE anchor IN (SELECT value FROM json_each(:anchors))"
_CUED = f"WITH own AS ({_THREAD}) SELECT cues, updated FROM records WHERE id IN ({_FILED}) AND {_IN_REACH}"
_ON_FILE = f"""
WITH own AS ({_THREAD})
SELECT max(updated) FROM records WHERE id IN ({_FILED}) AND {_IN_REACH}
"""
_MET = f"""
WITH own AS ({_THREAD})
SELECT 1 FROM in_hand JOIN own ON own.id = thread
WHERE artifact = :name AND is_opened >= :is_opened AND time >= :updated
"""


class Probe:
    """Raises sqlite3.Error as it comes. The store must exist."""

    def __init__(self, path: str, conversation: str, thread: str, place: str) -> None:
        self._db = sqlite3.connect(path, WAIT_SECONDS, isolation_level=None)
        self._own = {"conversation": conversation, "thread": thread, "place": place}

    def close(self) -> None:
        self._db.close()

    def project(self) -> str | None:
        """The project that the thread was last found to be in at this place."""
        row = self._db.execute(f"SELECT project FROM ({_THREAD}) ORDER BY updated DESC", self._own).fetchone()
        return row[0] if row else None

    def may_have_news(self, occasion: CueContext, files: Mapping[str, bool], *, is_writing: bool) -> bool:
        """Whether a cue fires, or a file has a record, that the thread has not met since that record was written."""
        due = chain(self._on_files(files), self._cued(occasion, is_writing))
        asked = (dict(zip(("name", "is_opened", "updated"), each, strict=True)) for each in due)
        return not all(self._db.execute(_MET, self._own | each).fetchone() for each in asked)

    def _on_files(self, files: Mapping[str, bool]) -> Iterator[tuple[str, bool, str]]:
        for path, is_opened in files.items():
            asked = self._own | {"anchors": json.dumps([index_anchors.artifact(path)])}
            if updated := self._db.execute(_ON_FILE, asked).fetchone()[0]:
                yield path, is_opened, updated

    def _cued(self, occasion: CueContext, is_writing: bool) -> Iterator[tuple[str, bool, str]]:
        asked = self._own | {"anchors": json.dumps(list(occasion.anchors()))}
        # A store that is still to be migrated has no such anchors, and no column of cues.
        if self._db.execute(_FILED, asked).fetchone():
            for cues, updated in self._db.execute(_CUED, asked).fetchall():
                yield from ((str(cue), is_writing, updated) for cue in occasion.fired(json.loads(cues)))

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
