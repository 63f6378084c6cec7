"""The JSON bodies and errors of the HTTP API, which the server and its client share.

A response that is not defined here is one of hardwon's own types. The docstrings appear in /openapi.json.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

from hardwon.core.artifact import State
from hardwon.core.caller import Caller
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.errors import (
    AccessError,
    BudgetError,
    HardwonError,
    LogError,
    ModelError,
    NotFoundError,
    RefusedError,
    ServerError,
    TokenError,
    UsageError,
)
from hardwon.core.lesson import Domains, Method, Recipe, Struggle
from hardwon.core.note_events import Ruling
from hardwon.core.record import Kind, Record, Scope, Sensitivity, Source, SourceKind, Type
from hardwon.core.refined_results import Hit, Judge
from hardwon.core.run import Outcome, Step
from hardwon.core.search_results import DEFAULT_HITS

PREFIX = "/v1"


class TooLargeError(RefusedError):
    """The request is larger than the server takes."""


class RateError(ServerError):
    """The caller has made too many requests, and may try again later."""


class HostError(ServerError):
    """The request used a host name that the server does not recognise. It can be retried once the server does."""


class FaultError(ServerError):
    """The server hit an internal bug. Retrying the same request would most likely fail again."""


ERRORS: dict[str, tuple[int, type[HardwonError]]] = {
    "unauthenticated": (401, TokenError),
    "budget": (402, BudgetError),
    "too_large": (413, TooLargeError),
    "too_many": (429, RateError),
    "unknown_host": (400, HostError),
    "unreadable": (400, LogError),
    "forbidden": (403, AccessError),
    "not_found": (404, NotFoundError),
    "refused": (409, RefusedError),
    "usage": (422, UsageError),
    "internal": (500, FaultError),
    "model": (502, ModelError),
    "unavailable": (503, ServerError),
}
"""Each error's name, with its status and its class. A class comes before those that it derives from."""


@dataclass(frozen=True, slots=True)
class Problem:
    """The body of every response with a status of 400 or more."""

    error: str
    message: str

    def as_error(self) -> HardwonError:
        return (ERRORS[self.error][1] if self.error in ERRORS else ServerError)(self.message)


class Body:
    """The base of all request bodies. Unknown fields are rejected, and only the token identifies the caller."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}


@dataclass(frozen=True, kw_only=True)
class RecallRequest(Body):
    """Asks for a briefing. With nothing given, it is the briefing for the start of any task."""

    task: str | None = None
    error: str | None = None
    command: str | None = None
    artifacts: tuple[str, ...] = ()
    tool: str | None = None
    arguments: Mapping[str, Any] | None = None
    struggle: Struggle | None = None
    kinds: tuple[Kind, ...] = ()
    domains: Domains | None = None
    """Which lessons to use: those from the same domain as `domain`, from other domains, or from all."""
    domain: str | None = None
    method: Method = Method.DEFAULT
    budget: int | None = None
    allowed: tuple[str, ...] | None = None
    """The only artifacts that the user may read; null for all."""
    versions: Mapping[str, str | None] = field(default_factory=dict)
    """Each artifact's current text or hash, or null if it is deleted. Freshness is checked against these."""
    dry_run: bool = False
    """If true, the request does not count as a use of the records."""


@dataclass(frozen=True, kw_only=True)
class SearchRequest(Body):
    """Searches the project's conversations, commit messages and records."""

    text: str
    """A question, some words or a pasted error."""
    limit: int = DEFAULT_HITS


@dataclass(frozen=True, kw_only=True)
class RefineRequest(Body):
    """Asks for a search's results, given best first, to be re-ranked and completed."""

    task: str
    results: tuple[str, ...] = ()
    limit: int | None = None
    judge: Judge = Judge.SCORES
    pairs: bool = True
    allowed: tuple[str, ...] | None = None
    versions: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class _StatementRequest(Body):
    text: str
    type: Type | None = None
    scope: Scope | None = None
    scope_id: str | None = None
    confidence: float | None = None
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    artifacts: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    """When the note is given, such as "start" or "command: git push". By default they are derived from its text."""
    dry_run: bool = False


@dataclass(frozen=True, kw_only=True)
class RememberRequest(_StatementRequest):
    """Asks for a note to be kept."""

    source: str = SourceKind.USER_STATEMENT.value
    """A kind of source, or `kind:reference`."""
    expires: str | None = None
    """Such as 30d, 2027-03-01 or never."""


