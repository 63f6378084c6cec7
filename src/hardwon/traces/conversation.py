"""What every format's reader retells its records to, and what cuts them into runs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from hardwon.core.identity import digest
from hardwon.core.project import from_folder, from_instance, from_remote
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.traces.calls import Call, is_unique
from hardwon.traces.origin import Origin
from hardwon.traces.prose import REMARK_CHARS, clean, is_small_talk, request_in, shorten, typed_in
from hardwon.traces.results import Result

# Where benchmarks put whichever project a task is about.
_CONTAINER_FOLDERS = frozenset({"", "/testbed", "/app", "/workspace", "/repo", "/root", "/tmp", "/home/user"})
_SWE_BENCH = re.compile(r"swe[-_]?bench", re.IGNORECASE)
# A dialogue that opens with less ("I need some help") has not yet said what it is about.
_SUBSTANTIAL_CHARS = 30
# Marks an id that is made of content alone, which another try may share.
_BY_CONTENT = "content:"


@dataclass(slots=True, kw_only=True)
class Setting:
    """The circumstances of the runs. A reader updates them as its log reveals them."""

    format: str
    agent: str = ""
    model: str = ""
    cwd: str = ""
    remote: str = ""
    environment: str = ""
    instance: str = ""
    domain: str = ""
    conversation: str = ""
    thread: str = ""
    outcome: Outcome | None = None
    """A harness's grade that the log itself holds."""
    session: str = ""
    """Within this, a request's key or place identifies it, even if the key is not unique."""
    attempt: str = ""
    """What the log calls this task and this try of it. Unlike a session, it may recur in other logs."""
    one_run: bool = False
    """Later messages from the user are part of the one task."""
    sandboxed: bool = False
    recycled_keys: bool = False
    """Calls' ids look random but recur in other runs."""
    unattended: bool = False
    """A program writes the user's messages."""

    @property
    def has_person(self) -> bool:
        return not (self.unattended or self.instance or self.outcome or self.thread)


@dataclass(slots=True)
class _Draft:
    setting: Setting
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

    @property
    def is_answered(self) -> bool:
        return bool(self.calls or self.answer)


