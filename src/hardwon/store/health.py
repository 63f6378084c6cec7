"""A look at the store's file that neither creates nor changes it."""

import sqlite3
from contextlib import closing
from pathlib import Path

# Longer than a batch of runs holds the store.
_WAIT_SECONDS = 3


def fault(path: Path) -> str:
    """SQLite's name for what is wrong with the file, such as SQLITE_BUSY; "" if nothing is."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", _WAIT_SECONDS, uri=True)) as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                return "SQLITE_CORRUPT"
            connection.execute("BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        return "_".join(error.sqlite_errorname.split("_")[:2])
    return ""
