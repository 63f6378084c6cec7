"""Experience memory for agents."""

# The step hook passes through here, and importing `typing` would cost it a tenth of its time.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from hardwon.agents.search import with_experience
    from hardwon.core.artifact import version_of
    from hardwon.core.briefing import Briefing, Item
    from hardwon.core.caller import Caller
    from hardwon.core.checkpoint import Checkpoint
    from hardwon.core.errors import HardwonError
    from hardwon.core.event import CiResult, Decision, Event
    from hardwon.core.lesson import Pool
    from hardwon.core.moment import Moment
    from hardwon.core.record import Kind, Record, Source
    from hardwon.core.refinement import Hit, Hits
    from hardwon.core.run import Outcome, Run, Step
    from hardwon.core.settings import Policy, Settings
    from hardwon.flows.advising.conversation import Conversation
    from hardwon.flows.advising.task import Task
    from hardwon.flows.learning.ingest import Report
    from hardwon.memory import Memory

__all__ = [
    "Briefing",
    "Caller",
    "Checkpoint",
    "CiResult",
    "Conversation",
    "Decision",
    "Event",
    "HardwonError",
    "Hit",
    "Hits",
    "Item",
    "Kind",
    "Memory",
    "Moment",
    "Outcome",
    "Policy",
    "Pool",
    "Record",
    "Report",
    "Run",
    "Settings",
    "Source",
    "Step",
    "Task",
    "version_of",
    "with_experience",
]

# Each is imported on first use, so that a process which needs little starts fast.
_MODULES = {
    "Briefing": "core.briefing",
    "Caller": "core.caller",
    "Checkpoint": "core.checkpoint",
    "CiResult": "core.event",
    "Conversation": "flows.advising.conversation",
    "Decision": "core.event",
    "Event": "core.event",
    "HardwonError": "core.errors",
    "Hit": "core.refinement",
    "Hits": "core.refinement",
    "Item": "core.briefing",
    "Kind": "core.record",
    "Memory": "memory",
    "Moment": "core.moment",
    "Outcome": "core.run",
    "Policy": "core.settings",
    "Pool": "core.lesson",
    "Record": "core.record",
    "Report": "flows.learning.ingest",
    "Run": "core.run",
    "Settings": "core.settings",
    "Source": "core.record",
    "Step": "core.run",
    "Task": "flows.advising.task",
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
