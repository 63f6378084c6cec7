"""The one database that holds the truth: runs, evidence, records and their indexes."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hardwon.store.runs import StoredRun
    from hardwon.store.sqlite import Store
    from hardwon.store.transaction import Transaction

__all__ = ["FILE_NAME", "Store", "StoredRun", "Transaction"]

FILE_NAME = "hardwon.db"
# Each is imported on first use, so that the step hook can probe the store without them.
_MODULES = {"Store": "sqlite", "StoredRun": "runs", "Transaction": "transaction"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"{__name__}.{_MODULES[name]}", fromlist=[name]), name)
