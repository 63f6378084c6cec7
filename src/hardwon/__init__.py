"""Experience memory for agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hardwon.core.briefing import Briefing, Item
    from hardwon.core.caller import Caller
    from hardwon.core.errors import HardwonError
    from hardwon.core.record import Kind, Record
    from hardwon.core.run import Outcome, Run, Step
    from hardwon.core.settings import Settings
    from hardwon.flows.ingest import Report
    from hardwon.memory import Memory

__all__ = [
    "Briefing",
    "Caller",
    "HardwonError",
    "Item",
    "Kind",
    "Memory",
    "Outcome",
    "Record",
    "Report",
    "Run",
    "Settings",
    "Step",
]

# Each is imported on first use, so that a process which needs little starts fast.
_MODULES = {
    "Briefing": "core.briefing",
    "Caller": "core.caller",
    "HardwonError": "core.errors",
    "Item": "core.briefing",
    "Kind": "core.record",
    "Memory": "memory",
    "Outcome": "core.run",
    "Record": "core.record",
    "Report": "flows.ingest",
    "Run": "core.run",
    "Settings": "core.settings",
    "Step": "core.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hardwon' has no attribute {name!r}")
    return getattr(import_module(f"hardwon.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
