"""Make a consistent copy of the SQLite file while it is in use."""

import sqlite3
from contextlib import closing
from pathlib import Path

from hardwon.core.atomic_write import atomic_write
from hardwon.core.errors import NotFoundError, RefusedError
from hardwon.store.location import FILE_NAME
from hardwon.store.protocol import WAIT_SECONDS
from hardwon.store.runs import is_intact
from hardwon.store.sqlite.error_messages import due, translate_errors


def back_up(home: Path, target: Path) -> Path:
    """Check the store in `home` for damage, copy it to `target` and return the copy's path.

    If `target` is a folder, the copy gets the store's own file name. The store is not migrated first.
    """
    source, copy = home / FILE_NAME, (target / FILE_NAME if target.is_dir() else target).absolute()
    if not source.is_file():
        raise NotFoundError(f"There is no store in {home} yet.")
    # SQLite could mistake a file with such a name for the store's journal, and delete it.
    is_journal_name = copy.parent.resolve() == home.resolve() and copy.name.startswith(f"{FILE_NAME}-")
    if is_journal_name or str(target) == "-":
        raise RefusedError(f"Cannot back up to {target}: name a file of its own, such as backup.db.")
    if copy.exists():
        raise RefusedError(f"{copy} exists, and a backup replaces nothing. Name a new file.")
    with translate_errors(source), closing(sqlite3.connect(source, WAIT_SECONDS, isolation_level=None)) as store:
        store.execute("BEGIN")  # Check and copy the same snapshot.
        due(store, source)
        if store.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise RefusedError(f"The store {source} is damaged. Keep your earlier backups, and run `hardwon doctor`.")
        if damaged := _damaged_runs(store):
            raise RefusedError(
                f"The store {source} is damaged: {len(damaged)} of its runs fail their checksum, such as {damaged[0]}. "
                "Keep your earlier backups, and run `hardwon doctor`."
            )
        with translate_errors(copy, "write"):
            _write(store, copy)
    return copy


def _damaged_runs(store: sqlite3.Connection) -> list[str]:
    if not store.execute("SELECT 1 FROM sqlite_master WHERE name = 'run_bodies'").fetchone():
        return []
    bodies = store.execute("SELECT run, body FROM run_bodies WHERE body IS NOT NULL")
    return [run for run, body in bodies if not is_intact(body)]


def _write(store: sqlite3.Connection, copy: Path) -> None:
    with atomic_write(copy) as draft, closing(sqlite3.connect(draft.name)) as destination:
        destination.execute("PRAGMA journal_mode = OFF")
        store.backup(destination)
