"""Feedback on whether a record's advice helped."""

from dataclasses import dataclass
from datetime import datetime

from hardwon.core.record import SourceKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Feedback:
    """One witness's report that a record helped, or was wrong."""

    record: str
    witness: str
    """Only a witness's latest feedback on a record counts."""
    helped: bool
    source: SourceKind
    """An agent said it (`task_summary`), a run showed it (`tool_observation`), or a person approved the record."""
    reason: str = ""
    user: str
    run: str = ""
    """The stored run that showed it."""
    time: datetime