class Conversation:
    """Takes a log's events in order. `ended` gives the runs that are over, and `close` the rest."""

    def __init__(self, setting: Setting, origin: Origin) -> None:
        if trial := origin.trial:
            setting.instance = trial.task or setting.instance
            setting.domain = trial.dataset or setting.domain
            setting.sandboxed = setting.unattended = True
        setting.one_run |= bool(trial or setting.instance or setting.outcome)
        self.setting = setting
        self._harbor_task = trial.task if trial else ""
        self._harbor_trial = trial.folder.name if trial else ""
        self._drafts = [_Draft(setting)]
        self._calls: dict[str, Call] = {}
        self._issued: set[str] = set()
        self._running: dict[str, Call] = {}
        self._projects: dict[str, str] = {}
        self._thoughts: list[str] = []
        self._heard: list[str] = []
        self._now: datetime | None = None
        self._requests = 0

    @property
    def calls(self) -> list[Call]:
        """The calls of the current run."""
        return self._drafts[-1].calls

    def at(self, moment: datetime | None) -> None:
        """Sets the time of the events that follow."""
        self._now = moment or self._now

    def ask(self, message: str, key: str = "") -> None:
        """A message in the user's name. A real request begins a run."""
        request = request_in(message)
        if not request:
            return
        draft = self._drafts[-1]
        if is_small_talk(draft.task):
            # The run keeps the id that it had when the log ended at the greeting.
            draft.task = draft.task if draft.task and is_small_talk(request) else request
        elif is_small_talk(request):
            pass
        elif not draft.is_answered or (self.setting.one_run and _is_vague(draft)):
            draft.task += "" if request in draft.task else f"\n\n{request}"
        elif not self.setting.one_run:
            draft = _Draft(self.setting, request, prelude=draft.opening)
            self._drafts.append(draft)
        if self.setting.one_run and draft.is_answered and request not in draft.task:
            self._heard.append(request)
        if not draft.is_answered:
            draft.id = draft.id or self._identify(key, request)
            draft.setting = replace(self.setting)
        self._requests += 1
        self._thoughts.clear()
        self._touch()
        self.hear(message)

    def hear(self, message: str) -> None:
        """The user's words. By themselves, as when typed while the agent works, they begin no run."""
        if self.setting.has_person and (typed := typed_in(message)):
            self._drafts[-1].said.append(typed)

    def think(self, text: str) -> None:
        if text and text not in self._thoughts:
            self._thoughts.append(text)

    def say(self, text: str) -> None:
        """The agent's words: the reason for the next call, or else its answer."""
        if text and not text.isspace():
            self.think(text)
            draft = self._touch()
            draft.answer = text
            draft.opening = draft.opening or self._opening(draft, text)

    def issue(self, call: Call) -> Call:
        call.reasoning = "\n\n".join(self._thoughts)
        call.heard = "\n\n".join(self._heard)
        self._thoughts.clear()
        self._heard.clear()
        draft = self._touch()
        if not draft.calls:
            draft.opening = self._opening(draft, call.reasoning, *_content(call))
        draft.calls.append(call)
        draft.answer = _parting_words(call) or draft.answer
        if call.key:
            self._calls[call.key] = call
        return call

    def is_repeat(self, call: Call) -> bool:
        """Whether this very call came before, for logs that write their history again."""
        mark = call.key if is_unique(call.key) else digest(call.key, call.tool, call.action, call.arguments)
        known = bool(call.key) and mark in self._issued
        self._issued.add(mark)
        return known

    def find(self, key: str) -> Call | None:
        """The call that a result with this key answers. Without a key, it is the first that has no result."""
        latest = self._calls.get(key)
        if latest is None and key:
            return None
        # Parallel calls may share an id or have none, so the earliest of the latest batch is meant.
        waiting = latest
        for call in reversed(self.calls):
            if call.result is not None:
                break
            waiting = call if not key or call.key == key else waiting
        return waiting

    def settle(self, call: Call | None, result: Result) -> None:
        """Gives a call its result. What a poll brings also belongs to the command that it polled."""
        if call is None:
            return
        polled = self._running.get(call.polls)
        if polled and polled.result and not polled.is_finished and not _is_harness_error(result):
            polled.result = replace(result, output=_continued(polled.result.output, result.output))
        if call.polls:
            call.serves_hardwon = bool(polled and polled.is_own)
            result = Result(result.output, error=_is_harness_error(result), refused=result.refused)
        elif result.process and not result.finished:
            self._running[result.process] = call
        call.result = result
        if self.calls and call is self.calls[-1]:
            self._touch()

    def spend(self, tokens: int | None, cost: float | None = None) -> None:
        draft = self._drafts[-1]
        draft.tokens += tokens or 0
        draft.cost += cost or 0.0

    def discard(self) -> None:
        """Forgets the current run."""
        self._drafts[-1] = _Draft(self.setting)

    def ended(self) -> Iterator[Run]:
        # The last run but one waits while a result of its own may still come.
        while len(self._drafts) > 2 or (
            len(self._drafts) == 2 and all(call.is_finished for call in self._drafts[0].calls)
        ):
            yield self._finish(self._drafts.pop(0))

    def close(self) -> Iterator[Run]:
        return (self._finish(draft) for draft in self._drafts if draft.task or draft.calls)

    def _touch(self) -> _Draft:
        draft = self._drafts[-1]
        draft.started = draft.started or self._now
        draft.ended = self._now
        draft.setting.model = self.setting.model
        return draft

    def _identify(self, key: str, request: str) -> str:
        if is_unique(key):
            return digest(key, request)
        session = self.setting.session
        return digest(session, self.setting.thread, key or self._requests, request) if session else ""

    def _opening(self, draft: _Draft, *move: object) -> str:
        setting = self.setting
        circumstances = (setting.attempt, self._harbor_trial, setting.thread, setting.model, setting.cwd)
        return digest(*circumstances, draft.prelude, draft.task, *draft.said, *move)

    def _identify_by_content(self, draft: _Draft) -> str:
        """For a log without random ids or times. Only a run's opening stays the same as it grows.

        Two logs that open alike therefore count as one run: losing a try of a known task harms less than
        counting one try again at every reading. A run that its log grades is over, so all of it can count.
        """
        parts: list[object] = [draft.opening or self._opening(draft)]
        if outcome := draft.setting.outcome:
            parts += [outcome, draft.answer, *((_content(call), call.result) for call in draft.calls)]
        return _BY_CONTENT + digest(*parts)

    def _finish(self, draft: _Draft) -> Run:
        setting = draft.setting
        cwd = setting.cwd or self.setting.cwd
        keys = [call.key for call in draft.calls if call.key]
        trust_keys = not setting.recycled_keys and len(set(keys)) == len(keys)
        steps = [call.to_step(cwd, trust_key=trust_keys) for call in draft.calls if not call.is_own]
        for key in keys:
            self._calls.pop(key, None)
        first_call = digest(steps[0].id) if steps and steps[0].id else ""
        return Run(
            task=draft.task,
            steps=steps,
            outcome=setting.outcome or Outcome.UNKNOWN,
            outcome_source=OutcomeSource.HARNESS,
            answer=shorten(clean(draft.answer).strip(), REMARK_CHARS),
            said=draft.said,
            id=draft.id or first_call or self._identify_by_content(draft),
            conversation=setting.conversation,
            thread=setting.thread,
            instance=setting.instance,
            project=self._project(setting, cwd),
            domain=_domain(setting),
            cwd=cwd,
            environment=setting.environment,
            agent=setting.agent,
            model=setting.model or self.setting.model,
            format=setting.format,
            started=draft.started,
            ended=draft.ended,
            tokens=draft.tokens or None,
            cost=draft.cost or None,
        )

    def _project(self, setting: Setting, cwd: str) -> str:
        if named := from_instance(setting.instance) or from_remote(setting.remote) or self._harbor_task:
            return named
        sandboxed = setting.sandboxed or setting.instance or setting.environment or cwd == "/testbed"
        if not cwd or (sandboxed and cwd.rstrip("/") in _CONTAINER_FOLDERS):
            return ""
        if cwd not in self._projects:
            # A relative folder would be taken for one under our own.
            self._projects[cwd] = from_folder(cwd) if cwd.startswith(("/", "\\")) or ":" in cwd[:2] else ""
        return self._projects[cwd]


def told_apart(runs: Iterable[Run]) -> Iterator[Run]:
    """One log's runs, with tries that are alike numbered in order. What a log gains later moves no number."""
    seen: Counter[str] = Counter()
    for run in runs:
        if run.id.startswith(_BY_CONTENT):
            seen[run.id] += 1
            yield replace(run, id=digest(run.id, seen[run.id]))
        else:
            yield run


def _content(call: Call) -> tuple[object, ...]:
    return call.key, call.tool, call.action, call.arguments


def _is_vague(draft: _Draft) -> bool:
    return not draft.calls and len(draft.task) < _SUBSTANTIAL_CHARS


def _is_harness_error(result: Result) -> bool:
    return result.error and result.exit_code is None and result.finished


def _continued(earlier: str, later: str) -> str:
    return f"{earlier.rstrip()}\n{later}" if earlier and later else earlier or later


def _parting_words(call: Call) -> str:
    words = call.arguments.get("message") if call.tool == "finish" else None
    return words if isinstance(words, str) else ""


def _domain(setting: Setting) -> str:
    if _SWE_BENCH.search(setting.domain) or (not setting.domain and from_instance(setting.instance)):
        return "swe-bench"
    return setting.domain
