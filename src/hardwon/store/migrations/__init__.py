"""The schema, as numbered steps. Once released, a step is never changed; new ones are appended.

`0002.sql` is run by both engines, and then `0002.sqlite.sql` or `0002.postgres.sql`, if there is one.
"""

from pathlib import Path

from hardwon.core.errors import StoreError

FOLDER = Path(__file__).parent


def due(version: int, store: str) -> range:
    """The numbers of the steps that a store at some version lacks."""
    latest = sum(file.stem.isdigit() for file in FOLDER.iterdir())
    if version > latest:
        raise StoreError(f"The store {store} was written by a newer hardwon. Upgrade hardwon to open it.")
    return range(version + 1, latest + 1)


def shared(number: int) -> str:
    """In SQLite's names for types."""
    return (FOLDER / f"{number:04}.sql").read_text(encoding="utf-8")


def own(number: int, engine: str) -> str:
    file = FOLDER / f"{number:04}.{engine}.sql"
    return file.read_text(encoding="utf-8") if file.exists() else ""
