"""Read Claude Code's logs: one record per line, linked by `uuid` and `parentUuid`.

A subagent's records are marked as a sidechain.
"""

import os
import re
from collections import deque
from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.api_messages import blocks, tool_calls
from hardwon.traces.json_fields import Fields
from hardwon.traces.line_dependencies import LineDependencies
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.recently_seen import Seen, keep_latest
from hardwon.traces.run_builder import Bookmark, RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.speakers import Speaker
from hardwon.traces.text_cleanup import without_context
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult, from_claude, unwrap

NAME = "claude-code"

_USAGE = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_NOT_THE_USER = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly")
# The speaker for each value of `origin.kind`. Any other kind is a notice from the harness.
_ORIGINS = {
    **dict.fromkeys(("human", "voice-call", "channel"), Speaker.PERSON),
    **dict.fromkeys(("peer", "coordinator", "plugin", "slack-ping"), Speaker.AGENT),
}
# Values of `entrypoint`: `claude -p`, the Python SDK, the GitHub action, and Claude Code as another agent's tool.
_HEADLESS = ("sdk-cli", "sdk-py", "claude-code-github-action", "mcp")
# Scripts use this entry point, but so do editors and chat applications.
_TYPESCRIPT_SDK = "sdk-ts"
# Id prefixes of the subagents that Claude Code starts for itself, for compaction and prompt suggestions.
_INTERNAL_SUBAGENTS = ("acompact", "aprompt_suggestion")
# No log says when a subagent is done, but far fewer than this work at once.
_OPEN_THREADS = 100
# How far back a record's parent, or the rest of its reply, may lie.
_RECENT_RECORDS = 5000
_SLASH_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)(?:</command-(?:name|args)>|\Z)", re.DOTALL)


def recognises(record: Fields) -> bool:
    if not record.has("sessionId", "type"):
        return False
    if record.get("type") not in ("user", "assistant"):
        return record.has("uuid", "parentUuid") or record.get("type") in (
            "queue-operation",
            "permission-mode",
        )
    # Qwen Code borrows these keys for Gemini's messages, which have `parts`.
    return record.has("uuid") and record.get("message.content") is not None


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    session = _ClaudeSession(origin)
    for record in records:
        if session.is_ended_by(record):
            yield from session.close()
            session = _ClaudeSession(origin)
        yield from session.add_record(record)
    yield from session.close()


class _ClaudeSession:
    """A session's main thread and its subagents. It includes continuations, which have a new session id."""

    def __init__(self, origin: LogOrigin) -> None:
        self._origin, self._dependencies = origin, origin.dependencies
        self._conversation = ""
        self._ids: set[str] = set()
        self._threads: dict[str, _Thread] = {}
        self._seen = Seen()
        self._sidechain_of: dict[str, str] = {}
        self._queue = _Queue(origin.dependencies)
        self._log_file_exists: dict[str, bool] = {}

    def is_ended_by(self, record: Fields) -> bool:
        """Return whether the record starts another session, as happens when files are concatenated."""
        is_root = record.has("parentUuid") and not record.text("parentUuid", "logicalParentUuid")
        is_new = record.text("sessionId") not in self._ids and record.text("uuid") not in self._seen
        return bool(self._ids) and is_root and is_new

    def add_record(self, record: Fields) -> Iterator[Run]:
        if uuid := record.text("uuid"):
            if not self._seen.add(uuid):
                return
            self._dependencies.introduce("record", uuid)
        name = self._thread_name(record)
        for typed in self._queue.add_record(record):
            if name in self._threads:
                self._threads[name].builder.add_user_text(typed)
        if record.get("type") in ("user", "assistant"):
            yield from self._add_to_thread(name, record)
        elif record.get("data.type") == "agent_progress":
            yield from self._add_progress(record)

    def _add_progress(self, record: Fields) -> Iterator[Run]:
        """Add a subagent's message from a progress record of the main log, which is often its only copy."""
        name, inner = record.text("data.agentId", "parentToolUseID"), record.child("data.message")
        if not name or inner.get("type") not in ("user", "assistant") or self._has_log_file(name):
            return
        message = Fields(record.raw | inner.raw)
        opens_with_prompt = inner.get("type") == "user" and not blocks(inner.child("message"), "tool_result")
        if name not in self._threads and not opens_with_prompt:
            prompt = {"type": "user", "message": {"content": record.text("data.prompt")}}
            yield from self._add_to_thread(name, Fields(record.raw | prompt))
        yield from self._add_to_thread(name, message)

    def _has_log_file(self, agent: str) -> bool:
        """Return whether a subagent has its own log file, which also holds its reasoning and its answer."""
        if agent not in self._log_file_exists:
            folder, name = self._origin.folder, f"agent-{agent}.jsonl"
            places = (folder / name, folder / self._origin.stem / "subagents" / name) if folder else ()
            self._log_file_exists[agent] = any(map(os.path.isfile, places))
            keep_latest(self._log_file_exists, _OPEN_THREADS)
        return self._log_file_exists[agent]

    def _add_to_thread(self, name: str, record: Fields) -> Iterator[Run]:
        """Add a message to the named thread, creating that if needed, and yield the runs that have ended."""
        if name.startswith(_INTERNAL_SUBAGENTS):
            return
        if (session := record.text("sessionId")) not in self._ids:
            self._ids.add(session)
            self._dependencies.introduce("session", session)
        self._conversation = self._conversation or record.text("forkedFrom.sessionId", "sessionId")
        if name not in self._threads:
            context = RunContext(format=NAME, agent=NAME, conversation=self._conversation, thread=name)
            context.one_run, context.rewinds = bool(name), not name
            self._threads[name] = _Thread(RunBuilder(context, self._origin))
            self._dependencies.introduce("thread", name)
        # Move the thread to the end, so that the least recently used one is closed first.
        self._threads[name] = thread = self._threads.pop(name)
        thread.add_record(record)
        yield from thread.builder.ended()
        if len(self._threads) > _OPEN_THREADS:
            yield from self._close(next(filter(None, self._threads)))

    def close(self) -> Iterator[Run]:
        for name in sorted(self._threads, key=bool):
            yield from self._close(name)

    def _close(self, name: str) -> Iterator[Run]:
        runs = self._threads.pop(name).builder.close()
        return (run for run in runs if run.steps or not (name and run.task == "Warmup"))

    def _thread_name(self, record: Fields) -> str:
        """Return the id of the subagent that a record belongs to, or "" for the main thread."""
        if not record.get("isSidechain"):
            return ""
        # Older versions log no agent id, so a sidechain is named after its first record.
        uuid, inherited = record.text("uuid"), self._sidechain_of.get(record.text("parentUuid"))
        if not (record.text("agentId") or inherited):
            self._dependencies.miss("record", record.text("parentUuid"))
        self._sidechain_of[uuid] = name = record.text("agentId") or inherited or uuid or "sidechain"
        keep_latest(self._sidechain_of, _RECENT_RECORDS)
        return name


