"""Create and migrate procrastinate's tables. It ships migration files, but does not track which were applied."""

from pathlib import Path
from typing import cast

from procrastinate.schema import SchemaManager

from hardwon.core.caller import Caller
from hardwon.store import Store, Transaction
from hardwon.store.postgres.connection import PostgresConnection, Raw

# The first release created the tables with procrastinate 3.10, and recorded no migrations. A migration's file name
# begins with its version.
_FIRST_UNLISTED = "03.11"


def migrate(store: Store) -> None:
    """Create the tables, or migrate them to the installed version of procrastinate."""
    files = {path.name: path for path in sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))}
    has_more = True
    # One transaction per migration: a value that is added to an enum cannot be used before it is committed.
    while has_more:
        with store.side_write(Caller()) as transaction:
            transaction.connection.acquire_lock("jobs' schema")
            has_more = _apply_next(raw(transaction), files)


def _apply_next(connection: Raw, files: dict[str, Path]) -> bool:
    """Create the schema or apply the next migration, and record it. Return False if nothing was left to do."""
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
    """Return the psycopg connection of a transaction."""
    return cast(PostgresConnection, store.connection).raw
