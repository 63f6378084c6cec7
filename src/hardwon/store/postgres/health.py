"""A look at a database that changes nothing in it."""

from hardwon.core.errors import StoreError, UsageError
from hardwon.store.postgres import schema
from hardwon.store.postgres.database import Database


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
