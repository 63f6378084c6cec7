"""The one database that holds the truth: runs, evidence, records and their indexes."""

from hardwon.store.runs import StoredRun
from hardwon.store.sqlite import Store, Transaction

__all__ = ["Store", "StoredRun", "Transaction"]
