"""What every format's reader retells its records to, and what cuts them into runs."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hardwon.core.hashing import digest
from hardwon.core.project_id import from_instance, from_remote
from hardwon.core.run import Run
from hardwon.traces.line_dependencies import Line
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.project_assignment import ProjectAssigner
from hardwon.traces.recently_seen import Seen, keep_latest
from hardwon.traces.run_context import RunContext
from hardwon.traces.run_draft import RunDraft
from hardwon.traces.speakers import Speaker, speaker_of, typed_in, without_wrapper
from hardwon.traces.text_cleanup import OBSERVATION_CHARS, is_small_talk, shorten, without_context
from hardwon.traces.tool_calls import Call, is_unique
from hardwon.traces.tool_results import ToolResult

# A dialogue that opens with less ("I need some help") has not yet said what it is about.
_SUBSTANTIAL_CHARS = 30
# More than a harness keeps alive. Older ones are let go, with their output.
_RUNNING_PROCESSES = 128
_POLLED_CHARS = 8 * OBSERVATION_CHARS
# How far back a rewind reaches. Runs are held for it, so this bounds the memory that reading takes.
_REWINDABLE_RUNS = 50
_REWINDABLE_CHARS = 10_000_000
# An answer is what the agent has said since its last call. Of many messages, the latest few are kept.
_ANSWER_MESSAGES = 8


class Bookmark(NamedTuple):
    """A point in a conversation to which it can be rewound."""

    run: int
    said: int
    calls: int
    task: str
    line: Line


class RunBuilder:
    """Takes a log's events in order. `ended` gives the runs that are over, and `close` the rest."""

    def __init__(self, setting: RunContext, origin: LogOrigin) -> None:
        if trial := origin.trial:
            setting.instance = trial.task or setting.instance
            setting.domain = trial.dataset or setting.domain
            setting.trial = trial.folder.name
            setting.sandboxed = setting.unattended = True
        setting.one_run |= bool(trial or setting.instance or setting.outcome)
        self.setting = setting
        self.dependencies = origin.dependencies
        self._harbor_task = trial.task if trial else ""
        self._drafts = [RunDraft(setting)]
        self._calls: dict[str, Call] = {}
        self._issued = Seen()
        self._running: dict[str, Call] = {}
        self._placer = ProjectAssigner()
        self._thoughts: dict[str, None] = {}
        self._spoken: dict[str, None] = {}
        self._heard: list[str] = []
        self._now: datetime | None = None
        self._requests = 0
        self._runs_ended = 0
        self._next_id = ""

    @property
    def calls(self) -> list[Call]:
        """The calls of the current run."""
        return self._drafts[-1].calls

    def at(self, moment: datetime | None) -> None:
        """Sets the time of the events that follow."""
        self._now = moment or self._now

    def add_request(self, message: str, key: str = "", speaker: Speaker = Speaker.PERSON) -> None:
        """A message in the user's name. A real request begins a run.

        `speaker` is who the log's fields say sent it. The text may still show that no person did.
        """
        text = without_context(message)
        if not text:
            return
        if speaker in (Speaker.PERSON, Speaker.SCRIPT) and (by_text := speaker_of(message)) is not Speaker.PERSON:
            speaker = by_text
        has_task = bool(self._drafts[-1].task) and not self.setting.thread
        is_notice = speaker is Speaker.HARNESS or (speaker is Speaker.AGENT and has_task)
        if not is_notice:
            self._request(without_wrapper(text))
        # A run is known by the first message since the agent last acted, whoever sent it.
        draft = self._drafts[-1]
        if not draft.is_answered:
            draft.id = draft.id or self._next_id or self._identify(key, text)
            draft.setting = replace(self.setting)
        elif is_notice:
            self._next_id = self._next_id or self._identify(key, text)
        self._requests += 1
        if not is_notice:
            self._thoughts.clear()
            self._spoken.clear()
        self._touch()
        if speaker is Speaker.PERSON:
            self.add_user_text(message)

    def bookmark(self) -> Bookmark:
        draft = self._drafts[-1]
        number = self._runs_ended + len(self._drafts) - 1
        return Bookmark(number, len(draft.said), len(draft.calls), draft.task, self.dependencies.line)

    def rewind(self, to: Bookmark) -> None:
        """The person takes back all that they have said since the bookmark."""
        self.dependencies.rewind_to(to.line)
        for number, draft in enumerate(self._drafts, self._runs_ended):
            if number == to.run:
                draft.take_back(said=to.said, calls=to.calls, task=to.task)
            elif number > to.run:
                draft.take_back()

    def add_user_text(self, message: str) -> None:
        """The user's words. By themselves, as when typed while the agent works, they begin no run."""
        if self.setting.has_person and (typed := typed_in(message)):
            self._drafts[-1].said.append(typed)

    def add_reasoning(self, text: str) -> None:
        if text:
            self._thoughts[text] = None

    def add_agent_text(self, text: str) -> None:
        """The agent's words: the reason for the next call, or else its answer."""
        if text and not text.isspace():
            self.add_reasoning(text)
            # A notice makes the agent speak again, which must not erase what it had concluded before.
            self._spoken[text] = None
            keep_latest(self._spoken, _ANSWER_MESSAGES)
            draft = self._touch()
            draft.answer, self._next_id = "\n\n".join(self._spoken), ""
            draft.opening = draft.opening or draft.opening_with(self.setting, text)

    def add_call(self, call: Call) -> Call:
        call.reasoning = "\n\n".join(self._thoughts)
        call.heard = "\n\n".join(self._heard)
        self._thoughts.clear()
        self._spoken.clear()
        self._heard.clear()
        self._next_id = ""
        if self._drafts[-1].is_full:
            self._drafts.append(self._drafts[-1].sequel())
        draft = self._touch()
        draft.size += call.size
        if not draft.calls:
            draft.opening = draft.opening_with(self.setting, call.reasoning, *call.content)
        draft.calls.append(call)
        draft.answer = _parting_words(call) or draft.answer
        if call.key:
            self._calls[call.key] = call
            self.dependencies.introduce("call", call.key)
        return call

    def is_repeat(self, call: Call) -> bool:
        """Whether this very call came before, for logs that write their history again."""
        return bool(call.key) and not self._issued.add(call.key if is_unique(call.key) else digest(*call.content))

    def find(self, key: str) -> Call | None:
        """The call that a result with this key answers. Without a key, it is the first that has no result."""
        latest = self._calls.get(key)
        if latest is None and key:
            self.dependencies.miss("call", key)
            return None
        # Parallel calls may share an id or have none, so the earliest of the latest batch is meant.
        waiting = latest
        for call in reversed(self.calls):
            if call.result is not None:
                break
            waiting = call if not key or call.key == key else waiting
        return waiting

    def set_result(self, call: Call | None, result: ToolResult) -> None:
        """Gives a call its result. What a poll brings also belongs to the command that it polled."""
        if call is None:
            return
        polled = self._running.get(call.polls)
        if polled and polled.result and not polled.is_finished and not _is_harness_error(result):
            polled.result = replace(result, output=_continued(polled.result.output, result.output))
        if call.polls:
            if polled is None:
                self.dependencies.miss("process", call.polls)
            call.serves_hardwon = bool(polled and polled.is_own)
            result = ToolResult(result.output, error=_is_harness_error(result), refused=result.refused)
        elif result.process and not result.finished:
            self._running[result.process] = call
            self.dependencies.define("process", result.process)
            keep_latest(self._running, _RUNNING_PROCESSES)
        call.result = result
        self._drafts[-1].size += len(result.output)
        if self.calls and call is self.calls[-1]:
            self._touch()

    def add_usage(self, tokens: int | None, cost: float | None = None) -> None:
        draft = self._drafts[-1]
        draft.tokens += tokens or 0
        draft.cost += cost or 0.0

    def discard(self) -> None:
        """Forgets the current run."""
        self._drafts[-1] = RunDraft(self.setting)

    def ended(self) -> Iterator[Run]:
        while len(self._drafts) > 1 and not self._may_change():
            self._runs_ended += 1
            yield self._finish(self._drafts.pop(0))

    def close(self) -> Iterator[Run]:
        return (self._finish(draft) for draft in self._drafts if draft.task or draft.calls)

    def _request(self, request: str) -> None:
        """Makes the request the task of a new run, or part of the current one's."""
        draft = self._drafts[-1]
        if is_small_talk(draft.task):
            # The run keeps the id that it had when the log ended at the greeting.
            draft.task = draft.task if draft.task and is_small_talk(request) else request
        elif is_small_talk(request):
            pass
        elif not draft.is_answered or (self.setting.one_run and _is_vague(draft)):
            draft.task += "" if request in draft.task else f"\n\n{request}"
        elif not self.setting.one_run:
            draft = RunDraft(self.setting, request, prelude=draft.opening)
            self._drafts.append(draft)
            if not self.setting.thread:
                self.dependencies.begin_turn()
        if self.setting.one_run and draft.is_answered and request not in draft.task:
            self._heard.append(request)

    def _may_change(self) -> bool:
        """Whether the oldest run may still be rewound, or get a result."""
        drafts = self._drafts
        is_near = len(drafts) <= _REWINDABLE_RUNS and sum(draft.size for draft in drafts) < _REWINDABLE_CHARS
        if self.setting.rewinds and is_near:
            return True
        return len(drafts) == 2 and not all(call.is_finished for call in drafts[0].calls)

    def _touch(self) -> RunDraft:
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

    def _finish(self, draft: RunDraft) -> Run:
        for call in draft.calls:
            self._calls.pop(call.key, None)
        if draft.setting.may_be_scripted and self._requests < 2:
            draft.said.clear()
        run = draft.to_run(self.setting, self._project(draft.setting))
        return run if self.setting.sandboxed else self._placer.placed(run)

    def _project(self, setting: RunContext) -> str:
        if named := from_instance(setting.instance) or from_remote(setting.remote) or self._harbor_task:
            return named
        cwd = setting.cwd or self.setting.cwd
        return self._placer.project_of(cwd) if setting.names_a_project(cwd) else ""


def _is_vague(draft: RunDraft) -> bool:
    return not draft.calls and len(draft.task) < _SUBSTANTIAL_CHARS


def _is_harness_error(result: ToolResult) -> bool:
    return result.error and result.exit_code is None and result.finished


def _continued(earlier: str, later: str) -> str:
    # A server may be polled for hours, and each poll would copy all that it has printed.
    return shorten(f"{earlier.rstrip()}\n{later}", _POLLED_CHARS) if earlier and later else earlier or later


def _parting_words(call: Call) -> str:
    words = call.arguments.get("message") if call.tool == "finish" else None
    return words if isinstance(words, str) else ""
