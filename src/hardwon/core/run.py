"""A run: one task, and the steps an agent took for it."""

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
    """The last test run in the log. The agent chose those tests, so this is no grade."""
    HARNESS = auto()
    STATED = auto()

    @property
    def is_grade(self) -> bool:
        return self in (OutcomeSource.HARNESS, OutcomeSource.STATED)


COMMIT_FORMAT = "git"
# Text of this length takes about as much memory as all that is worked out from a step.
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
    """The agent's harness marked the call as failed, or timed it out."""
    refused: bool = False
    """A person, a sandbox or a policy stopped the call."""
    objection: str = ""
    """The reason that a person gave for rejecting the call."""
    undone: bool = False
    """A person took this edit back."""
    finished: bool = True
    """False when the log holds no end for the call: unanswered, interrupted or left running."""
    reasoning: str = ""
    heard: str = ""
    """In a dialogue that is one run, what the user has added to the task since the step before."""
    cwd: str = ""
    """The folder the command started in, where the log gives one that is not the run's."""
    id: str = ""
    """The call's id, only where no other call anywhere shares it. A call seen twice counts once."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """One task. A conversation with several requests holds several runs."""

    task: str
    steps: Sequence[Step] = ()
    outcome: Outcome = Outcome.UNKNOWN
    outcome_source: OutcomeSource = OutcomeSource.NONE
    used: Mapping[str, str] = field(default_factory=dict)
    """The artifacts that served the task, each with its text, for callers who know."""
    answer: str = ""
    """The agent's last words."""
    said: Sequence[str] = ()
    """Each message that a person typed and did not take back, the request included.

    A benchmark, a script or another agent is no person. Text that the client did not mark as pasted is still here.
    """
    person: str = ""
    """Who typed, where that is not the user who has the run learned."""

    id: str = ""
    """The same for every copy of this run, also after its log has grown. Defaults to a hash of the run."""
    conversation: str = ""
    """Shared by the runs of one conversation, those of its subagents included."""
    thread: str = ""
    """Names the subagent that made this run; empty on a conversation's main line."""
    instance: str = ""
    """A benchmark's name for the task, shared by every try of it."""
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
        """Reads a run from the messages of OpenAI (chat or Responses), Anthropic, LangChain, LangGraph or Pydantic AI.

        They may be the library's own objects or plain dicts. `fields`, such as `outcome` and `used`, are set on it.
        """
        # The readers build on this module, so it can only name them.
        run: Run = import_module("hardwon.traces.from_messages").run_of(messages, fields)
        return run

    @property
    def is_private(self) -> bool:
        """It is an end user's, whose request is stored only in `said`, so that no record quotes it."""
        return not self.task and bool(self.said)

    @property
    def request(self) -> str:
        """The task, also of a private run. Use it for matching, and never in what others are shown."""
        return self.said[0] if self.is_private else self.task

    @property
    def is_commit(self) -> bool:
        """It was read from git history, so it shows what a task changed and not how."""
        return self.format == COMMIT_FORMAT

    @property
    def size(self) -> int:
        """How much there is to learn from, in steps. The task counts as one, and a long text as several."""
        work = (text for step in self.steps for text in (step.action, step.observation, str(step.arguments)))
        characters = sum(map(len, (self.task, *self.said, *self.used.values(), *work)))
        return 1 + len(self.steps) + characters // _STEP_CHARACTERS
