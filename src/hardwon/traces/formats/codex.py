"""Read Codex CLI's logs: a header, then Responses items. Newer versions wrap the items and repeat them as events."""

import re
from collections import deque
from collections.abc import Iterator
from datetime import timedelta

from hardwon.core.run import Run
from hardwon.traces.api_messages import is_output, item_call, tokens_in
from hardwon.traces.formats.codex_calls import Calls
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import Bookmark, RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.text_cleanup import is_small_talk, without_context

NAME = "codex"

_CWD = re.compile(r"<cwd>([^<\n]*)</cwd>|^Current working directory: (.*)", re.MULTILINE)
# A version 7 UUID starts with a timestamp, so such ids sort by age.
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")
# A fork writes its parent's history in one burst.
_REPLAY_BURST = timedelta(seconds=1)
# More turns than a rollback reaches.
_RECENT_TURNS = 1000


def recognises(record: Fields) -> bool:
    if record.has("payload"):
        return record.get("type") in ("session_meta", "response_item", "event_msg", "turn_context")
    return record.has("record_type") or bool(header_in(record))


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    session = None
    for record in records:
        header = header_in(record)
        if header:
            origin.dependencies.pin()
        if session is None or (header and not session.accept_header(header)):
            yield from session.close() if session else ()
            session = _CodexSession(header, record, origin)
        elif header:
            continue
        session.add_record(record)
        yield from session.builder.ended()
    yield from session.close() if session else ()


def header_in(record: Fields) -> Fields:
    """Return the session header that a record holds, or empty fields if it is not a header."""
    if record.get("type") == "session_meta":
        return record.child("payload")
    is_old_header = record.has("id", "timestamp") and record.raw.keys() <= {
        "id",
        "timestamp",
        "instructions",
        "git",
    }
    return record if is_old_header and len(record.raw) > 2 else Fields()


def spawner_in(header: Fields) -> str:
    """Return the id of the session that started this one as its subagent, or ""."""
    return header.text("source.subagent.thread_spawn.parent_thread_id", "parent_thread_id")


def folder_in(message: str) -> str:
    """Return the working folder from Codex's environment context message, or "" for any other message."""
    found = _CWD.search(message) if message.startswith("<environment_context>") else None
    return (found[1] or found[2] or "").strip() if found else ""


def _is_headless(header: Fields) -> bool:
    """Return whether a program started the session: through `codex exec`, the SDK or MCP, or as an automation."""
    return (
        header.text("source") in ("exec", "mcp")
        or header.text("originator").startswith(("codex_exec", "codex_sdk"))
        or header.text("thread_source") not in ("", "user")
    )


