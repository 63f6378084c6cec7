"""Health checks for a PostgreSQL database. They change nothing in it."""

from hardwon.core.errors import StoreError, UsageError
from hardwon.store.postgres import schema
from hardwon.store.postgres.database import Database

# Earlier versions had bugs in vacuuming an HNSW index.
_RECOMMENDED_PGVECTOR = (0, 8, 4)


def fault(url: str) -> str:
    """Return a message that says why hardwon cannot use the database and what to do, or "" if it can."""
    try:
        database = Database(url)
        with database.translate_errors(), database.connect() as raw:
            schema.due(raw, database)
            if raw.execute("SHOW transaction_read_only").fetchall() == [("on",)]:
                raise database.failure("it is read-only", "Name the primary server.")
    except (StoreError, UsageError) as error:
        return str(error)
    return ""


def outdated_pgvector(url: str) -> str:
    """Return the installed version of pgvector if it has known bugs, or else "". The database must be usable."""
    database = Database(url)
    with database.translate_errors(), database.connect() as raw:
        installed = raw.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'").fetchall()
    return next(
        (version for (version,) in installed if tuple(map(int, version.split("."))) < _RECOMMENDED_PGVECTOR), ""
    )
