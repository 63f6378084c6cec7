"""Experience memory for agents."""

# The step hook passes through here, and importing `typing` would cost it a tenth of its time.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from hardwon.agents.awaitable import AsyncMemory, AsyncTask
    from hardwon.agents.search import with_experience
    from hardwon.core.artifact import version_of
    from hardwon.core.briefing import Briefing, Freshness, Item
    from hardwon.core.caller import Caller, Role
    from hardwon.core.checkpoint import Checkpoint
    from hardwon.core.errors import (
        AccessError,
        BudgetError,
        HardwonError,
        LogError,
        ModelError,
        NotFoundError,
        RefusedError,
        SandboxError,
        ServerError,
        StoreError,
        TokenError,
        UsageError,
    )
    from hardwon.core.event import CiResult, Decision, Event, Ruling
    from hardwon.core.lesson import Pool
    from hardwon.core.moment import Moment
    from hardwon.core.passage import SearchHit, SearchResults
    from hardwon.core.record import Kind, Record, Scope, Sensitivity, Source, SourceKind, Status, Type
    from hardwon.core.refinement import Hit, Hits
    from hardwon.core.run import Outcome, Run, Step
    from hardwon.core.settings import Policy, Settings
    from hardwon.flows.advising.conversation import Conversation
    from hardwon.flows.advising.task import Task
    from hardwon.flows.learning.ingest import Report
    from hardwon.memory import Memory

__all__ = [
    "AccessError",
    "AsyncMemory",
    "AsyncTask",
    "Briefing",
    "BudgetError",
    "Caller",
    "Checkpoint",
    "CiResult",
    "Conversation",
    "Decision",
    "Event",
    "Freshness",
    "HardwonError",
    "Hit",
    "Hits",
    "Item",
    "Kind",
    "LogError",
    "Memory",
    "ModelError",
    "Moment",
    "NotFoundError",
    "Outcome",
    "Policy",
    "Pool",
    "Record",
    "RefusedError",
    "Report",
    "Role",
    "Ruling",
    "Run",
    "SandboxError",
    "Scope",
    "SearchHit",
    "SearchResults",
    "Sensitivity",
    "ServerError",
    "Settings",
    "Source",
    "SourceKind",
    "Status",
    "Step",
    "StoreError",
    "Task",
    "TokenError",
    "Type",
    "UsageError",
    "version_of",
    "with_experience",
]

# Each is imported on first use, so that a process which needs little starts fast.
_MODULES = {
    "AccessError": "core.errors",
    "AsyncMemory": "agents.awaitable",
    "AsyncTask": "agents.awaitable",
    "Briefing": "core.briefing",
    "BudgetError": "core.errors",
    "Caller": "core.caller",
    "Checkpoint": "core.checkpoint",
    "CiResult": "core.event",
    "Conversation": "flows.advising.conversation",
    "Decision": "core.event",
    "Event": "core.event",
    "Freshness": "core.briefing",
    "HardwonError": "core.errors",
    "Hit": "core.refinement",
    "Hits": "core.refinement",
    "Item": "core.briefing",
    "Kind": "core.record",
    "LogError": "core.errors",
    "Memory": "memory",
    "ModelError": "core.errors",
    "Moment": "core.moment",
    "NotFoundError": "core.errors",
    "Outcome": "core.run",
    "Policy": "core.settings",
    "Pool": "core.lesson",
    "Record": "core.record",
    "RefusedError": "core.errors",
    "Report": "flows.learning.ingest",
    "Role": "core.caller",
    "Ruling": "core.event",
    "Run": "core.run",
    "SandboxError": "core.errors",
    "Scope": "core.record",
    "SearchHit": "core.passage",
    "SearchResults": "core.passage",
    "Sensitivity": "core.record",
    "ServerError": "core.errors",
    "Settings": "core.settings",
    "Source": "core.record",
    "SourceKind": "core.record",
    "Status": "core.record",
    "Step": "core.run",
    "StoreError": "core.errors",
    "Task": "flows.advising.task",
    "TokenError": "core.errors",
    "Type": "core.record",
    "UsageError": "core.errors",
    "version_of": "core.artifact",
    "with_experience": "agents.search",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _MODULES:
        raise AttributeError(f"module 'hardwon' has no attribute {name!r}")
    return getattr(import_module(f"hardwon.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
