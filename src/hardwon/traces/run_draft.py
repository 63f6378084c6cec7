"""`RunDraft`, a run that is still being read, and how a run gets an id that stays the same as its log grows."""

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

# An answer often gives its causes and reasons in the middle, so keep most answers whole.
_ANSWER_CHARS = 8000

# The prefix of an id that is derived from content alone, which another attempt may therefore share.
_BY_CONTENT = "content:"


@dataclass(slots=True)
class RunDraft:
    """The parts of a run that have been read so far."""

    context: RunContext
    task: str = ""
    id: str = ""
    prelude: str = ""
    """The previous run's `opening`. It tells apart common requests, such as "run the tests", across conversations."""
    opening: str = ""
    """A digest of the run up to its first call, or up to its first reply if it has no call yet."""
    calls: list[Call] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    answer: str = ""
    started: datetime | None = None
    ended: datetime | None = None
    tokens: int = 0
    cost: float = 0.0
    size: int = 0
    """The approximate number of characters in its calls and their results."""

    @property
    def is_answered(self) -> bool:
        return bool(self.calls or self.answer)

    @property
    def is_full(self) -> bool:
        return len(self.calls) >= input_limits.RUN_STEPS or self.size >= input_limits.RUN_CHARACTERS

    def retract(self, *, said: int = 0, calls: int = 0, task: str = "") -> None:
        """Drop what the user said after the first `said` messages and `calls` calls. The agent's steps are kept."""
        del self.said[said:]
        for call in self.calls[calls:]:
            call.rewound = True
        if not self.is_answered:
            self.task = task

    def continuation(self) -> "RunDraft":
        """Return a new draft that continues this one once it has reached the size limit."""
        return RunDraft(self.context, self.task, id=self.id and digest(self.id, "sequel"), prelude=self.opening)

    def opening_with(self, context: RunContext, *first_action: object) -> str:
        """Return a digest of the run's context and request, together with the agent's first action or reply."""
        metadata = (context.attempt, context.trial, context.thread, context.model, context.cwd)
        return digest(*metadata, self.prelude, self.task, *self.said, *first_action)

    def to_run(self, latest: RunContext, project: str) -> Run:
        """Build the finished run. `latest` supplies the folder and model if they were unknown when the run began."""
        context = self.context
        cwd = plain_path(context.cwd or latest.cwd)
        keys = [call.key for call in self.calls if call.key]
        trust_keys = not context.recycled_keys and len(set(keys)) == len(keys)
        steps = [call.to_step(cwd, trust_key=trust_keys) for call in self.calls if not call.is_own]
        first_call = digest(steps[0].id) if steps and steps[0].id else ""
        return Run(
            task=self.task,
            steps=steps,
            outcome=context.outcome or Outcome.UNKNOWN,
            outcome_source=OutcomeSource.HARNESS,
            answer=shorten(strip_markup(self.answer).strip(), _ANSWER_CHARS),
            said=self.said,
            id=self.id or first_call or self._id_by_content(latest),
            conversation=context.conversation,
            thread=context.thread,
            instance=context.instance,
            project=project,
            domain=context.normalised_domain,
            cwd=cwd,
            environment=context.environment,
            agent=context.agent,
            model=context.model or latest.model,
            format=context.format,
            started=self.started,
            ended=self.ended,
            tokens=self.tokens or None,
            cost=self.cost or None,
        )

    def _id_by_content(self, latest: RunContext) -> str:
        """Derive an id from the run's content, for a log without random ids or timestamps.

        Only a run's opening stays the same as the log grows, so two logs that start alike count as one run. Losing an
        attempt at a known task does less harm than counting one attempt again at every reading. A run that its log
        grades is complete, so all of its content is used.
        """
        parts: list[object] = [self.opening or self.opening_with(latest)]
        if outcome := self.context.outcome:
            parts += [outcome, self.answer, *((call.content, call.result) for call in self.calls)]
        return _BY_CONTENT + digest(*parts)


def number_duplicates(runs: Iterable[Run]) -> Iterator[Run]:
    """Make content-based ids unique within a log by numbering identical attempts in order.

    Appending to the log does not change the numbers of earlier runs.
    """
    seen: Counter[str] = Counter()
    for run in runs:
        if run.id.startswith(_BY_CONTENT):
            seen[run.id] += 1
            yield replace(run, id=digest(run.id, seen[run.id]))
        else:
            yield run
