"""`Transaction`, which gives access to each part of the store as an attribute."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Generic, TypeVar

from hardwon.core.caller import Caller

if TYPE_CHECKING:
    from hardwon.store.api_tokens import TokenTable
    from hardwon.store.audit import AuditLog
    from hardwon.store.browser_sessions import BrowserSessions
    from hardwon.store.change_feed import ChangeFeed
    from hardwon.store.checkpoints import CheckpointTable
    from hardwon.store.connection import StoreConnection
    from hardwon.store.conversations import ConversationLog
    from hardwon.store.evidence import EvidenceTable
    from hardwon.store.feedback import FeedbackTable
    from hardwon.store.index import RecordIndex
    from hardwon.store.model_backlog import ModelBacklog
    from hardwon.store.processed_logs import ProcessedLogs
    from hardwon.store.project_merges import ProjectMerges
    from hardwon.store.projects_under_review import ProjectsUnderReview
    from hardwon.store.rebuilds import RebuildProgress
    from hardwon.store.records import RecordTable
    from hardwon.store.replica_state import ReplicaState
    from hardwon.store.reply_cache import ReplyCache
    from hardwon.store.retention import Retention
    from hardwon.store.run_bodies import RunBodies
    from hardwon.store.run_measures import RunMeasureTable
    from hardwon.store.runs import RunTable
    from hardwon.store.search import SearchIndex
    from hardwon.store.spending import SpendingLedger
    from hardwon.store.testimony import TestimonyTable
    from hardwon.store.tombstones import Tombstones
    from hardwon.store.uploads import UploadTable
    from hardwon.store.vectors import Vectors

P = TypeVar("P")


class _Lazy(Generic[P]):
    """A descriptor that creates a part on first use, from the module that has the attribute's name.

    The step hook must start quickly, so it imports only the parts that it uses.
    """

    def __init__(self, class_name: str, *, per_engine: bool = False) -> None:
        self._class_name, self._per_engine = class_name, per_engine

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, transaction: Transaction, owner: type) -> P:
        module, class_name = self._name, self._class_name
        if self._per_engine:
            engine = transaction.connection.engine
            module, class_name = f"{engine}.{module}", engine.capitalize() + class_name
        part_class = getattr(import_module(f"hardwon.store.{module}"), class_name)
        part: P = part_class(transaction.connection, transaction.caller)
        setattr(transaction, self._name, part)
        return part


class Transaction:
    """One caller's database transaction. Each part, such as `records`, enforces that caller's permissions."""

    runs: _Lazy[RunTable] = _Lazy("RunTable")
    run_bodies: _Lazy[RunBodies] = _Lazy("RunBodies")
    processed_logs: _Lazy[ProcessedLogs] = _Lazy("ProcessedLogs")
    evidence: _Lazy[EvidenceTable] = _Lazy("EvidenceTable")
    records: _Lazy[RecordTable] = _Lazy("RecordTable")
    testimony: _Lazy[TestimonyTable] = _Lazy("TestimonyTable")
    feedback: _Lazy[FeedbackTable] = _Lazy("FeedbackTable")
    audit: _Lazy[AuditLog] = _Lazy("AuditLog")
    tombstones: _Lazy[Tombstones] = _Lazy("Tombstones")
    rebuilds: _Lazy[RebuildProgress] = _Lazy("RebuildProgress")
    retention: _Lazy[Retention] = _Lazy("Retention")
    checkpoints: _Lazy[CheckpointTable] = _Lazy("CheckpointTable")
    conversations: _Lazy[ConversationLog] = _Lazy("ConversationLog")
    run_measures: _Lazy[RunMeasureTable] = _Lazy("RunMeasureTable")
    model_backlog: _Lazy[ModelBacklog] = _Lazy("ModelBacklog")
    spending: _Lazy[SpendingLedger] = _Lazy("SpendingLedger")
    reply_cache: _Lazy[ReplyCache] = _Lazy("ReplyCache")
    project_merges: _Lazy[ProjectMerges] = _Lazy("ProjectMerges")
    projects_under_review: _Lazy[ProjectsUnderReview] = _Lazy("ProjectsUnderReview")
    uploads: _Lazy[UploadTable] = _Lazy("UploadTable")
    api_tokens: _Lazy[TokenTable] = _Lazy("TokenTable")
    browser_sessions: _Lazy[BrowserSessions] = _Lazy("BrowserSessions")
    change_feed: _Lazy[ChangeFeed] = _Lazy("ChangeFeed")
    replica_state: _Lazy[ReplicaState] = _Lazy("ReplicaState")
    search: _Lazy[SearchIndex] = _Lazy("SearchIndex")
    index: _Lazy[RecordIndex] = _Lazy("RecordIndex", per_engine=True)
    vectors: _Lazy[Vectors] = _Lazy("Vectors", per_engine=True)

    def __init__(self, connection: StoreConnection, caller: Caller) -> None:
        self.caller = caller
        self.connection = connection
        """The connection, for code that bypasses the parts: copying a store, and the job queue."""

    def acting_as(self, caller: Caller) -> Transaction:
        """Return a view of the same database transaction with another caller's identity and permissions."""
        if caller == self.caller:
            return self
        other = Transaction(self.connection, caller)
        other.runs.bucket = self.runs.bucket
        return other