@dataclass(frozen=True, kw_only=True)
class EventRequest(_StatementRequest):
    """Submits a statement to the gate, which applies the server's policy."""

    source: Source = field(default_factory=lambda: Source(SourceKind.USER_STATEMENT))
    is_request: bool = False
    expires: datetime | None = None
    states: tuple[State, ...] = ()
    """Snapshots of the artifacts at the time of the statement."""
    hold: str = ""
    """The reason, if any, why a person should review the note before it is used."""
    witness: str = ""
    """The caller's statements with the same witness count once."""
    time: datetime | None = None
    id: str = ""
    """An idempotency key, so that a request which is sent again counts once."""


@dataclass(frozen=True, kw_only=True)
class BuildRequest(Body):
    """Reports a CI build. Only a confirmed cause is kept."""

    build: str
    cause: str = ""
    is_confirmed: bool = False
    confidence: float | None = None
    artifacts: tuple[str, ...] = ()
    dry_run: bool = False


@dataclass(frozen=True, kw_only=True)
class ReasonRequest(Body):
    """Gives the reason for a change, which the audit log keeps."""

    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class EditRequest(ReasonRequest):
    """Changes a record. A field that is null stays as it is."""

    content: str | None = None
    type: Type | None = None
    confidence: float | None = None
    sensitivity: Sensitivity | None = None
    expires: str | None = None
    cues: tuple[str, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class RivalsRequest(Body):
    """Asks which notes a record would replace: with this text, or with its own if that is null."""

    content: str | None = None


@dataclass(frozen=True, kw_only=True)
class FeedbackRequest(ReasonRequest):
    """Reports that a record helped, or was wrong."""

    helped: bool
    conversation: str = ""


@dataclass(frozen=True, kw_only=True)
class LookupRequest(Body):
    """Asks for records by their whole ids."""

    ids: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class GradeRequest(Body):
    """Says how a run ended."""

    outcome: Outcome


@dataclass(frozen=True, kw_only=True)
class ForgetRequest(Body):
    """Erases exactly one record, run, project or user."""

    record: str | None = None
    run: str | None = None
    project: str | None = None
    user: str | None = None
    reason: str
    dry_run: bool = False


@dataclass(frozen=True, kw_only=True)
class MergeRequest(Body):
    """Merges the project `old` into `new`."""

    old: str
    new: str
    dry_run: bool = False


@dataclass(frozen=True, kw_only=True)
class PromotionRequest(Body):
    """Reports the records whose rules were added to a file of the caller's checkout, or removed from it."""

    file: str
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SpendRequest(Body):
    """Limits what one request may spend on the chat model."""

    max_tokens: int | None = None
    max_cost: float | None = None


@dataclass(frozen=True, kw_only=True)
class DistillRequest(SpendRequest):
    """Asks for the lessons that stored runs lack. With `estimate`, the model is asked nothing."""

    all_projects: bool = False
    estimate: bool = False


@dataclass(frozen=True, kw_only=True)
class PromptRequest(Body):
    """Asks for the briefing on what the user has just typed."""

    text: str


@dataclass(frozen=True, kw_only=True)
class ObserveRequest(Body):
    """Asks for the briefing on a step that has ended."""

    step: Step
    root: str = ""
    """The project's root folder as the step saw it. It is only used to shorten paths, and is never opened."""


@dataclass(frozen=True, kw_only=True)
class ResumeRequest(Body):
    """Asks for the briefing to resume with, by default from the checkpoint saved under the conversation's id."""

    checkpoint: Checkpoint | None = None
    compacted: bool = True
    artifacts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class WhoamiResponse:
    """Says whose the token is, and the server's version."""

    caller: Caller
    project: str | None
    """The current id of the project that the request named, or of the token's only project."""
    version: str


@dataclass(frozen=True, slots=True)
class DecisionResponse:
    """Says what the gate did with a statement, and why."""

    id: str | None
    decision: Ruling
    reason: str
    record: Record | None
    is_change: bool


@dataclass(frozen=True, slots=True)
class RecordsResponse:
    """Lists records."""

    records: Sequence[Record]


@dataclass(frozen=True, slots=True)
class RefineResponse:
    """Gives the refined results, and the notes on them as text."""

    hits: Sequence[Hit]
    text: str
    removed: Sequence[str]


@dataclass(frozen=True, slots=True)
class LessonsResponse:
    """Says which runs wait for lessons, and by which recipe a pool was built."""

    waiting: Sequence[str]
    """The caller's runs that wait for the chat model."""
    recipe: Recipe | None
