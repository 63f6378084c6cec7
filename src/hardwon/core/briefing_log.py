"""Types for the briefing log, which records each look-up in a conversation and what the agent was told."""

from collections.abc import Sequence
from datetime import datetime
from enum import auto
from typing import NamedTuple

from hardwon.core.briefing import Freshness
from hardwon.core.enum_base import Choice
from hardwon.core.record import Kind

LONGEST_NAME = 200
"""The longest allowed name of a conversation, thread, agent or call. Agents use ids of a few dozen characters."""


class Trigger(Choice):
    """The event that caused a look-up."""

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
    """A record that applied in a look-up, as the briefing log stores it."""

    record: str
    kind: Kind
    reason: str
    freshness: Freshness
    text: str
    """The record's wording at the time. Empty for a repeat, and after something that it might quote is forgotten."""
    is_repeat: bool = False
    """Whether the agent had been given the record already, so that it was not repeated."""


class Moment(NamedTuple):
    """One look-up for an agent in a conversation, and what the agent was told."""

    time: datetime
    user: str
    project: str
    conversation: str
    """The agent's own id for the conversation."""
    thread: str
    """The subagent's name, or empty for the main agent."""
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
    """The share of conversations that were in the holdout group at the time, and so were given no briefings."""
    is_withheld: bool = False
    """Whether this conversation was in the holdout group. If so, `told` is what it would have been given."""
    told: Sequence[Told] = ()