class _Thread:
    """The messages of the main agent or of one subagent."""

    def __init__(self, builder: RunBuilder) -> None:
        self.builder = builder
        self._tokens_by_reply: dict[str, int] = {}
        self._command: tuple[str, str, Speaker] | None = None
        self._branches: dict[str, Bookmark] = {}
        self._is_chained = False

    def add_record(self, record: Fields) -> None:
        context, cwd = self.builder.context, record.text("cwd")
        context.session = record.text("sessionId")
        # The folder follows the agent's `cd`, but the project is where the session began.
        is_below = context.cwd and cwd.startswith((f"{context.cwd}/", f"{context.cwd}\\"))
        if cwd and cwd != context.cwd and not is_below:
            context.cwd = cwd
            if not context.thread:
                self.builder.dependencies.pin()
        self.builder.set_time(record.time("timestamp"))
        self._is_chained |= bool(record.text("parentUuid"))
        message = record.child("message")
        if record.get("type") == "user":
            self._add_user_message(record, message)
        elif message.get("model") != "<synthetic>":
            self._add_reply(message, cwd)

    def _add_user_message(self, record: Fields, message: Fields) -> None:
        results = blocks(message, "tool_result")
        for block in results:
            if call := self.builder.find_call(block.text("tool_use_id")):
                self.builder.set_result(call, _result(call, block, record.child("toolUseResult")))
        # A channel's message is marked as meta although it is the user's.
        if results or (any(map(record.get, _NOT_THE_USER)) and record.get("origin.kind") != "channel"):
            return
        text, key, speaker = message.content("content"), record.text("uuid"), _speaker(record)
        is_command = text.lstrip().startswith("<command-")
        if speaker is Speaker.PERSON and (is_command or without_context(text)):
            self._follow_branch(record.text("parentUuid") or record.text("sessionId"))
        self.builder.context.may_be_scripted = record.get("entrypoint") == _TYPESCRIPT_SDK and not record.get("origin")
        if is_command:
            # A slash command is a request only if the model answers it; `/model opus` is not.
            self._command = (" ".join(_SLASH_COMMAND.findall(text)), key, speaker)
        elif "<local-command-std" in text or without_context(text):
            self._command = None
            self.builder.add_request(text, key, speaker)

    def _follow_branch(self, parent: str) -> None:
        """Rewind if the user has sent a message with this parent before, and bookmark the point.

        A rewind leaves no record of its own, but the next message has the same parent as the one that it replaces.
        """
        # A converted log may name no parents at all, which makes every message look like the first.
        if (bookmark := self._branches.get(parent)) is None:
            self.builder.dependencies.introduce("branch", parent)
        elif self._is_chained:
            self.builder.rewind(bookmark)
        self._branches[parent] = self.builder.bookmark()
        keep_latest(self._branches, _RECENT_RECORDS)

    def _add_reply(self, message: Fields, cwd: str) -> None:
        builder = self.builder
        if self._command:
            builder.add_request(*self._command)
            self._command = None
        builder.context.model = message.text("model") or builder.context.model
        for block in blocks(message, "thinking"):
            builder.add_reasoning(block.text("thinking"))
        builder.add_agent_text(message.content("content"))
        for call in tool_calls(message):
            if not builder.is_repeat(call):
                call.cwd = cwd if call.action else ""
                builder.add_call(call)
        # One reply is split over several records, each with the usage so far.
        reply, tokens = message.text("id"), message.child("usage").total(*_USAGE)
        counted = self._tokens_by_reply.get(reply, 0) if reply else 0
        builder.add_usage(max(tokens - counted, 0))
        self._tokens_by_reply[reply] = max(tokens, counted)
        keep_latest(self._tokens_by_reply, _RECENT_RECORDS)


