"""What became of a record's advice."""

from dataclasses import dataclass
from datetime import datetime

from hardwon.core.record import SourceKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Feedback:
    """One witness's word that a record helped, or was wrong."""

    record: str
    witness: str
    """A witness has one word on a record: its latest."""
    helped: bool
    source: SourceKind
    """An agent said it (`task_summary`), a run showed it (`tool_observation`), or a person approved the record."""
    reason: str = ""
    user: str
    run: str = ""
    """The stored run that showed it."""
    time: datetime
