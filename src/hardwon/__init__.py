"""Experience memory for agents."""

# The step hook imports this module, and importing `typing` would add a tenth to its running time.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from hardwon.agents.async_memory import AsyncMemory, AsyncRecords, AsyncTask
    from hardwon.agents.search_wrapper import with_experience
    from hardwon.core.artifact import version_of
    from hardwon.core.briefing import Briefing, Freshness, Item
    from hardwon.core.briefing_log import Moment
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
    from hardwon.core.lesson import Domains, Method, Pool, Recipe, Struggle
    from hardwon.core.model_spending import Limit, Spending, Usage
    from hardwon.core.note_events import CiResult, Decision, Event, Ruling
    from hardwon.core.record import Change, Kind, Record, Scope, Sensitivity, Source, SourceKind, Status, Type
    from hardwon.core.refined_results import Hit, Hits, Judge
    from hardwon.core.run import Outcome, Run, Step
    from hardwon.core.search import Count, Order, Page
    from hardwon.core.search_results import SearchHit, SearchResults
    from hardwon.core.settings import Policy, Settings
    from hardwon.flows.advising.checkpoints import Checkpoints
    from hardwon.flows.advising.conversation import Conversation
    from hardwon.flows.advising.task import Task
    from hardwon.flows.curating.export_import import Counts
    from hardwon.flows.curating.forgetting import Erased
    from hardwon.flows.curating.merge_projects import Merged
    from hardwon.flows.curating.promote_to_rules import Promotion, PromotionStatus, Revision
    from hardwon.flows.curating.records import Dossier, Records
    from hardwon.flows.curating.runs import Runs
    from hardwon.flows.effectiveness.statistics import Stats
    from hardwon.flows.learning.rebuilding import Rebuilt
    from hardwon.flows.learning.report import Report
    from hardwon.flows.models.lessons import Lessons
    from hardwon.memory import Memory
    from hardwon.policy.note_conflicts import Rivals
    from hardwon.store.runs import ListedRun, StoredRun
    from hardwon.traces.log_file import Log

__all__ = [
    "AccessError",
    "AsyncMemory",
    "AsyncRecords",
    "AsyncTask",
    "Briefing",
    "BudgetError",
    "Caller",
    "Change",
    "Checkpoint",
    "Checkpoints",
    "CiResult",
    "Conversation",
    "Count",
    "Counts",
    "Decision",
    "Domains",
    "Dossier",
    "Erased",
    "Event",
    "Freshness",
    "HardwonError",
    "Hit",
    "Hits",
    "Item",
    "Judge",
    "Kind",
    "Lessons",
    "Limit",
    "ListedRun",
    "Log",
    "LogError",
    "Memory",
    "Merged",
    "Method",
    "ModelError",
    "Moment",
    "NotFoundError",
    "Order",
    "Outcome",
    "Page",
    "Policy",
    "Pool",
    "Promotion",
    "PromotionStatus",
    "Rebuilt",
    "Recipe",
    "Record",
    "Records",
    "RefusedError",
    "Report",
    "Revision",
    "Rivals",
    "Role",
    "Ruling",
    "Run",
    "Runs",
    "SandboxError",
    "Scope",
    "SearchHit",
    "SearchResults",
    "Sensitivity",
    "ServerError",
    "Settings",
    "Source",
    "SourceKind",
    "Spending",
    "Stats",
    "Status",
    "Step",
    "StoreError",
    "StoredRun",
    "Struggle",
    "Task",
    "TokenError",
    "Type",
    "Usage",
    "UsageError",
    "version_of",
    "with_experience",
]

# Each name is imported on first use, so that a process which needs only a few starts quickly.
_EXPORTS = {
    "hardwon.agents.async_memory": ["AsyncMemory", "AsyncRecords", "AsyncTask"],
    "hardwon.agents.search_wrapper": ["with_experience"],
    "hardwon.core.artifact": ["version_of"],
    "hardwon.core.briefing": ["Briefing", "Freshness", "Item"],
    "hardwon.core.caller": ["Caller", "Role"],
    "hardwon.core.checkpoint": ["Checkpoint"],
    "hardwon.core.errors": [
        "AccessError",
        "BudgetError",
        "HardwonError",
        "LogError",
        "ModelError",
        "NotFoundError",
        "RefusedError",
        "SandboxError",
        "ServerError",
        "StoreError",
        "TokenError",
        "UsageError",
    ],
    "hardwon.core.note_events": ["CiResult", "Decision", "Event", "Ruling"],
    "hardwon.core.lesson": ["Domains", "Method", "Pool", "Recipe", "Struggle"],
    "hardwon.core.briefing_log": ["Moment"],
    "hardwon.core.search_results": ["SearchHit", "SearchResults"],
    "hardwon.core.record": [
        "Change",
        "Kind",
        "Record",
        "Scope",
        "Sensitivity",
        "Source",
        "SourceKind",
        "Status",
        "Type",
    ],
    "hardwon.core.refined_results": ["Hit", "Hits", "Judge"],
    "hardwon.core.run": ["Outcome", "Run", "Step"],
    "hardwon.core.search": ["Count", "Order", "Page"],
    "hardwon.core.settings": ["Policy", "Settings"],
    "hardwon.core.model_spending": ["Limit", "Spending", "Usage"],
    "hardwon.flows.advising.checkpoints": ["Checkpoints"],
    "hardwon.flows.advising.conversation": ["Conversation"],
    "hardwon.flows.advising.task": ["Task"],
    "hardwon.flows.curating.forgetting": ["Erased"],
    "hardwon.flows.curating.merge_projects": ["Merged"],
    "hardwon.flows.curating.promote_to_rules": ["Promotion", "Revision", "PromotionStatus"],
    "hardwon.flows.curating.records": ["Dossier", "Records"],
    "hardwon.flows.curating.runs": ["Runs"],
    "hardwon.flows.curating.export_import": ["Counts"],
    "hardwon.flows.effectiveness.statistics": ["Stats"],
    "hardwon.flows.learning.report": ["Report"],
    "hardwon.flows.learning.rebuilding": ["Rebuilt"],
    "hardwon.flows.models.lessons": ["Lessons"],
    "hardwon.memory": ["Memory"],
    "hardwon.policy.note_conflicts": ["Rivals"],
    "hardwon.store.runs": ["ListedRun", "StoredRun"],
    "hardwon.traces.log_file": ["Log"],
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'hardwon' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
