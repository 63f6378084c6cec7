"""A look at a database that changes nothing in it."""

from hardwon.core.errors import StoreError, UsageError
from hardwon.store.postgres import schema
from hardwon.store.postgres.database import Database

# Vacuuming an HNSW index had faults before it.
_SOUND_PGVECTOR = (0, 8, 4)


def fault(url: str) -> str:
    """What keeps hardwon from using it, and what to do; "" if nothing does."""
    try:
        database = Database(url)
        with database.explained(), database.connect() as raw:
            schema.due(raw, database)
            if raw.execute("SHOW transaction_read_only").fetchall() == [("on",)]:
                raise database.failure("it is read-only", "Name the primary server.")
    except (StoreError, UsageError) as error:
        return str(error)
    return ""


def outdated_pgvector(url: str) -> str:
    """The version of a usable database's pgvector, if it has known faults; else ""."""
    database = Database(url)
    with database.explained(), database.connect() as raw:
        installed = raw.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'").fetchall()
    return next((own for (own,) in installed if tuple(map(int, own.split("."))) < _SOUND_PGVECTOR), "")
