"""The report that `learn` returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from hardwon.core.model_spending import Usage
from hardwon.core.record import Kind, Record
from hardwon.traces import Skipped


@dataclass
class Report:
    """What one call of `learn` did."""

    runs_read: int = 0
    runs_new: int = 0
    runs_updated: int = 0
    """Known runs that had grown, or got a grade."""
    skipped: list[Skipped] = field(default_factory=list)
    records: dict[str, Kind] = field(default_factory=dict, repr=False)
    """The ids of the records that are new or changed."""
    runs: list[str] = field(default_factory=list, repr=False)
    """The ids of the runs that are new or changed."""
    spent: Usage = field(default_factory=Usage)
    """What the chat model used."""
    estimate: Usage | None = None
    """What the chat model would use, if only an estimate was asked for."""
    waiting: int = 0
    """How many runs still wait for the chat model."""
    stopped: str = ""
    """Why they still wait."""
    queued: int = 0
    """How many runs and documents wait in the outbox, because the team's server cannot be reached."""

    @property
    def written(self) -> dict[str, int]:
        """The number of new or changed records of each kind."""
        counts = Counter(self.records.values())
        return {kind.value: counts[kind] for kind in Kind if counts[kind]}

    def note(self, records: Sequence[Record]) -> None:
        self.records.update({record.id: record.kind for record in records})
