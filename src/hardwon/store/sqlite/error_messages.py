"""Check that the SQLite library and file are usable, and translate errors into messages with a remedy."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hardwon.core.errors import StoreError
from hardwon.store import migrations
from hardwon.store.location import FILE_NAME

# All the files must go: SQLite would apply a leftover write-ahead log to the new file, and damage that too.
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
# SQLite returns these for any failure to create its journal files, so `_remedy` looks for the cause. None is an
# OSError.
_AMBIGUOUS_CODES = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, None)
_MIN_FREE_BYTES = 2**20
# The first version with RETURNING and materialized common table expressions.
_OLDEST_SQLITE = (3, 35)


@contextmanager
def translate_errors(path: Path, action: str = "use the store") -> Iterator[None]:
    """Re-raise SQLite and OS errors as StoreError with a remedy. The message starts "Cannot {action} {path}"."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise StoreError(f"Cannot {action} {path}: {error}. {_remedy(path.parent, code)}".strip()) from error
    except OSError as error:
        remedy = _remedy(path.parent, None) or "It must be in a folder that you can write."
        raise StoreError(f"Cannot {action} {path}: {error.strerror}. {remedy}") from error


def require_recent_library() -> None:
    """Raise StoreError if Python's SQLite is too old."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and hardwon needs {'.'.join(map(str, _OLDEST_SQLITE))} "
            "or later. Install hardwon under a Python that brings its own, such as uv's or conda's."
        )


def due(database: sqlite3.Connection, path: Path) -> range:
    """Return the numbers of the migrations that a file lacks.

    Raise StoreError if it belongs to another program or to a newer hardwon.
    """
    query = "SELECT user_version, EXISTS (SELECT * FROM sqlite_master) FROM pragma_user_version"
    version, has_tables = database.execute(query).fetchone()
    if has_tables and not version:
        raise StoreError(f"{path} is the database of another program. Move it away, or set HARDWON_HOME.")
    return migrations.due(version, str(path))


def _remedy(folder: Path, code: int | None) -> str:
    from shutil import disk_usage

    if code in _AMBIGUOUS_CODES and os.access(folder, os.F_OK):
        if not os.access(folder, os.W_OK):
            return f"The folder {folder} is read-only. Make it writable, or use another."
        if disk_usage(folder).free < _MIN_FREE_BYTES:
            return _FULL
    return _REMEDIES.get(code or 0, "")
