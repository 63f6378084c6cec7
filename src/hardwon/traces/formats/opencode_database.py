"""Read OpenCode's `opencode.db` into the shape of its export."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from hardwon.traces.decompression import Warn
from hardwon.traces.json_fields import embedded

_SESSIONS = "SELECT id, directory, parent_id FROM session ORDER BY rowid"
_MESSAGES = "SELECT id, data FROM message WHERE session_id = ? ORDER BY {order}"
_PARTS = """SELECT part.id, part.data, part.message_id FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? ORDER BY part.id"""


def sessions(path: Path, warn: Warn, only: str = "") -> Iterator[dict[str, Any]]:
    """Yield each session as an export document, or just the session whose id is `only`."""
    try:
        with closing(_connect(path)) as database:
            yield from _export(database, warn, only)
    except sqlite3.Error as error:
        warn(f"damaged database: {error}")


def folders(path: Path) -> dict[str, str]:
    """Map each session's id to its working folder. The result is empty if the database cannot be read."""
    try:
        with closing(_connect(path)) as database:
            return {str(session): str(directory) for session, directory, _ in database.execute(_SESSIONS)}
    except sqlite3.Error:
        return {}


def _connect(path: Path) -> sqlite3.Connection:
    # Even a read-only connection creates a journal beside the database, unless it is opened as immutable.
    mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
    database = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)
    database.text_factory = lambda data: data.decode("utf-8", "replace")
    return database


def _export(database: sqlite3.Connection, warn: Warn, only: str) -> Iterator[dict[str, Any]]:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if not tables >= {"session", "message", "part"}:
        return
    columns = {name for (name,) in database.execute("SELECT name FROM pragma_table_info('message')")}
    in_order = _MESSAGES.format(order="time_created, id" if "time_created" in columns else "id")
    reverts = _reverts(database)
    for session, directory, parent in database.execute(_SESSIONS).fetchall():
        if only and session != only:
            continue
        parts = defaultdict(list)
        for key, data, message in database.execute(_PARTS, [session]):
            parts[message].append(_row(key, data, warn))
        rows = database.execute(in_order, [session])
        messages = [{"info": _row(key, data, warn), "parts": parts[key]} for key, data in rows]
        info = {"id": session, "directory": directory, "parentID": parent, "revert": reverts.get(session)}
        yield {"info": info, "messages": messages}


def _reverts(database: sqlite3.Connection) -> dict[str, object]:
    if not database.execute("SELECT 1 FROM pragma_table_info('session') WHERE name = 'revert'").fetchone():
        return {}
    rows = database.execute("SELECT id, revert FROM session WHERE revert IS NOT NULL")
    return {session: embedded(str(revert)) for session, revert in rows}


def _row(key: object, data: object, warn: Warn) -> dict[str, Any]:
    value = embedded(data.decode("utf-8", "replace") if isinstance(data, bytes) else str(data))
    if not isinstance(value, dict):
        warn(f"invalid JSON in row {key}")
        return {}
    return {**value, "id": key}
