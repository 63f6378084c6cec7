"""`Task`, which adds memory to any agent loop: it briefs at the start and at each step, and learns at the end."""

import logging
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

from hardwon.core import project_id
from hardwon.core.briefing import Briefing
from hardwon.core.errors import HardwonError, RefusedError, UsageError
from hardwon.core.run import Outcome, Run, Step
from hardwon.core.times import now
from hardwon.flows.advising.conversation import Conversation
from hardwon.flows.context import Context
from hardwon.flows.learning.read_logs import validate_run
from hardwon.flows.learning.report import Report

logger = logging.getLogger("hardwon")


def new_id() -> str:
    return os.urandom(16).hex()


class Task:
    """One running task. Use it in a `with` or `async with` block. Threads may share it.

    An error from the store or a model is never raised into the agent loop. It is logged as a warning and added to
    `errors`.
    """

    def __init__(
        self,
        context: Context,
        run: Run,
        learn: Callable[[Run], Report] | None,
        conversation: Callable[[str], Conversation],
    ) -> None:
        self.briefing = Briefing()
        """The briefing for the task, once it has begun."""
        self.errors: list[HardwonError] = []
        self.learned: Report | None = None
        """The report from learning the task, once it has ended."""
        self._run = validate_run(replace(run, id=run.id or new_id(), cwd=run.cwd or str(context.folder)))
        self.conversation = run.conversation or self._run.id
        """The id under which `hardwon why` shows the task's briefings."""
        if context.caller.application:
            # An end user's run is stored without its task, so the conversation id must identify its witness. Other runs
            # leave the id unset, so that retries of one task count as one witness.
            self._run = replace(self._run, conversation=self.conversation)
        self._conversation = conversation(self.conversation)
        # File ids are relative to this root, as they are when the run is learned. It may be a folder in a container.
        self._root = (project_id.checkout_root(Path(self._run.cwd)) or Path(self._run.cwd)).as_posix()
        self._briefings_off = context.policy.disable
        self._learn = None if context.policy.disable else learn
        self._steps: list[Step] = []
        self._lock = threading.Lock()

    @property
    def run(self) -> Run:
        """The run so far. If learning it failed, it can be passed to `Memory.learn` later."""
        with self._lock:
            return replace(self._run, steps=self._steps)

    def before(self, step: Step | str) -> Briefing:
        """Return any warnings about a tool call or shell command that is about to run."""
        planned = _validate_step(Step(action=step) if isinstance(step, str) else step)
        return self._try_look_up(lambda: self._conversation.before(planned))

    def observe(self, step: Step) -> Briefing:
        """Record a finished step, and return the briefing to show with its result. That is usually empty."""
        step = _validate_step(step)
        with self._lock:
            self._require_running()
            step = replace(step, id=step.id or f"{self._run.id}-{len(self._steps) + 1}")
            self._steps.append(step)
        return self._try_look_up(
            lambda: self._conversation.observe(replace(step, cwd=step.cwd or self._run.cwd), root=self._root)
        )

    def finish(
        self, outcome: Outcome | str = Outcome.UNKNOWN, *, answer: str = "", used: Mapping[str, str] | None = None
    ) -> None:
        """Set the task's outcome and answer, if the caller knows them. For `used`, see `Run`."""
        with self._lock:
            self._require_running()
            self._run = validate_run(replace(self._run, outcome=Outcome(outcome), answer=answer, used=used or {}))

    def __enter__(self) -> Self:
        with self._lock:
            if self._run.started:
                raise RefusedError("A task runs once; call `memory.task` again for another.")
            self._run = replace(self._run, started=now())
        self.briefing = self._try_look_up(lambda: self._conversation.request(self._run.task))
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        """Learn the run. An exception does not set its outcome, and fixes found before the exception still count."""
        with self._lock:
            self._run = replace(self._run, ended=now())
        run = self.run
        if self._learn is None or not (run.steps or run.used or run.answer):
            return
        try:
            self.learned = self._learn(run)
        except HardwonError as error:
            self._record_error(error, "The task was not learned.")
        except Exception as error:
            if raised is None:
                raise
            # Let the loop's own exception propagate, since that is the one its caller expects.
            logger.exception("The task was not learned.")
            raised.add_note(f"hardwon could not learn the task either: {error!r}")

    async def __aenter__(self) -> Self:
        import asyncio

        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        import asyncio

        await asyncio.to_thread(self.__exit__, kind, raised, traceback)

    def _try_look_up(self, look_up: Callable[[], Briefing]) -> Briefing:
        """Return the result of a look-up. After an error, this and all later look-ups give an empty briefing."""
        if self._briefings_off:
            return Briefing()
        try:
            return look_up()
        except HardwonError as error:
            # A locked store would otherwise make the agent wait again at every step.
            self._briefings_off = True
            self._record_error(error, "The task goes on without briefings.")
            return Briefing()

    def _record_error(self, error: HardwonError, consequence: str) -> None:
        self.errors.append(error)
        logger.warning("%s %s", error, consequence)

    def _require_running(self) -> None:
        if self._run.ended or not self._run.started:
            raise RefusedError("The task is not running; use it inside `with memory.task(...) as task`.")


def _validate_step(step: Step) -> Step:
    if not isinstance(step, Step):
        raise UsageError(f"A task takes a Step, not a {type(step).__name__}.")
    return validate_run(Run(task="", steps=[step])).steps[0]
