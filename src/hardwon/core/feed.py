"""What passes between a team's server and a replica."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hardwon.core.briefing_log import Moment
from hardwon.core.caller import Caller
from hardwon.core.evidence import IndexKeys
from hardwon.core.record import Record

# A page is applied in one transaction, for which step hooks wait.
PAGE_RECORDS = 500
MOST_VECTORS = 2000
MOST_MOMENTS = 200
MOST_USES = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class Following:
    """How far a replica has followed a project."""

    project: str
    cursor: str = ""
    """From the last page; empty at first."""
    model: str = ""
    """The embedding model whose vectors it has a use for."""
    lacking: Sequence[str] = ()
    """The digests of the passages that it holds without a vector."""


@dataclass(frozen=True, slots=True)
class Entry:
    record: Record
    cues: IndexKeys


@dataclass(frozen=True, slots=True)
class Span:
    """A range of ids, from just `after` one to the `last`, or to the end."""

    after: str
    last: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    """What has changed since a cursor. Each record is as it stands now, so a page may be applied twice."""

    cursor: str
    has_more: bool
    caller: Caller
    project: str
    """Its present id."""
    entries: Sequence[Entry] = ()
    removed: Sequence[str] = ()
    """The ids of the records that the caller has no more, for whatever reason."""
    erased: Sequence[str] = ()
    """Of those, the ones that nobody has."""
    span: Span | None = None
    """While a replica is filled afresh: of these ids, the entries are all that there are."""
    is_restart: bool = False
    """The cursor is very old, or of a store that has since been restored or replaced."""
    has_forgotten: bool = False
    """Something was forgotten, and older wordings may quote it."""
    vectors: Mapping[str, str | None] = field(default_factory=dict)
    """By a passage's digest: little-endian float32 in base64, or null for a text that the model cannot read."""
    model: str = ""
    """The server's embedding model."""
    merges: Mapping[str, str] = field(default_factory=dict)
    census: Mapping[str, int] = field(default_factory=dict)
    """The project's witnesses for a kind of evidence, and under "" all of them. Empty if nothing has changed."""
    holdout: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Activity:
    """What agents were given from a replica. It counts once, however often it is sent."""

    moments: Sequence[Moment] = ()
    used: Sequence[str] = ()
    """The ids of records, whose lives this extends."""
