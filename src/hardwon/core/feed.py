"""The messages by which a replica syncs with a team's server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hardwon.core.briefing_log import Moment
from hardwon.core.caller import Caller
from hardwon.core.evidence import IndexKeys
from hardwon.core.record import Record

# A page is applied in one transaction, which blocks step hooks, so pages are kept small.
PAGE_RECORDS = 500
MAX_VECTORS = 2000
MAX_MOMENTS = 200
MAX_USES = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class Following:
    """A replica's request for the changes to a project since its last sync."""

    project: str
    cursor: str = ""
    """The cursor from the last page, or empty on the first request."""
    model: str = ""
    """The embedding model whose vectors the replica can use."""
    lacking: Sequence[str] = ()
    """The digests of the passages for which the replica has no vector."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A record with its index keys."""

    record: Record
    cues: IndexKeys


@dataclass(frozen=True, slots=True)
class Span:
    """A range of record ids, from `after` (exclusive) to `last` (inclusive), or to the end if that is None."""

    after: str
    last: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class FeedPage:
    """The changes since a cursor. Each record is in its current state, so a page can safely be applied twice."""

    cursor: str
    has_more: bool
    caller: Caller
    project: str
    """The project's current id."""
    entries: Sequence[Entry] = ()
    removed: Sequence[str] = ()
    """The ids of the records that the caller can no longer see, for whatever reason."""
    erased: Sequence[str] = ()
    """The ids among `removed` of the records that no longer exist at all."""
    span: Span | None = None
    """During a full sync, the range of ids for which `entries` is the complete list."""
    is_restart: bool = False
    """Whether the sync starts over, because the cursor is too old or the store was restored or replaced."""
    has_forgotten: bool = False
    """Whether something was forgotten, which older wordings of records may quote."""
    vectors: Mapping[str, str | None] = field(default_factory=dict)
    """Vectors by passage digest: little-endian float32 in base64, or null for a text that the model cannot embed."""
    model: str = ""
    """The server's embedding model."""
    merges: Mapping[str, str] = field(default_factory=dict)
    census: Mapping[str, int] = field(default_factory=dict)
    """The project's number of witnesses for each kind of evidence, and in all under "". Empty if nothing changed."""
    holdout: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Activity:
    """What agents were given from a replica. Sending it more than once counts it only once."""

    moments: Sequence[Moment] = ()
    used: Sequence[str] = ()
    """The ids of the records that were used, whose lifetimes this extends."""
