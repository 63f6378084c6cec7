"""Codex CLI: a header, then Responses items, which newer versions wrap and mirror with events."""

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
# These begin with their time, so they sort by age.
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
        if session is None or (header and not session.takes_header(header)):
            yield from session.close() if session else ()
            session = _CodexSession(header, record, origin)
        elif header:
            continue
        session.take(record)
        yield from session.builder.ended()
    yield from session.close() if session else ()


def header_in(record: Fields) -> Fields:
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
    """The session that started this one as its subagent."""
    return header.text("source.subagent.thread_spawn.parent_thread_id", "parent_thread_id")


def folder_in(message: str) -> str:
    """The working folder, if this is the message in which Codex tells the model of it."""
    found = _CWD.search(message) if message.startswith("<environment_context>") else None
    return (found[1] or found[2] or "").strip() if found else ""


def _is_headless(header: Fields) -> bool:
    """Whether a program started the session: through `codex exec`, the SDK or MCP, or as an automation."""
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
        setting = RunContext(
            format=NAME,
            agent=NAME,
            cwd=header.text("cwd"),
            remote=header.text("git.repository_url"),
            conversation=spawner_in(header) or self._parent or self._id,
            thread=self._id if self._is_subagent else "",
            unattended=_is_headless(header),
            rewinds=not self._is_subagent,
        )
        self.builder = RunBuilder(setting, origin)
        self._calls = Calls(self.builder)
        self._now = self._opened
        self._turn = ""
        self._tokens = 0
        self._replaying = False
        self._announced = False
        self._unannounced: list[str] = []
        self._turns: deque[Bookmark] = deque(maxlen=_RECENT_TURNS)

    def takes_header(self, header: Fields) -> bool:
        """Whether a later header is this session's again or an ancestor's, as opposed to another log's."""
        if header.text("id") not in self._ancestors:
            return False
        if parent := header.text("forked_from_id"):
            self._ancestors.add(parent)
            self.builder.setting.conversation = parent
        return True

    def take(self, record: Fields) -> None:
        self._now = record.time("timestamp") or self._now
        self.builder.at(self._now)
        kind, payload = record.get("type"), record.child("payload")
        if kind == "event_msg":
            self._event(payload)
        elif kind == "turn_context":
            setting = self.builder.setting
            setting.model, setting.cwd = (
                payload.text("model") or setting.model,
                payload.text("cwd") or setting.cwd,
            )
            self._turn = payload.text("turn_id") or self._turn
        elif kind == "response_item":
            self._item(payload)
        elif not record.has("payload"):
            self._item(record)

    def close(self) -> Iterator[Run]:
        self._ask_unannounced()
        self._calls.close()
        return self.builder.close()

    def _event(self, event: Fields) -> None:
        kind, item = event.get("type"), event.child("item")
        if kind in ("task_started", "turn_started"):
            self._turn, self._announced = event.text("turn_id"), False
        elif kind == "user_message" or (kind == "item_completed" and item.get("type") == "UserMessage"):
            self._announced = True
            self._unannounced.clear()
            self._ask(event.content("message", "item.content"))
        elif kind == "agent_message":
            self._ask_unannounced()
            self.builder.add_agent_text(event.text("message"))
        elif kind == "item_completed":
            self._calls.complete(item)
        elif kind == "exec_command_end":
            self._calls.end(event)
        elif kind == "undo_completed" and event.get("success"):
            for call in self.builder.calls:
                call.undo()
        elif kind == "thread_rolled_back":
            self._ask_unannounced()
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

    def _item(self, item: Fields) -> None:
        if item.get("role") == "user":
            self._hear(item)
        elif is_output(item):
            self._calls.answer(item)
        elif item.get("type") == "reasoning":
            self._ask_unannounced()
            self.builder.add_reasoning(item.content("summary"))
        elif item.get("role") == "assistant":
            self._ask_unannounced()
            self.builder.add_agent_text(item.content("content"))
        elif call := item_call(item):
            self._ask_unannounced()
            self._calls.issue(item, call)

    def _hear(self, message: Fields) -> None:
        """This may be injected context, so it is the request only if no event announces one."""
        text = message.content("content")
        self.builder.setting.cwd = folder_in(text) or self.builder.setting.cwd
        if not self._announced and without_context(text):
            self._unannounced.append(text)

    def _ask_unannounced(self) -> None:
        while self._unannounced:
            self._ask(self._unannounced.pop(0))

    def _ask(self, message: str) -> None:
        # What a subagent inherits is only context. A person's fork keeps what has calls to show.
        was_replaying, self._replaying = self._replaying, self._is_replayed()
        goes_on = self._replaying and is_small_talk(message)
        if was_replaying and not goes_on and (self._is_subagent or not self.builder.calls):
            self.builder.discard()
        self.builder.setting.session = self._parent if self._replaying else self._id
        self._turns.append(self.builder.bookmark())
        self.builder.add_request(message, self._turn)

    def _is_replayed(self) -> bool:
        if not self._parent:
            return False
        if _UUID7.fullmatch(self._turn) and _UUID7.fullmatch(self._id):
            return self._turn[:13] < self._id[:13]
        return bool(self._now and self._opened and self._now - self._opened < _REPLAY_BURST)