class _CodexSession:
    def __init__(self, header: Fields, record: Fields, origin: LogOrigin) -> None:
        self._id = header.text("id")
        self._parent = header.text("forked_from_id")
        self._ancestors = {self._id, self._parent}
        self._is_subagent = header.get("source.subagent") is not None
        self._opened = record.time("timestamp")
        context = RunContext(
            format=NAME,
            agent=NAME,
            cwd=header.text("cwd"),
            remote=header.text("git.repository_url"),
            conversation=spawner_in(header) or self._parent or self._id,
            thread=self._id if self._is_subagent else "",
            unattended=_is_headless(header),
            rewinds=not self._is_subagent,
        )
        self.builder = RunBuilder(context, origin)
        self._calls = Calls(self.builder)
        self._now = self._opened
        self._turn = ""
        self._tokens = 0
        self._replaying = False
        self._announced = False
        self._unannounced: list[str] = []
        self._turns: deque[Bookmark] = deque(maxlen=_RECENT_TURNS)

    def accept_header(self, header: Fields) -> bool:
        """Return whether a later header belongs to this session or an ancestor, and if so record its parent."""
        if header.text("id") not in self._ancestors:
            return False
        if parent := header.text("forked_from_id"):
            self._ancestors.add(parent)
            self.builder.context.conversation = parent
        return True

    def add_record(self, record: Fields) -> None:
        self._now = record.time("timestamp") or self._now
        self.builder.set_time(self._now)
        kind, payload = record.get("type"), record.child("payload")
        if kind == "event_msg":
            self._add_event(payload)
        elif kind == "turn_context":
            context = self.builder.context
            context.model, context.cwd = (
                payload.text("model") or context.model,
                payload.text("cwd") or context.cwd,
            )
            self._turn = payload.text("turn_id") or self._turn
        elif kind == "response_item":
            self._add_item(payload)
        elif not record.has("payload"):
            self._add_item(record)

    def close(self) -> Iterator[Run]:
        self._flush_unannounced()
        self._calls.close()
        return self.builder.close()

    def _add_event(self, event: Fields) -> None:
        kind, item = event.get("type"), event.child("item")
        if kind in ("task_started", "turn_started"):
            self._turn, self._announced = event.text("turn_id"), False
        elif kind == "user_message" or (kind == "item_completed" and item.get("type") == "UserMessage"):
            self._announced = True
            self._unannounced.clear()
            self._add_request(event.content("message", "item.content"))
        elif kind == "agent_message":
            self._flush_unannounced()
            self.builder.add_agent_text(event.text("message"))
        elif kind == "item_completed":
            self._calls.add_completed(item)
        elif kind == "exec_command_end":
            self._calls.add_end_event(event)
        elif kind == "undo_completed" and event.get("success"):
            for call in self.builder.calls:
                call.undo()
        elif kind == "thread_rolled_back":
            self._flush_unannounced()
            self._roll_back(event.integer("num_turns") or 0)
        elif kind == "token_count" and (total := tokens_in(event.child("info.total_token_usage"))):
            if not self._tokens:
                self.builder.dependencies.introduce("tokens")
            self.builder.add_usage(max(total - self._tokens, 0))
            self._tokens = total

    def _roll_back(self, turns: int) -> None:
        if turns > len(self._turns):
            self.builder.dependencies.rewind_to(None)
        for _ in range(min(turns, len(self._turns))):
            self.builder.rewind(self._turns.pop())

    def _add_item(self, item: Fields) -> None:
        if item.get("role") == "user":
            self._hold_user_message(item)
        elif is_output(item):
            self._calls.add_output(item)
        elif item.get("type") == "reasoning":
            self._flush_unannounced()
            self.builder.add_reasoning(item.content("summary"))
        elif item.get("role") == "assistant":
            self._flush_unannounced()
            self.builder.add_agent_text(item.content("content"))
        elif call := item_call(item):
            self._flush_unannounced()
            self._calls.add_call(item, call)

    def _hold_user_message(self, message: Fields) -> None:
        """Hold back a user message. It may be injected context, so it counts only if no event announces a request."""
        text = message.content("content")
        self.builder.context.cwd = folder_in(text) or self.builder.context.cwd
        if not self._announced and without_context(text):
            self._unannounced.append(text)

    def _flush_unannounced(self) -> None:
        """Add the held-back user messages as requests, since no event has announced one."""
        while self._unannounced:
            self._add_request(self._unannounced.pop(0))

    def _add_request(self, message: str) -> None:
        # History copied from the parent session is only context for a subagent, so it is dropped. In a user's fork, a
        # copied run is kept if it has calls.
        was_replaying, self._replaying = self._replaying, self._is_replayed()
        continues_run = self._replaying and is_small_talk(message)
        if was_replaying and not continues_run and (self._is_subagent or not self.builder.calls):
            self.builder.discard()
        self.builder.context.session = self._parent if self._replaying else self._id
        self._turns.append(self.builder.bookmark())
        self.builder.add_request(message, self._turn)

    def _is_replayed(self) -> bool:
        """Return whether the current turn was copied from the parent session when this one was forked."""
        if not self._parent:
            return False
        if _UUID7.fullmatch(self._turn) and _UUID7.fullmatch(self._id):
            return self._turn[:13] < self._id[:13]
        return bool(self._now and self._opened and self._now - self._opened < _REPLAY_BURST)
