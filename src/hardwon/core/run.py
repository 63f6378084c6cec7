"""A run: one task, the steps that an agent took for it, and its outcome."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import auto
from importlib import import_module
from typing import Any

from hardwon.core.enum_base import Choice


class Outcome(Choice):
    UNKNOWN = auto()
    FAILURE = auto()
    SUCCESS = auto()


class OutcomeSource(Choice):
    """How a run's outcome is known. A stronger source replaces a weaker one."""

    NONE = auto()
    TESTS = auto()
    """The last test run in the log. The agent chose those tests, so this does not count as a grade."""
    HARNESS = auto()
    STATED = auto()

    @property
    def is_grade(self) -> bool:
        return self in (OutcomeSource.HARNESS, OutcomeSource.STATED)


COMMIT_FORMAT = "git"
# This many characters take about as much memory as everything that is derived from one step.
_STEP_CHARACTERS = 10_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """One call that the agent issued: a shell command (`action`), or a `tool` with its `arguments`."""

    action: str = ""
    tool: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    observation: str = ""
    exit_code: int | None = None
    error: bool = False
    """Whether the agent's harness marked the call as failed, or timed it out."""
    refused: bool = False
    """Whether a person, a sandbox or a policy stopped the call."""
    objection: str = ""
    """The reason that a person gave for rejecting the call."""
    undone: bool = False
    """Whether a person undid this edit."""
    finished: bool = True
    """False if the log has no result for the call, because it was unanswered, interrupted or left running."""
    reasoning: str = ""
    heard: str = ""
    """What the user added to the task since the previous step, in a dialogue that is a single run."""
    cwd: str = ""
    """The folder in which the command started, if the log gives one that differs from the run's."""
    id: str = ""
    """The call's id, only if it is globally unique. A call that is seen twice counts once."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """One task. A conversation with several requests holds several runs."""

    task: str
    steps: Sequence[Step] = ()
    outcome: Outcome = Outcome.UNKNOWN
    outcome_source: OutcomeSource = OutcomeSource.NONE
    used: Mapping[str, str] = field(default_factory=dict)
    """The artifacts that the task used, each with its text, if the caller knows them."""
    answer: str = ""
    """The agent's final message."""
    said: Sequence[str] = ()
    """Each message that a person typed and did not retract, including the request.

    Messages from a benchmark, a script or another agent are left out. Pasted text is included, unless the client marked
    it as pasted.
    """
    person: str = ""
    """Who typed the messages, if that is not the user who submits the run."""

    id: str = ""
    """An id that every copy of this run shares, even after its log has grown. Defaults to a hash of the run."""
    conversation: str = ""
    """Shared by the runs of one conversation, those of its subagents included."""
    thread: str = ""
    """The name of the subagent that made this run, or empty for the main agent."""
    instance: str = ""
    """A benchmark's name for the task, shared by every attempt at it."""
    project: str = ""
    domain: str = ""

    cwd: str = ""
    environment: str = ""
    """Where the commands ran, such as a container image."""
    machine: str = ""
    """The computer or container on which they ran. If empty, it is set when the run is learned."""
    agent: str = ""
    model: str = ""
    format: str = ""
    started: datetime | None = None
    ended: datetime | None = None
    tokens: int | None = None
    cost: float | None = None

    def __post_init__(self) -> None:
        outcome, source = Outcome(self.outcome), OutcomeSource(self.outcome_source)
        if outcome is Outcome.UNKNOWN:
            source = OutcomeSource.NONE
        elif source is OutcomeSource.NONE:
            source = OutcomeSource.STATED
        object.__setattr__(self, "outcome", outcome)
        object.__setattr__(self, "outcome_source", source)
        object.__setattr__(self, "steps", tuple(self.steps))
        object.__setattr__(self, "said", (self.said,) if isinstance(self.said, str) else tuple(self.said))

    @staticmethod
    def from_messages(messages: Iterable[object], **fields: Any) -> "Run":
        """Build a run from the messages of OpenAI (chat or Responses), Anthropic, LangChain, LangGraph or Pydantic AI.

        They may be the library's own objects or plain dicts. `fields`, such as `outcome` and `used`, are set on it.
        """
        # The log readers import this module, so it cannot import them statically.
        run: Run = import_module("hardwon.traces.from_messages").run_of(messages, fields)
        return run

    @property
    def is_private(self) -> bool:
        """Whether this is an end user's run. Its request is stored only in `said`, so that no record quotes it."""
        return not self.task and bool(self.said)

    @property
    def request(self) -> str:
        """The task, even of a private run. Use it for matching, and never in what other users are shown."""
        return self.said[0] if self.is_private else self.task

    @property
    def is_commit(self) -> bool:
        """Whether the run was read from git history, and so shows what a task changed but not how."""
        return self.format == COMMIT_FORMAT

    @property
    def size(self) -> int:
        """The run's size, measured in steps. The task counts as one step, and a long text as several."""
        work = (text for step in self.steps for text in (step.action, step.observation, str(step.arguments)))
        characters = sum(map(len, (self.task, *self.said, *self.used.values(), *work)))
        return 1 + len(self.steps) + characters // _STEP_CHARACTERS
