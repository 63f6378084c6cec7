"""Track how much of the daily model budget is spent, and why model work last paused.

Nobody sees the background worker's output, so commands report this instead.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from hardwon.core.model_spending import Limit, Spending, Usage, total
from hardwon.core.settings import Settings
from hardwon.core.times import now

_PAUSE_FILE = "model-pause.txt"


class DailyBudget(NamedTuple):
    """A user's spending today, and their daily limit."""

    spent: Usage
    """The usage so far today, in UTC."""
    limit: Limit
    paused: str
    """When and why the last call to the user's agent was skipped or failed. Empty if it succeeded."""

    @classmethod
    def of(cls, home: Path, settings: Settings, ledger: Iterable[Spending]) -> Self:
        today = (entry.usage for entry in ledger if (entry.day, entry.user) == (now().date(), settings.user))
        return cls(total(today), settings.daily_limit, _read_pause(home) if settings.chat_agent else "")

    @property
    def text(self) -> str:
        """A sentence that compares the spending with the limit, or "" if there is no daily limit."""
        tokens, cost = self.limit
        parts = [] if tokens is None else [f"{self.spent.tokens:,} of {tokens:,} tokens"]
        parts += [] if cost is None else [f"a cost of {self.spent.cost:,.4f} of {cost:,g}"]
        return f"Spent of the daily cap (UTC): {' and '.join(parts)}." if parts else ""


def note_pause(home: Path, reason: str) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / _PAUSE_FILE).write_text(f"Paused at {now():%Y-%m-%d %H:%M} UTC. {reason}", encoding="utf-8")


def clear_pause(home: Path) -> None:
    (home / _PAUSE_FILE).unlink(missing_ok=True)


def _read_pause(home: Path) -> str:
    try:
        return (home / _PAUSE_FILE).read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""
