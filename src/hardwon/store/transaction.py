"""The table of a transaction's parts."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Generic, TypeVar

from hardwon.core.caller import Caller

if TYPE_CHECKING:
    from hardwon.store.audit import Audit
    from hardwon.store.backlog import Backlog
    from hardwon.store.bodies import Bodies
    from hardwon.store.changes import Changes
    from hardwon.store.checkpoints import Checkpoints
    from hardwon.store.connection import Connection
    from hardwon.store.conversations import Conversations
    from hardwon.store.evidence import Evidences
    from hardwon.store.feedback import Feedbacks
    from hardwon.store.forgotten import Forgotten
    from hardwon.store.index import Index
    from hardwon.store.logs import Logs
    from hardwon.store.measures import Measures
    from hardwon.store.merges import Merges
    from hardwon.store.rebuilds import Rebuilds
    from hardwon.store.records import Records
    from hardwon.store.replica import Replica
    from hardwon.store.replies import Replies
    from hardwon.store.retention import Retention
    from hardwon.store.reviewed import Reviewed
    from hardwon.store.runs import Runs
    from hardwon.store.search import SearchIndex
    from hardwon.store.sessions import Sessions
    from hardwon.store.spending import Ledger
    from hardwon.store.testimony import Testimonies
    from hardwon.store.tokens import Tokens
    from hardwon.store.uploads import Uploads
    from hardwon.store.vectors import Vectors

P = TypeVar("P")


class _Lazy(Generic[P]):
    """A part, from the module that has the attribute's name. A step hook has time to import only those it uses."""

    def __init__(self, class_name: str, *, per_engine: bool = False) -> None:
        self._class_name, self._per_engine = class_name, per_engine

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, transaction: Transaction, owner: type) -> P:
        package = f"hardwon.store.{transaction.connection.engine}" if self._per_engine else "hardwon.store"
        make = getattr(import_module(f"{package}.{self._name}"), self._class_name)
        part: P = make(transaction.connection, transaction.caller)
        setattr(transaction, self._name, part)
        return part


class Transaction:
    """All that one caller can do to the store, as one unit. Each part enforces the caller's reach."""

    runs: _Lazy[Runs] = _Lazy("Runs")
    bodies: _Lazy[Bodies] = _Lazy("Bodies")
    logs: _Lazy[Logs] = _Lazy("Logs")
    evidence: _Lazy[Evidences] = _Lazy("Evidences")
    records: _Lazy[Records] = _Lazy("Records")
    testimony: _Lazy[Testimonies] = _Lazy("Testimonies")
    feedback: _Lazy[Feedbacks] = _Lazy("Feedbacks")
    audit: _Lazy[Audit] = _Lazy("Audit")
    forgotten: _Lazy[Forgotten] = _Lazy("Forgotten")
    rebuilds: _Lazy[Rebuilds] = _Lazy("Rebuilds")
    retention: _Lazy[Retention] = _Lazy("Retention")
    checkpoints: _Lazy[Checkpoints] = _Lazy("Checkpoints")
    conversations: _Lazy[Conversations] = _Lazy("Conversations")
    measures: _Lazy[Measures] = _Lazy("Measures")
    backlog: _Lazy[Backlog] = _Lazy("Backlog")
    spending: _Lazy[Ledger] = _Lazy("Ledger")
    replies: _Lazy[Replies] = _Lazy("Replies")
    merges: _Lazy[Merges] = _Lazy("Merges")
    reviewed: _Lazy[Reviewed] = _Lazy("Reviewed")
    uploads: _Lazy[Uploads] = _Lazy("Uploads")
    tokens: _Lazy[Tokens] = _Lazy("Tokens")
    sessions: _Lazy[Sessions] = _Lazy("Sessions")
    changes: _Lazy[Changes] = _Lazy("Changes")
    replica: _Lazy[Replica] = _Lazy("Replica")
    search: _Lazy[SearchIndex] = _Lazy("SearchIndex")
    index: _Lazy[Index] = _Lazy("Index", per_engine=True)
    vectors: _Lazy[Vectors] = _Lazy("Vectors", per_engine=True)

    def __init__(self, connection: Connection, caller: Caller) -> None:
        self.caller = caller
        self.connection = connection
        """For what works on whole tables, or keeps its own: moving a store, and the queue of jobs."""

    def acting_as(self, caller: Caller) -> Transaction:
        """The same unit of work, with another caller's name and reach."""
        if caller == self.caller:
            return self
        other = Transaction(self.connection, caller)
        other.runs.bucket = self.runs.bucket
        return other
