"""Open the store that the settings name. An engine is imported only if it is used."""

from pathlib import Path

from hardwon.core.settings import Settings
from hardwon.store.protocol import WAIT_SECONDS, Store


def open_store(home: Path, settings: Settings, *, wait: float = WAIT_SECONDS) -> Store:
    """Open and migrate the PostgreSQL store at `settings.database_url`, or else the SQLite file in `home`.

    `wait` is how many seconds to wait for another writer.
    """
    if not settings.runs_url:
        return _open_database(home, settings.database_url, wait)
    from hardwon.store.s3_bucket import Bucket
    from hardwon.store.with_bucket import StoreWithBucket

    bucket = Bucket(settings.runs_url)
    return StoreWithBucket(_open_database(home, settings.database_url, wait), bucket)


def _open_database(home: Path, url: str, wait: float) -> Store:
    if url:
        from hardwon.store.postgres import PostgresStore

        return PostgresStore(url, home, wait=wait)
    from hardwon.store.sqlite import SqliteStore

    return SqliteStore(home, wait=wait)
