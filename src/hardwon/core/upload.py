"""Runs that are sent to a team's server, and what became of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import auto
from typing import Any, ClassVar

from hardwon.core.enum_base import Choice
from hardwon.core.record import Kind
from hardwon.core.run import Run

# What is left of an upload is written again after each batch of its runs.
MOST_RUNS = 1000
# Long enough for somebody who is back from a week away to see that an upload failed.
KEPT = timedelta(days=7)


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    """Runs for the project of the request, whichever they name themselves."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}

    runs: Sequence[Run]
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
    runs_failed: int = 0
    runs: Sequence[str] = ()
    """The ids of the runs that are new or changed."""
    records: Mapping[str, Kind] = field(default_factory=dict)
    """The ids of the records that are."""
    failure: str = ""
    """Why some of its runs could not be learned, or not yet."""
