"""The one database that holds the truth: runs, evidence, records and their indexes."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hardwon.store.protocol import Store, is_database_url, open_store
    from hardwon.store.runs import StoredRun
    from hardwon.store.transaction import Transaction

__all__ = ["FILE_NAME", "Store", "StoredRun", "Transaction", "is_database_url", "open_store"]

FILE_NAME = "hardwon.db"
# Each is imported on first use, so that the step hook can probe the store without them.
_MODULES = {
    **dict.fromkeys(("Store", "is_database_url", "open_store"), "protocol"),
    "StoredRun": "runs",
    "Transaction": "transaction",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_MODULES[name]}", fromlist=[name]), name)
