"""Types for uploading runs to a team's server, and for tracking an upload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import auto
from typing import Any, ClassVar

from hardwon.core.enum_base import Choice
from hardwon.core.record import Kind
from hardwon.core.run import Run

# After each batch of runs is learned, the rest of the upload is rewritten, so uploads are kept small.
MAX_RUNS = 1000
# How long an upload is kept: enough for somebody who is back from a week away to see that it failed.
UPLOAD_RETENTION = timedelta(days=7)


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    """The runs to upload. They go to the request's project, whichever project they name themselves."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}

    runs: Sequence[Run]
    ask_model: bool = True
    """Whether the server's chat model, if it has one, writes lessons from the runs afterwards."""


class UploadState(Choice):
    WAITING = auto()
    EMBEDDING = auto()
    """The records are written and can be found by keywords, but have no vectors yet."""
    LEARNED = auto()
    FAILED = auto()

    @property
    def is_final(self) -> bool:
        return self in (UploadState.LEARNED, UploadState.FAILED)


@dataclass(frozen=True, slots=True, kw_only=True)
class Upload:
    """The status of a batch that the server has accepted. It holds none of the runs' text."""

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
    """The ids of the records that are new or changed, with their kinds."""
    failure: str = ""
    """Why some of the runs could not be learned, or have not been yet."""