class _Queue:
    """The queue of messages that the user typed while the agent was working. Background tasks report through it too.

    Newer versions log a delivered message as an attachment. Older ones log only the operations on the queue.
    """

    def __init__(self, dependencies: LineDependencies) -> None:
        self._dependencies = dependencies
        self._waiting: deque[str] = deque(maxlen=_RECENT_RECORDS)
        self._delivered: list[str] = []
        self._logs_attachments = self._was_emptied = False

    def add_record(self, record: Fields) -> list[str]:
        """Update the queue from a record, and return the typed messages that are now known to have been delivered."""
        kind = record.get("type")
        if kind == "attachment":
            if not self._logs_attachments:
                self._dependencies.define("attachment")
            self._logs_attachments = True
            attachment = record.child("attachment")
            is_prompt = attachment.get("type") == "queued_command" and attachment.text("commandMode") in ("", "prompt")
            is_typed = not attachment.get("isMeta") and _speaker(Fields(record.raw | attachment.raw)) is Speaker.PERSON
            return [attachment.content("prompt")] if is_prompt and is_typed else []
        if kind == "queue-operation":
            self._apply_operation(record.text("operation"), record.content("content"))
        elif kind == "assistant" and self._delivered:
            delivered, self._delivered = self._delivered, []
            if not self._logs_attachments:
                self._dependencies.miss("attachment")
            return [] if self._logs_attachments or _speaker(record) is not Speaker.PERSON else delivered
        return []

    def _apply_operation(self, operation: str, text: str) -> None:
        if operation == "remove" and not (self._logs_attachments or self._was_emptied):
            self._dependencies.miss("queue")
        if operation == "enqueue":
            self._waiting.append(text)
            self._dependencies.define("queue")
        elif operation == "remove" and self._waiting:
            # Slash commands and background tasks' reports, as tags or JSON, share the queue.
            if not (delivered := self._waiting.popleft()).startswith(("/", "<", "{")):
                self._delivered.append(delivered)
        else:  # The messages are logged as ordinary records, or were moved back to the editor.
            self._waiting.clear()
            self._was_emptied |= operation != "remove"


def _speaker(record: Fields) -> Speaker:
    """Return who sent a user message, judging by the record's fields. Old versions have none of these fields."""
    origin, source = record.text("origin.kind"), record.text("promptSource")
    if origin not in ("", "unclassified"):
        speaker = _ORIGINS.get(origin, Speaker.HARNESS)
    elif source == "system":
        speaker = Speaker.AGENT
    else:
        speaker = Speaker.SCRIPT if record.get("entrypoint") in _HEADLESS else Speaker.PERSON
    # The model wrote an approved plan or a suggested prompt, and the person only accepted it.
    is_accepted = record.has("planContent") or source == "suggestion_accepted"
    return Speaker.SCRIPT if speaker is Speaker.PERSON and is_accepted else speaker


def _result(call: Call, block: Fields, detail: Fields) -> ToolResult:
    failed = bool(block.get("is_error"))
    result = unwrap(block.get("content"), from_claude, error=failed)
    if result.exit_code is not None and not failed:  # A command that only printed "Exit code 1".
        result = ToolResult(block.content("content"))
    interrupted = detail.get("interrupted") or "[Request interrupted by user" in result.output[:100]
    if interrupted or detail.get("backgroundTaskId") or detail.get("isAsync"):
        return ToolResult(result.output, error=result.error and "timed out" in result.output, finished=False)
    if call.action and result.finished and not result.error:
        result.exit_code = 0
    return result
