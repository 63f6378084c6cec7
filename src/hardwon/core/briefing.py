"""The input and output of recall: a query, and the briefing that answers it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import auto

from hardwon.core.artifact import Snippet
from hardwon.core.enum_base import Choice
from hardwon.core.lesson import Pool, Struggle
from hardwon.core.record import Kind, Record


class Freshness(Choice):
    """Whether an artifact has changed since a record was learned from it."""

    FRESH = auto()
    CHANGED = auto()
    UNCHECKED = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """An agent's current situation, for which records are recalled."""

    project: str
    task: str = ""
    error: str = ""
    command: str = ""
    artifacts: tuple[str, ...] = ()
    tool: str = ""
    """A tool that is about to be called."""
    arguments: Mapping[str, object] = field(default_factory=dict)
    ran: str = ""
    """A command or a tool call that has just ended."""
    opened: tuple[str, ...] = ()
    """The files that the call read or wrote. Unlike `artifacts`, the caller did not explicitly ask about them."""
    listed: tuple[str, ...] = ()
    """The files that the call found in a search, but did not open."""
    is_only_reading: bool = False
    """Whether the call wrote none of those files."""
    is_answering: bool = False
    """Whether the latest request was a question, so that the agent may not write anything."""
    is_follow_up: bool = False
    """Whether this is a later task in a conversation, which has already had the records with a `start` cue."""
    struggle: Struggle | None = None
    """How the agent is stuck; see `signals.stuck_detection`."""
    pool: Pool = field(default_factory=Pool)
    kinds: frozenset[Kind] = frozenset()
    """The kinds to recall. Empty means all but those that are recalled only on request."""
    budget: int
    loaded: tuple[str, ...] = ()
    """The text of the rules files of each agent that may be asking. What all of them contain is not repeated."""
    allowed: Callable[[str], bool] | None = None
    """Returns whether the user may read an artifact. Records about other artifacts are left out."""
    versions: Mapping[str, str | None] = field(default_factory=dict)
    """The current content or hash of some artifacts, or None for one that has been deleted."""

    @property
    def is_midway(self) -> bool:
        """Whether the task is under way. If so, `task` only helps to choose lessons and brings no opening briefing."""
        return bool(self.tool or self.struggle)


@dataclass(frozen=True, slots=True, kw_only=True)
class Item(Record):
    """A record in a briefing."""

    score: float
    freshness: Freshness = Freshness.UNCHECKED
    snippets: Sequence[Snippet] = ()
    """The parts of the record's artifact that were used, at their current positions if those are known."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Briefing:
    """The records recalled for an agent, and their text. It is falsy, with empty text, when nothing applies."""

    text: str = ""
    tokens: int = 0
    items: Sequence[Item] = ()
    omitted: int = 0
    """How many more records applied but did not fit the budget."""

    def __bool__(self) -> bool:
        return bool(self.text)

    def __str__(self) -> str:
        return self.text
