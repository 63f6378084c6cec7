"""procrastinate's tables. It ships migrations for them, and leaves it to its user to apply each once."""

from pathlib import Path
from typing import cast

from procrastinate.schema import SchemaManager

from hardwon.core.caller import Caller
from hardwon.store import Store, Transaction
from hardwon.store.postgres.connection import PostgresConnection, Raw

# The first hardwon made the tables with procrastinate 3.10, and kept no list. A file's name begins with its version.
_FIRST_UNLISTED = "03.11"


def migrate(store: Store) -> None:
    """Makes the tables, or brings them up to the installed procrastinate."""
    files = {path.name: path for path in sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))}
    is_due = True
    # One transaction for each: a value that is added to an enum cannot be used before it is committed.
    while is_due:
        with store.side_write(Caller()) as transaction:
            transaction.connection.acquire_lock("jobs' schema")
            is_due = _apply_next(raw(transaction), files)


def _apply_next(connection: Raw, files: dict[str, Path]) -> bool:
    """False if nothing was left to do."""
    [(has_tables, has_list)] = connection.execute(
        "SELECT to_regclass('procrastinate_jobs') IS NOT NULL, to_regclass('procrastinate_migrations') IS NOT NULL"
    )
    if not has_list:
        connection.execute("CREATE TABLE procrastinate_migrations (name TEXT PRIMARY KEY)")
    if not has_tables:
        connection.execute(SchemaManager.get_schema())
        done = list(files)
    elif not has_list:
        done = [name for name in files if name < _FIRST_UNLISTED]
    else:
        applied = {name for (name,) in connection.execute("SELECT name FROM procrastinate_migrations")}
        done = [name for name in files if name not in applied][:1]
        for name in done:
            connection.execute(files[name].read_bytes())
    listing = "INSERT INTO procrastinate_migrations SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING"
    connection.execute(listing, [done])
    return bool(done)


def raw(store: Transaction) -> Raw:
    return cast(PostgresConnection, store.connection).raw
