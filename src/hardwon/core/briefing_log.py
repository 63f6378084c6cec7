"""A moment: one look-up for an agent in a conversation, and what it was told."""

from collections.abc import Sequence
from datetime import datetime
from enum import auto
from typing import NamedTuple

from hardwon.core.briefing import Freshness
from hardwon.core.enum_base import Choice
from hardwon.core.record import Kind

LONGEST_NAME = 200
"""Of a conversation, thread, agent or call. Agents use ids of a few dozen characters."""


class Trigger(Choice):
    REQUEST = auto()
    FAILURE = auto()
    FILES = auto()
    """Files were read, edited or found."""
    COMMAND = auto()
    """A command was about to run, or a tool to be called."""
    STRUGGLE = auto()
    """The agent went in circles."""
    RESUME = auto()


class Told(NamedTuple):
    """A record that applied at a moment."""

    record: str
    kind: Kind
    reason: str
    freshness: Freshness
    text: str
    """As it was worded then. Empty for a repeat, and once something that it might quote is forgotten."""
    is_repeat: bool = False
    """The agent had it already, so it was not said again."""


class Moment(NamedTuple):
    time: datetime
    user: str
    project: str
    conversation: str
    """As the agent names it."""
    thread: str
    """The subagent; empty on the main line."""
    agent: str
    trigger: Trigger
    subject: str
    """The beginning of the request, the error's line, the files or the command."""
    call: str = ""
    """The step's id."""
    tokens: int = 0
    omitted: int = 0
    """How many more records applied but did not fit a budget."""
    holdout: float = 0.0
    """The share of conversations that were being told nothing."""
    is_withheld: bool = False
    """This conversation was one of those. The moment shows what it would have been told."""
    told: Sequence[Told] = ()
