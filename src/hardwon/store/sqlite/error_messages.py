"""What went wrong with the store's file, and what to do about it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hardwon.core.errors import StoreError
from hardwon.store import migrations
from hardwon.store.location import FILE_NAME

# A write-ahead log that stays behind is applied to whatever file takes the store's place, and damages that too.
RECOVERY = (
    f"Stop your agents and move all of {FILE_NAME}* away. "
    f"Then copy a backup to {FILE_NAME}, or run `hardwon init` to learn your logs again."
)
_DAMAGED = f"It is damaged. {RECOVERY}"
_FULL = "The disk is full. Free some disk space and try again; nothing that was stored is lost."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process is holding it; try again.",
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_READONLY: "It is read-only; check its permissions.",
    sqlite3.SQLITE_CANTOPEN: "Check its permissions.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}
# SQLite gives these for whatever stops it from making the files that it keeps beside the store.
_VAGUE = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, None)
_LITTLE_ROOM = 2**20
# The first with RETURNING and with materialized common table expressions.
_OLDEST_SQLITE = (3, 35)


@contextmanager
def explained(path: Path, doing: str = "use the store") -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise StoreError(f"Cannot {doing} {path}: {error}. {_remedy(path.parent, code)}".strip()) from error
    except OSError as error:
        remedy = _remedy(path.parent, None) or "It must be in a folder that you can write."
        raise StoreError(f"Cannot {doing} {path}: {error.strerror}. {remedy}") from error


def require_recent_library() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and hardwon needs {'.'.join(map(str, _OLDEST_SQLITE))} "
            "or later. Install hardwon under a Python that brings its own, such as uv's or conda's."
        )


def due(database: sqlite3.Connection, path: Path) -> range:
    """The migrations that a file lacks. Refuses one that this hardwon must not touch."""
    query = "SELECT user_version, EXISTS (SELECT * FROM sqlite_master) FROM pragma_user_version"
    version, has_tables = database.execute(query).fetchone()
    if has_tables and not version:
        raise StoreError(f"{path} is the database of another program. Move it away, or set HARDWON_HOME.")
    return migrations.due(version, str(path))


def _remedy(folder: Path, code: int | None) -> str:
    from shutil import disk_usage

    if code in _VAGUE and os.access(folder, os.F_OK):
        if not os.access(folder, os.W_OK):
            return f"The folder {folder} is read-only. Make it writable, or use another."
        if disk_usage(folder).free < _LITTLE_ROOM:
            return _FULL
    return _REMEDIES.get(code or 0, "")
