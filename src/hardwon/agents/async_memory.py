"""`Memory` for async code. Each call runs in a worker thread, so none blocks the event loop."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from hardwon.core.briefing import Briefing
from hardwon.core.errors import HardwonError, RefusedError
from hardwon.core.record import Record
from hardwon.core.run import Run
from hardwon.flows.advising.task import Task
from hardwon.flows.curating.records import Records
from hardwon.flows.learning.report import Report
from hardwon.memory import Memory

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _awaitable(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    """Wrap a method of `self.sync` as a coroutine that runs it in a worker thread."""

    @functools.wraps(method)
    async def call(self: Any, /, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        return await asyncio.to_thread(method, self.sync, *arguments, **named)

    return call


class AsyncTask:
    """A `Task` for `async with`, whose `before` and `observe` are awaited."""

    def __init__(self, make: Callable[[], Task]) -> None:
        self._make = make
        self._task: Task | None = None

    before = _awaitable(Task.before)
    observe = _awaitable(Task.observe)
    finish = _awaitable(Task.finish)

    @property
    def sync(self) -> Task:
        """The underlying `Task`. Raises RefusedError before `async with` has started it."""
        if self._task is None:
            raise RefusedError("The task is not running; use it inside `async with memory.task(...) as task`.")
        return self._task

    @property
    def briefing(self) -> Briefing:
        return self.sync.briefing

    @property
    def conversation(self) -> str:
        return self.sync.conversation

    @property
    def run(self) -> Run:
        return self.sync.run

    @property
    def learned(self) -> Report | None:
        return self.sync.learned

    @property
    def errors(self) -> list[HardwonError]:
        return self.sync.errors

    async def __aenter__(self) -> Self:
        self._task = self._task or await asyncio.to_thread(self._make)
        await self._task.__aenter__()
        return self

    async def __aexit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        await self.sync.__aexit__(kind, raised, traceback)


class AsyncRecords:
    """The methods of `Memory.records` that a service needs, as coroutines. The rest are on `sync`."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    @property
    def sync(self) -> Records:
        return self._memory.records

    async def give_feedback(self, record_id: str, *, helped: bool, reason: str = "", conversation: str = "") -> Record:
        """Record that a record helped or was wrong, and return the updated record."""
        return await asyncio.to_thread(
            lambda: self.sync.give_feedback(record_id, helped=helped, reason=reason, conversation=conversation)
        )

    report = give_feedback
    """The earlier name of `give_feedback`."""


class AsyncMemory:
    """The methods of `Memory` that a service needs, as coroutines with the same arguments. The rest are on `sync`."""

    def __init__(self, memory: Memory) -> None:
        self.sync = memory
        self.records = AsyncRecords(memory)

    @classmethod
    async def open(cls, *arguments: Any, **named: Any) -> Self:
        """Open a memory. The arguments are those of `Memory.open`."""
        return cls(await asyncio.to_thread(Memory.open, *arguments, **named))

    learn = _awaitable(Memory.learn)
    recall = _awaitable(Memory.recall)
    refine = _awaitable(Memory.refine)
    search = _awaitable(Memory.search)
    remember = _awaitable(Memory.remember)
    forget = _awaitable(Memory.forget)
    stats = _awaitable(Memory.stats)
    close = _awaitable(Memory.close)
    revise_artifact_notes = _awaitable(Memory.revise_artifact_notes)
    audit = revise_artifact_notes
    """The earlier name of `revise_artifact_notes`."""

    def task(self, text: str, **options: Any) -> AsyncTask:
        """Return a task for `async with`. The arguments are those of `Memory.task`."""
        return AsyncTask(functools.partial(self.sync.task, text, **options))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
