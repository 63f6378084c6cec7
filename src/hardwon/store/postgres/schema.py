"""Bringing a database's schema up to date."""

from hardwon.store import migrations
from hardwon.store.postgres import dialect
from hardwon.store.postgres.connection import PostgresConnection, Raw
from hardwon.store.postgres.database import Database

# The first whose HNSW scan goes on until a filter is satisfied.
_OLDEST_PGVECTOR = (0, 8)


def due(raw: Raw, database: Database) -> range:
    """The steps that it lacks. Raises StoreError if this hardwon cannot use it."""
    if (encoding := raw.info.parameter_status("server_encoding")) != "UTF8":
        raise database.failure(f"its encoding is {encoding}", "Create the database with ENCODING 'UTF8'.")
    [(pgvector, is_ours)] = raw.execute(
        "SELECT (SELECT coalesce(installed_version, default_version) FROM pg_available_extensions"
        " WHERE name = 'vector'), EXISTS (SELECT FROM pg_tables"
        " WHERE tablename = 'hardwon_migrations' AND schemaname = ANY(current_schemas(false)))"
    )
    if not pgvector or tuple(map(int, pgvector.split(".")[:2])) < _OLDEST_PGVECTOR:
        raise database.failure(
            f"it has pgvector {pgvector}" if pgvector else "it has no pgvector",
            "Install pgvector 0.8 or later on the server; over an older one, run `ALTER EXTENSION vector UPDATE`.",
        )
    [(version,)] = raw.execute("SELECT max(number) FROM hardwon_migrations") if is_ours else [(0,)]
    return migrations.due(version, database.name)


def migrate(database: Database) -> None:
    """All steps or none. Of several processes that start at once, one does it and the others wait."""
    with database.connect() as raw:
        if not due(raw, database):
            return
        raw.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        connection = PostgresConnection(raw)
        connection.hold("migrating")
        # A table cannot be altered while a trigger on it waits for the commit.
        raw.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for number in due(raw, database):
            raw.execute("CREATE TABLE IF NOT EXISTS hardwon_migrations (number INTEGER PRIMARY KEY)")
            raw.execute(dialect.schema(migrations.shared(number)) + migrations.own(number, connection.engine))
            connection.execute("INSERT INTO hardwon_migrations VALUES (?)", (number,))
        connection.commit()
