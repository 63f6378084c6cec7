"""The database that holds runs, evidence, records and their indexes, on SQLite or PostgreSQL."""

from hardwon.store.location import FILE_NAME, is_database_url

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hardwon.store.opening import open_store
    from hardwon.store.protocol import Store
    from hardwon.store.runs import StoredRun
    from hardwon.store.transaction import Transaction

__all__ = ["FILE_NAME", "Store", "StoredRun", "Transaction", "is_database_url", "open_store"]

# These names are imported on first use, so that the step hook can probe the store without loading their modules.
_MODULES = {
    "open_store": "opening",
    "Store": "protocol",
    "StoredRun": "runs",
    "Transaction": "transaction",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_MODULES[name]}", fromlist=[name]), name)
