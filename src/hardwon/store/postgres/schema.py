"""Check and migrate the schema of a PostgreSQL database."""

from hardwon.store import migrations
from hardwon.store.postgres import dialect
from hardwon.store.postgres.connection import PostgresConnection, Raw
from hardwon.store.postgres.database import Database

# The first version with iterative HNSW scans, which continue until enough rows pass a filter.
_OLDEST_PGVECTOR = (0, 8)


def due(raw: Raw, database: Database) -> range:
    """Return the numbers of the migrations that the database lacks. Raise StoreError if hardwon cannot use it."""
    if (encoding := raw.info.parameter_status("server_encoding")) != "UTF8":
        raise database.failure(f"its encoding is {encoding}", "Create the database with ENCODING 'UTF8'.")
    [(pgvector, has_migrations_table)] = raw.execute(
        "SELECT (SELECT coalesce(installed_version, default_version) FROM pg_available_extensions"
        " WHERE name = 'vector'), EXISTS (SELECT FROM pg_tables"
        " WHERE tablename = 'hardwon_migrations' AND schemaname = ANY(current_schemas(false)))"
    )
    if not pgvector or tuple(map(int, pgvector.split(".")[:2])) < _OLDEST_PGVECTOR:
        raise database.failure(
            f"it has pgvector {pgvector}" if pgvector else "it has no pgvector",
            "Install pgvector 0.8 or later on the server; over an older one, run `ALTER EXTENSION vector UPDATE`.",
        )
    [(version,)] = raw.execute("SELECT max(number) FROM hardwon_migrations") if has_migrations_table else [(0,)]
    return migrations.due(version, database.name)


def migrate(database: Database) -> None:
    """Apply the missing migrations in one transaction. If several processes start at once, the others wait."""
    with database.connect() as raw:
        if not due(raw, database):
            return
        raw.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        connection = PostgresConnection(raw)
        connection.acquire_lock("migrating")
        # A table cannot be altered while it has deferred triggers pending.
        raw.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for number in due(raw, database):
            raw.execute("CREATE TABLE IF NOT EXISTS hardwon_migrations (number INTEGER PRIMARY KEY)")
            raw.execute(
                dialect.schema(migrations.shared_sql(number)) + migrations.engine_sql(number, connection.engine)
            )
            connection.execute("INSERT INTO hardwon_migrations VALUES (?)", (number,))
        connection.commit()
