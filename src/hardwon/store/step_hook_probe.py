"""A fast check that lets the step hook skip the full look-up for most steps.

It returns no records, so it needs no caller. Everything that an agent is given is read through a transaction.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from itertools import chain

from hardwon.signals import index_anchors
from hardwon.signals.cue_matching import CueContext

WAIT_SECONDS = 1.5
"""How long a hook waits for a writer. The worker holds the write lock for about half a second at a time."""
MOVES_KEPT = 8
"""How many of a thread's latest steps are stored. It must equal the window of `signals.stuck_detection`."""
_THREAD = "SELECT * FROM threads WHERE conversation = :conversation AND name = :thread AND place = :place"
_APPLIES = """status = 'active'
AND (scope != 'project' OR NOT EXISTS (SELECT * FROM own) OR scope_id IN (SELECT project FROM own))"""
_ANCHORED_IDS = "SELECT record FROM anchors WHERE anchor IN (SELECT value FROM json_each(:anchors))"
_ANCHORED_CUES = (
    f"WITH own AS ({_THREAD}) SELECT cues, updated FROM records WHERE id IN ({_ANCHORED_IDS}) AND {_APPLIES}"
)
_LATEST_UPDATE = f"""
WITH own AS ({_THREAD})
SELECT max(updated) FROM records WHERE id IN ({_ANCHORED_IDS}) AND {_APPLIES}
"""
_ALREADY_SEEN = f"""
WITH own AS ({_THREAD})
SELECT 1 FROM in_hand JOIN own ON own.id = thread
WHERE artifact = :name AND is_opened >= :is_opened AND time >= :updated
"""


class Probe:
    """A direct connection to an existing SQLite store, for one thread. Its methods raise sqlite3.Error unchanged."""

    def __init__(self, path: str, conversation: str, thread: str, place: str) -> None:
        self._db = sqlite3.connect(path, WAIT_SECONDS, isolation_level=None)
        self._thread_key = {"conversation": conversation, "thread": thread, "place": place}

    def close(self) -> None:
        self._db.close()

    def project(self) -> str | None:
        """Return the project that the thread's working directory last belonged to, if it is known."""
        row = self._db.execute(f"SELECT project FROM ({_THREAD}) ORDER BY updated DESC", self._thread_key).fetchone()
        return row[0] if row else None

    def may_have_news(self, context: CueContext, files: Mapping[str, bool], *, is_writing: bool) -> bool:
        """Return whether a step may have a record that is new to the thread.

        That is so if a cue fires or a file has a record, and the thread has not seen that cue or file since the record
        was last updated.
        """
        matches = chain(self._files_with_records(files), self._fired_cues(context, is_writing))
        parameters = (dict(zip(("name", "is_opened", "updated"), match, strict=True)) for match in matches)
        return not all(self._db.execute(_ALREADY_SEEN, self._thread_key | values).fetchone() for values in parameters)

    def _files_with_records(self, files: Mapping[str, bool]) -> Iterator[tuple[str, bool, str]]:
        """Yield each file that has a record, whether it was opened, and when its records were last updated."""
        for path, is_opened in files.items():
            values = self._thread_key | {"anchors": json.dumps([index_anchors.artifact(path)])}
            if updated := self._db.execute(_LATEST_UPDATE, values).fetchone()[0]:
                yield path, is_opened, updated

    def _fired_cues(self, context: CueContext, is_writing: bool) -> Iterator[tuple[str, bool, str]]:
        """Yield each cue that fires, with `is_writing` and the time when its record was last updated."""
        values = self._thread_key | {"anchors": json.dumps(list(context.anchors()))}
        # Check the anchors first: a store that is not yet migrated has none of these, and no `cues` column to read.
        if self._db.execute(_ANCHORED_IDS, values).fetchone():
            for cues, updated in self._db.execute(_ANCHORED_CUES, values).fetchall():
                yield from ((str(cue), is_writing, updated) for cue in context.fired(json.loads(cues)))

    def note_pass(self) -> None:
        """Append a successful step to the thread's latest steps, so that a recent failure ages out.

        If none of those steps failed, successful ones do not matter, and nothing is written.
        """
        self._db.execute("PRAGMA busy_timeout = 0")
        for key, text in self._db.execute(f"SELECT id, moves FROM ({_THREAD}) AS own", self._thread_key).fetchall():
            moves = json.loads(text)
            if any(failed for _, failed in moves):
                # An empty hash matches no real step, so it is never taken for a repeated one.
                new_moves = json.dumps([*moves, ("", False)][-MOVES_KEPT:])
                try:
                    self._db.execute("UPDATE threads SET moves = ? WHERE id = ? AND moves = ?", (new_moves, key, text))
                except sqlite3.OperationalError as error:  # Skip it if the store is busy; the failure ages out later.
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
