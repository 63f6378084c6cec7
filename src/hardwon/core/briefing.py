"""What is asked of memory, and what comes back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import auto

from hardwon.core.artifact import Snippet
from hardwon.core.enum_base import Choice
from hardwon.core.lesson import Pool, Struggle
from hardwon.core.record import Kind, Record


class Freshness(Choice):
    FRESH = auto()
    CHANGED = auto()
    UNCHECKED = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """The moment that an agent is in."""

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
    """The files that it read or wrote. Unlike with `artifacts`, nobody has asked what is known of them."""
    listed: tuple[str, ...] = ()
    """The files that it found by a search, and did not open."""
    is_only_reading: bool = False
    """It wrote none of them."""
    is_answering: bool = False
    """The latest request was a question, so it may well write nothing at all."""
    is_follow_up: bool = False
    """The task is not the first of its conversation, which has had the standing set."""
    struggle: Struggle | None = None
    """How the agent is stuck; see `signals.stuck_detection`."""
    pool: Pool = field(default_factory=Pool)
    kinds: frozenset[Kind] = frozenset()
    """Empty for every kind that is not recalled only on request."""
    budget: int
    loaded: tuple[str, ...] = ()
    """For each agent that may be asking, the rules files that it loads. What all of them have is not said again."""
    allowed: Callable[[str], bool] | None = None
    """Whether the user may read an artifact. Nothing is given about one that they may not."""
    versions: Mapping[str, str | None] = field(default_factory=dict)
    """The present content of some artifacts, or its hash; None for one that is deleted."""

    @property
    def is_midway(self) -> bool:
        """The task is under way, so it only helps to choose among lessons and brings no opening briefing."""
        return bool(self.tool or self.struggle)


@dataclass(frozen=True, slots=True, kw_only=True)
class Item(Record):
    """A record in a briefing."""

    score: float
    freshness: Freshness = Freshness.UNCHECKED
    snippets: Sequence[Snippet] = ()
    """The parts of its artifact that were used, where they are now if that is known."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Briefing:
    """False, and an empty string, when nothing applies."""

    text: str = ""
    tokens: int = 0
    items: Sequence[Item] = ()
    omitted: int = 0
    """How many more applied but did not fit the budget."""

    def __bool__(self) -> bool:
        return bool(self.text)

    def __str__(self) -> str:
        return self.text
