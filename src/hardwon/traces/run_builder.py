"""`RunBuilder`, which collects the messages and calls that a format's reader finds, and splits them into runs."""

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

# A first message shorter than this ("I need some help") does not yet state the task.
_SUBSTANTIAL_CHARS = 30
# More processes than any harness keeps alive. Older ones are forgotten, to free their output.
_RUNNING_PROCESSES = 128
_POLLED_CHARS = 8 * OBSERVATION_CHARS
# How far back a rewind reaches. Runs are held for it, so this bounds the memory that reading takes.
_REWINDABLE_RUNS = 50
_REWINDABLE_CHARS = 10_000_000
# The answer is what the agent has said since its last call. Only the latest few messages are kept.
_ANSWER_MESSAGES = 8


class Bookmark(NamedTuple):
    """A point in a conversation to which it can be rewound."""

    run: int
    said: int
    calls: int
    task: str
    line: Line


class RunBuilder:
    """Turns a log's events, added in order, into runs. `ended` yields the finished runs, and `close` the rest."""

    def __init__(self, context: RunContext, origin: LogOrigin) -> None:
        if trial := origin.trial:
            context.instance = trial.task or context.instance
            context.domain = trial.dataset or context.domain
            context.trial = trial.folder.name
            context.sandboxed = context.unattended = True
        context.one_run |= bool(trial or context.instance or context.outcome)
        self.context = context
        self.dependencies = origin.dependencies
        self._harbor_task = trial.task if trial else ""
        self._drafts = [RunDraft(context)]
        self._calls: dict[str, Call] = {}
        self._seen_calls = Seen()
        self._running: dict[str, Call] = {}
        self._assigner = ProjectAssigner()
        self._reasoning: dict[str, None] = {}
        self._answer_parts: dict[str, None] = {}
        self._user_replies: list[str] = []
        self._now: datetime | None = None
        self._requests = 0
        self._runs_ended = 0
        self._next_id = ""

    @property
    def calls(self) -> list[Call]:
        """The calls of the current run."""
        return self._drafts[-1].calls

    def set_time(self, moment: datetime | None) -> None:
        """Set the time of the events that follow. None keeps the current time."""
        self._now = moment or self._now

    def add_request(self, message: str, key: str = "", speaker: Speaker = Speaker.PERSON) -> None:
        """Add a message in the user role. If it is a real request, it starts a new run.

        `speaker` is the sender according to the log's fields. The text may still show that it was not a person.
        """
        text = without_context(message)
        if not text:
            return
        if speaker in (Speaker.PERSON, Speaker.SCRIPT) and (by_text := speaker_of(message)) is not Speaker.PERSON:
            speaker = by_text
        has_task = bool(self._drafts[-1].task) and not self.context.thread
        is_notice = speaker is Speaker.HARNESS or (speaker is Speaker.AGENT and has_task)
        if not is_notice:
            self._start_or_extend_run(without_wrapper(text))
        # A run's id comes from the first message since the agent last acted, whoever sent it.
        draft = self._drafts[-1]
        if not draft.is_answered:
            draft.id = draft.id or self._next_id or self._run_id(key, text)
            draft.context = replace(self.context)
        elif is_notice:
            self._next_id = self._next_id or self._run_id(key, text)
        self._requests += 1
        if not is_notice:
            self._reasoning.clear()
            self._answer_parts.clear()
        self._touch()
        if speaker is Speaker.PERSON:
            self.add_user_text(message)

    def bookmark(self) -> Bookmark:
        """Return the current point in the conversation, for a later `rewind`."""
        draft = self._drafts[-1]
        number = self._runs_ended + len(self._drafts) - 1
        return Bookmark(number, len(draft.said), len(draft.calls), draft.task, self.dependencies.line)

    def rewind(self, to: Bookmark) -> None:
        """Retract everything that the user has said since the bookmark."""
        self.dependencies.rewind_to(to.line)
        for number, draft in enumerate(self._drafts, self._runs_ended):
            if number == to.run:
                draft.retract(said=to.said, calls=to.calls, task=to.task)
            elif number > to.run:
                draft.retract()

    def add_user_text(self, message: str) -> None:
        """Record what the user typed without starting a run, as for a message sent while the agent is working."""
        if self.context.has_person and (typed := typed_in(message)):
            self._drafts[-1].said.append(typed)

    def add_reasoning(self, text: str) -> None:
        if text:
            self._reasoning[text] = None

    def add_agent_text(self, text: str) -> None:
        """Add a message from the agent. It becomes the next call's reasoning or, if no call follows, the answer."""
        if text and not text.isspace():
            self.add_reasoning(text)
            # Append, because the agent's reply to a notice must not replace its earlier conclusion.
            self._answer_parts[text] = None
            keep_latest(self._answer_parts, _ANSWER_MESSAGES)
            draft = self._touch()
            draft.answer, self._next_id = "\n\n".join(self._answer_parts), ""
            draft.opening = draft.opening or draft.opening_with(self.context, text)

    def add_call(self, call: Call) -> Call:
        """Append a call to the current run, with the reasoning and user messages that preceded it, and return it."""
        call.reasoning = "\n\n".join(self._reasoning)
        call.heard = "\n\n".join(self._user_replies)
        self._reasoning.clear()
        self._answer_parts.clear()
        self._user_replies.clear()
        self._next_id = ""
        if self._drafts[-1].is_full:
            self._drafts.append(self._drafts[-1].continuation())
        draft = self._touch()
        draft.size += call.size
        if not draft.calls:
            draft.opening = draft.opening_with(self.context, call.reasoning, *call.content)
        draft.calls.append(call)
        draft.answer = _finish_message(call) or draft.answer
        if call.key:
            self._calls[call.key] = call
            self.dependencies.introduce("call", call.key)
        return call

    def is_repeat(self, call: Call) -> bool:
        """Return whether this call was seen before, and remember it. Some logs write their history more than once."""
        return bool(call.key) and not self._seen_calls.add(call.key if is_unique(call.key) else digest(*call.content))

    def find_call(self, key: str) -> Call | None:
        """Return the call that a result with this key belongs to. Without a key, return the first that awaits one."""
        latest = self._calls.get(key)
        if latest is None and key:
            self.dependencies.miss("call", key)
            return None
        # Parallel calls may share an id or have none, so take the earliest unanswered one of the latest batch.
        waiting = latest
        for call in reversed(self.calls):
            if call.result is not None:
                break
            waiting = call if not key or call.key == key else waiting
        return waiting

    def set_result(self, call: Call | None, result: ToolResult) -> None:
        """Set a call's result. If the call polls a running command, also append the output to that command's."""
        if call is None:
            return
        polled = self._running.get(call.polls)
        if polled and polled.result and not polled.is_finished and not _is_harness_error(result):
            polled.result = replace(result, output=_append_output(polled.result.output, result.output))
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
        """Drop the current run."""
        self._drafts[-1] = RunDraft(self.context)

    def ended(self) -> Iterator[Run]:
        """Yield and release the runs that no later event can change."""
        while len(self._drafts) > 1 and not self._may_change():
            self._runs_ended += 1
            yield self._finish(self._drafts.pop(0))

    def close(self) -> Iterator[Run]:
        """Yield all the remaining runs, at the end of the log."""
        return (self._finish(draft) for draft in self._drafts if draft.task or draft.calls)

    def _start_or_extend_run(self, request: str) -> None:
        """Start a new run with the request as its task, or merge the request into the current run."""
        draft = self._drafts[-1]
        if is_small_talk(draft.task):
            # The run keeps the id that it had when the log ended at the greeting.
            draft.task = draft.task if draft.task and is_small_talk(request) else request
        elif is_small_talk(request):
            pass
        elif not draft.is_answered or (self.context.one_run and _is_vague(draft)):
            draft.task += "" if request in draft.task else f"\n\n{request}"
        elif not self.context.one_run:
            draft = RunDraft(self.context, request, prelude=draft.opening)
            self._drafts.append(draft)
            if not self.context.thread:
                self.dependencies.begin_turn()
        if self.context.one_run and draft.is_answered and request not in draft.task:
            self._user_replies.append(request)

    def _may_change(self) -> bool:
        """Return whether the oldest run may still be rewound or receive a result."""
        drafts = self._drafts
        is_within_reach = len(drafts) <= _REWINDABLE_RUNS and sum(draft.size for draft in drafts) < _REWINDABLE_CHARS
        if self.context.rewinds and is_within_reach:
            return True
        return len(drafts) == 2 and not all(call.is_finished for call in drafts[0].calls)

    def _touch(self) -> RunDraft:
        """Update the current run's times and model, and return its draft."""
        draft = self._drafts[-1]
        draft.started = draft.started or self._now
        draft.ended = self._now
        draft.context.model = self.context.model
        return draft

    def _run_id(self, key: str, request: str) -> str:
        """Return the id for a run that starts with this request, or "" if the log offers nothing unique."""
        if is_unique(key):
            return digest(key, request)
        session = self.context.session
        return digest(session, self.context.thread, key or self._requests, request) if session else ""

    def _finish(self, draft: RunDraft) -> Run:
        for call in draft.calls:
            self._calls.pop(call.key, None)
        if draft.context.may_be_scripted and self._requests < 2:
            draft.said.clear()
        run = draft.to_run(self.context, self._project(draft.context))
        return run if self.context.sandboxed else self._assigner.reassign(run)

    def _project(self, context: RunContext) -> str:
        if named := from_instance(context.instance) or from_remote(context.remote) or self._harbor_task:
            return named
        cwd = context.cwd or self.context.cwd
        return self._assigner.project_of(cwd) if context.names_a_project(cwd) else ""


def _is_vague(draft: RunDraft) -> bool:
    return not draft.calls and len(draft.task) < _SUBSTANTIAL_CHARS


def _is_harness_error(result: ToolResult) -> bool:
    """Return whether the harness failed to run the call, as opposed to the command failing."""
    return result.error and result.exit_code is None and result.finished


def _append_output(earlier: str, later: str) -> str:
    """Append a poll's output to a command's earlier output, up to a size limit."""
    # A server may be polled for hours, and each poll would copy all that it has printed.
    return shorten(f"{earlier.rstrip()}\n{later}", _POLLED_CHARS) if earlier and later else earlier or later


def _finish_message(call: Call) -> str:
    """Return the final answer in a call of the `finish` tool, or "" for any other call."""
    words = call.arguments.get("message") if call.tool == "finish" else None
    return words if isinstance(words, str) else ""
