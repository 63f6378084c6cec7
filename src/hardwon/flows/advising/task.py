"""One task of anybody's agent loop: briefed at its start and at each step, and learned at its end."""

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
from hardwon.flows.learning.ingest import Report
from hardwon.flows.learning.read_logs import validate_run

logger = logging.getLogger("hardwon")


def new_id() -> str:
    return os.urandom(16).hex()


class Task:
    """For `with` or `async with`. Threads may share it.

    A fault of the store or of a model never reaches the loop: it is logged as a warning, and kept in `errors`.
    """

    def __init__(
        self,
        context: Context,
        run: Run,
        learn: Callable[[Run], Report] | None,
        conversation: Callable[[str], Conversation],
    ) -> None:
        self.briefing = Briefing()
        """What is known for the task, once it has begun."""
        self.errors: list[HardwonError] = []
        self.learned: Report | None = None
        """What learning did, once the task has ended."""
        self._run = validate_run(replace(run, id=run.id or new_id(), cwd=run.cwd or str(context.folder)))
        self.conversation = run.conversation or self._run.id
        """The id under which `hardwon why` shows what was told."""
        if context.caller.application:
            # Otherwise a run's id names its conversation, and retries of a task stay one witness. This id is not kept.
            self._run = replace(self._run, conversation=self.conversation)
        self._conversation = conversation(self.conversation)
        # Files are named from here, as they are when the run is learned. It may be a folder in a container.
        self._root = (project_id.checkout_root(Path(self._run.cwd)) or Path(self._run.cwd)).as_posix()
        self._is_silent = context.policy.disable
        self._learn = None if context.policy.disable else learn
        self._steps: list[Step] = []
        self._lock = threading.Lock()

    @property
    def run(self) -> Run:
        """All of the task so far. If learning failed, `Memory.learn` takes this later."""
        with self._lock:
            return replace(self._run, steps=self._steps)

    def before(self, step: Step | str) -> Briefing:
        """What is known against a call, or a shell command, that is about to run."""
        planned = _checked(Step(action=step) if isinstance(step, str) else step)
        return self._ask(lambda: self._conversation.before(planned))

    def observe(self, step: Step) -> Briefing:
        """Notes a finished step. Returns what the agent should read with its result; usually nothing."""
        step = _checked(step)
        with self._lock:
            self._require_running()
            step = replace(step, id=step.id or f"{self._run.id}-{len(self._steps) + 1}")
            self._steps.append(step)
        return self._ask(
            lambda: self._conversation.observe(replace(step, cwd=step.cwd or self._run.cwd), root=self._root)
        )

    def finish(
        self, outcome: Outcome | str = Outcome.UNKNOWN, *, answer: str = "", used: Mapping[str, str] | None = None
    ) -> None:
        """Says how the task went, where the caller knows. For `used`, see `Run`."""
        with self._lock:
            self._require_running()
            self._run = validate_run(replace(self._run, outcome=Outcome(outcome), answer=answer, used=used or {}))

    def __enter__(self) -> Self:
        with self._lock:
            if self._run.started:
                raise RefusedError("A task runs once; call `memory.task` again for another.")
            self._run = replace(self._run, started=now())
        self.briefing = self._ask(lambda: self._conversation.request(self._run.task))
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        """An exception says nothing of the outcome: what was recovered from before it is learned all the same."""
        with self._lock:
            self._run = replace(self._run, ended=now())
        run = self.run
        if self._learn is None or not (run.steps or run.used or run.answer):
            return
        try:
            self.learned = self._learn(run)
        except HardwonError as error:
            self._note(error, "The task was not learned.")
        except Exception as error:
            if raised is None:
                raise
            # The loop's own exception is the one that its caller is ready for.
            logger.exception("The task was not learned.")
            raised.add_note(f"hardwon could not learn the task either: {error!r}")

    async def __aenter__(self) -> Self:
        import asyncio

        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        import asyncio

        await asyncio.to_thread(self.__exit__, kind, raised, traceback)

    def _ask(self, question: Callable[[], Briefing]) -> Briefing:
        if self._is_silent:
            return Briefing()
        try:
            return question()
        except HardwonError as error:
            # A locked store would otherwise make the agent wait again at every step.
            self._is_silent = True
            self._note(error, "The task goes on without briefings.")
            return Briefing()

    def _note(self, error: HardwonError, consequence: str) -> None:
        self.errors.append(error)
        logger.warning("%s %s", error, consequence)

    def _require_running(self) -> None:
        if self._run.ended or not self._run.started:
            raise RefusedError("The task is not running; use it inside `with memory.task(...) as task`.")


def _checked(step: Step) -> Step:
    if not isinstance(step, Step):
        raise UsageError(f"A task takes a Step, not a {type(step).__name__}.")
    return validate_run(Run(task="", steps=[step])).steps[0]
