"""A run while its log is still being read, and the id that it keeps as that log grows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from hardwon.core import input_limits
from hardwon.core.hashing import digest
from hardwon.core.project_id import plain_path
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.traces.run_context import RunContext
from hardwon.traces.text_cleanup import shorten, strip_markup
from hardwon.traces.tool_calls import Call

# Causes and reasons stand in the middle of an answer, and few answers are longer than this.
_ANSWER_CHARS = 8000

# Marks an id that is made of content alone, which another try may share.
_BY_CONTENT = "content:"


@dataclass(slots=True)
class RunDraft:
    setting: RunContext
    task: str = ""
    id: str = ""
    prelude: str = ""
    """The opening of the run before, since "run the tests" is asked in many conversations."""
    opening: str = ""
    """A digest of the run up to its first call, or of its first reply while it has no call."""
    calls: list[Call] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    answer: str = ""
    started: datetime | None = None
    ended: datetime | None = None
    tokens: int = 0
    cost: float = 0.0
    size: int = 0
    """About how many characters its calls and their results hold."""

    @property
    def is_answered(self) -> bool:
        return bool(self.calls or self.answer)

    @property
    def is_full(self) -> bool:
        return len(self.calls) >= input_limits.RUN_STEPS or self.size >= input_limits.RUN_CHARACTERS

    def take_back(self, *, said: int = 0, calls: int = 0, task: str = "") -> None:
        """Drops the person's words after the first `said` messages and `calls` calls. What the agent did stays."""
        del self.said[said:]
        for call in self.calls[calls:]:
            call.rewound = True
        if not self.is_answered:
            self.task = task

    def sequel(self) -> "RunDraft":
        """The run in which a full one goes on."""
        return RunDraft(self.setting, self.task, id=self.id and digest(self.id, "sequel"), prelude=self.opening)

    def opening_with(self, setting: RunContext, *move: object) -> str:
        circumstances = (setting.attempt, setting.trial, setting.thread, setting.model, setting.cwd)
        return digest(*circumstances, self.prelude, self.task, *self.said, *move)

    def to_run(self, latest: RunContext, project: str) -> Run:
        """`latest` gives what the log had not yet revealed when the run began."""
        setting = self.setting
        cwd = plain_path(setting.cwd or latest.cwd)
        keys = [call.key for call in self.calls if call.key]
        trust_keys = not setting.recycled_keys and len(set(keys)) == len(keys)
        steps = [call.to_step(cwd, trust_key=trust_keys) for call in self.calls if not call.is_own]
        first_call = digest(steps[0].id) if steps and steps[0].id else ""
        return Run(
            task=self.task,
            steps=steps,
            outcome=setting.outcome or Outcome.UNKNOWN,
            outcome_source=OutcomeSource.HARNESS,
            answer=shorten(strip_markup(self.answer).strip(), _ANSWER_CHARS),
            said=self.said,
            id=self.id or first_call or self._id_by_content(latest),
            conversation=setting.conversation,
            thread=setting.thread,
            instance=setting.instance,
            project=project,
            domain=setting.family,
            cwd=cwd,
            environment=setting.environment,
            agent=setting.agent,
            model=setting.model or latest.model,
            format=setting.format,
            started=self.started,
            ended=self.ended,
            tokens=self.tokens or None,
            cost=self.cost or None,
        )

    def _id_by_content(self, latest: RunContext) -> str:
        """For a log without random ids or times. Only a run's opening stays the same as it grows.

        Two logs that open alike therefore count as one run: losing a try of a known task harms less than
        counting one try again at every reading. A run that its log grades is over, so all of it can count.
        """
        parts: list[object] = [self.opening or self.opening_with(latest)]
        if outcome := self.setting.outcome:
            parts += [outcome, self.answer, *((call.content, call.result) for call in self.calls)]
        return _BY_CONTENT + digest(*parts)


def number_duplicates(runs: Iterable[Run]) -> Iterator[Run]:
    """One log's runs, with tries that are alike numbered in order. What a log gains later moves no number."""
    seen: Counter[str] = Counter()
    for run in runs:
        if run.id.startswith(_BY_CONTENT):
            seen[run.id] += 1
            yield replace(run, id=digest(run.id, seen[run.id]))
        else:
            yield run
