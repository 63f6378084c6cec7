"""The schema, as numbered migrations. A released migration is never changed; new ones are appended.

Both engines run `0002.sql`, followed by `0002.sqlite.sql` or `0002.postgres.sql` if that file exists.
"""

from pathlib import Path

from hardwon.core.errors import StoreError

FOLDER = Path(__file__).parent


def due(version: int, store: str) -> range:
    """Return the numbers of the migrations that a store at `version` lacks. `store` is its name, for the error."""
    latest = sum(file.stem.isdigit() for file in FOLDER.iterdir())
    if version > latest:
        raise StoreError(f"The store {store} was written by a newer hardwon. Upgrade hardwon to open it.")
    return range(version + 1, latest + 1)


def shared_sql(number: int) -> str:
    """Return the SQL of a migration that both engines run. It uses SQLite's type names."""
    return (FOLDER / f"{number:04}.sql").read_text(encoding="utf-8")


def engine_sql(number: int, engine: str) -> str:
    """Return the SQL of a migration that only one engine runs, or "" if there is none."""
    file = FOLDER / f"{number:04}.{engine}.sql"
    return file.read_text(encoding="utf-8") if file.exists() else ""
