"""pi: a header line, and then entries that form a tree by `id` and `parentId`."""

import re
from collections.abc import Iterator

from hardwon.clients.pi import failure_in
from hardwon.core.run import Run
from hardwon.traces.calls import Call
from hardwon.traces.conversation import Bookmark, Conversation
from hardwon.traces.fields import Fields
from hardwon.traces.messages import blocks
from hardwon.traces.origin import Origin
from hardwon.traces.prose import clean, without_blocks
from hardwon.traces.results import Result
from hardwon.traces.setting import Setting

NAME = "pi"

_ATTACHED_FILE = re.compile(r'^<(file) name="[^"\n]*">', re.MULTILINE)


def recognises(record: Fields) -> bool:
    return record.get("type") == "session" and record.has("id", "cwd", "timestamp")


def read(records: Iterator[Fields], origin: Origin) -> Iterator[Run]:
    session = None
    for record in records:
        if recognises(record):
            yield from session.talk.close() if session else ()
            session = _Session(record, origin)
        elif session:
            session.take(record)
            yield from session.talk.ended()
    yield from session.talk.close() if session else ()


class _Session:
    def __init__(self, header: Fields, origin: Origin) -> None:
        name = header.text("id")
        setting = Setting(format=NAME, agent=NAME, cwd=header.text("cwd"), session=name, conversation=name)
        setting.rewinds = True
        self.talk = Conversation(setting, origin)
        self._after: dict[str, Bookmark] = {}
        self._last = ""

    def take(self, entry: Fields) -> None:
        talk, message = self.talk, entry.child("message")
        # An entry that does not follow the last one begins a branch, which takes back what came between.
        if (parent := entry.text("parentId")) != self._last and parent in self._after:
            talk.rewind(self._after[parent])
        talk.at(entry.time("timestamp"))
        if message.get("role") == "user":
            # A fork copies entries into a new session. With its time, an entry's short id is unique in both.
            key = f"{entry.text('id')}-{message.label('timestamp')}"
            talk.ask(without_blocks(message.content("content"), _ATTACHED_FILE), key)
        elif message.get("role") == "assistant":
            _reply(talk, message)
        elif message.get("role") == "toolResult" and (call := talk.find(message.text("toolCallId"))):
            talk.settle(call, _result(call, message))
        if name := entry.text("id"):
            self._last, self._after[name] = name, talk.bookmark()


def _reply(talk: Conversation, message: Fields) -> None:
    talk.setting.model = message.text("model") or talk.setting.model
    for block in blocks(message, "thinking"):
        talk.think(block.text("thinking"))
    talk.say(message.content("content"))
    talk.spend(message.integer("usage.totalTokens"), message.number("usage.cost.total"))
    for block in blocks(message, "toolCall"):
        talk.issue(Call.of(block.text("name"), block.get("arguments"), block.text("id")))


def _result(call: Call, message: Fields) -> Result:
    text, failed = clean(message.content("content")), message.get("isError") is True
    if not call.action:
        return Result(text, error=failed)
    if not failed:
        return Result(text.removeprefix("(no output)"), 0)
    output, code, is_aborted = failure_in(text)
    return Result(output.removeprefix("(no output)"), code, error=not is_aborted, finished=not is_aborted)
