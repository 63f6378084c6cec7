"""Runs that are sent to a team's server, and what became of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import auto

from hardwon.core.choice import Choice
from hardwon.core.record import Kind
from hardwon.core.run import Run

# An upload is learned in one transaction, for which the organization's other writers wait.
MOST_RUNS = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    """Runs for one project, whichever they name themselves."""

    project: str
    runs: Sequence[Run]
    end_user: str | None = None
    ask_model: bool = True
    """The server's chat model, if it has one, makes lessons of them afterwards."""


class UploadState(Choice):
    WAITING = auto()
    EMBEDDING = auto()
    """Its records are written, and can be found by keywords."""
    LEARNED = auto()
    FAILED = auto()

    @property
    def is_final(self) -> bool:
        return self in (UploadState.LEARNED, UploadState.FAILED)


@dataclass(frozen=True, slots=True, kw_only=True)
class Upload:
    """A batch that the server has acknowledged. It holds none of the runs' text."""

    id: str
    project: str
    state: UploadState = UploadState.WAITING
    received: datetime
    finished: datetime | None = None
    runs_read: int = 0
    runs_new: int = 0
    runs_updated: int = 0
    runs: Sequence[str] = ()
    """The ids of the runs that are new or changed."""
    records: Mapping[str, Kind] = field(default_factory=dict)
    """The ids of the records that are."""
    failure: str = ""
    """Why it could not be learned, or not yet."""
