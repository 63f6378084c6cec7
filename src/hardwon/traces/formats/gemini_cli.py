"""Gemini CLI: one object with `messages`, or a header line followed by messages and changes to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from itertools import chain, count, islice
from pathlib import Path, PurePosixPath, PureWindowsPath

from hardwon.clients.gemini_cli import TIMED_OUT, UNFINISHED, unfenced
from hardwon.core.encoding import decode
from hardwon.core.run import Run
from hardwon.traces.calls import Call
from hardwon.traces.conversation import Conversation
from hardwon.traces.fields import Fields
from hardwon.traces.origin import Origin
from hardwon.traces.prose import clean
from hardwon.traces.results import Result, from_gemini, unwrap
from hardwon.traces.seen import Seen
from hardwon.traces.setting import Setting

NAME = "gemini-cli"

_WORKSPACE = re.compile(r"(?:Workspace Directories:\**\s+- |currently working in the directory: )(.+)")
_PATH_ARGUMENTS = ("file_path", "absolute_path", "dir_path", "path")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.])/[\w./@+-]+")
# Paths come early in an output, if at all.
_SEARCHED_CHARS = 1000
# How far back a rewind reaches.
_HELD_MESSAGES = 2000


def recognises(record: Fields) -> bool:
    return record.has("sessionId", "projectHash")


def read(records: Iterator[Fields], origin: Origin) -> Iterator[Run]:
    session = _Session(origin)
    for record in records:
        if recognises(record) and record.get("sessionId") != session.header.get("sessionId"):
            yield from session.close()
            session = _Session(origin)
        yield from session.take(record)
    yield from session.close()


class _Session:
    """A later line may change or withdraw a message, so the latest ones are held back."""

    def __init__(self, origin: Origin) -> None:
        self.header = Fields()
        self._origin = origin
        self._held: dict[str, Fields] = {}
        self._told = Seen()
        self._numbers = count()

    def take(self, record: Fields) -> Iterator[Run]:
        if recognises(record):
            self.header.raw.update(record.raw)
        self.header.raw.update(record.child("$set").raw)
        for message in [record] if record.has("type") else record.children("messages", "$set.messages"):
            if (key := message.label("id") or f"#{next(self._numbers)}") not in self._told:
                self._held[key] = message
        _amend(record, self._held)
        if len(self._held) > 2 * _HELD_MESSAGES:
            yield from self._tell(len(self._held) - _HELD_MESSAGES)

    def close(self) -> Iterator[Run]:
        yield from self._tell(len(self._held))
        yield from self._talk.close()

    @cached_property
    def _talk(self) -> Conversation:
        return Conversation(_setting(self.header, list(self._held.values()), self._origin), self._origin)

    def _tell(self, how_many: int) -> Iterator[Run]:
        talk = self._talk
        for key in list(islice(self._held, how_many)):
            self._told.add(key)
            message = self._held.pop(key)
            talk.at(message.time("timestamp"))
            if message.get("type") == "gemini":
                _reply(talk, message)
            elif message.get("type") == "user" and not _is_slash_command(message):
                talk.ask(message.content("displayContent", "content"), message.label("id"))
        return talk.ended()


def _amend(record: Fields, messages: dict[str, Fields]) -> None:
    target = record.text("$rewindTo")
    while target in messages:
        messages.popitem()
    patch = record.child("$patch")
    for change in [patch, *patch.children("updates")]:
        if patched := messages.get(change.label("id")):
            calls = {call.text("id"): call.raw for call in patched.children("toolCalls")}
            for call in change.children("toolCalls"):
                calls[call.text("id")] = calls.get(call.text("id"), {}) | call.raw
            patched.raw.update(change.raw, toolCalls=list(calls.values()))


def _setting(header: Fields, messages: list[Fields], origin: Origin) -> Setting:
    session = header.text("sessionId")
    is_subagent = header.get("kind") == "subagent"
    # Newer versions file a subagent under `chats/<its parent's id>/`.
    folder = origin.folder
    parent = folder.name if is_subagent and folder and folder.parent.name == "chats" else ""
    return Setting(
        format=NAME,
        agent=NAME,
        cwd=_cwd(header, messages, origin),
        session=session,
        conversation=parent or session,
        thread=session if is_subagent else "",
        one_run=is_subagent,
    )


def _is_slash_command(message: Fields) -> bool:
    return bool(re.fullmatch(r"/[a-z-]+", message.content("content").strip()))


def _reply(talk: Conversation, message: Fields) -> None:
    talk.setting.model = message.text("model") or talk.setting.model
    for thought in message.children("thoughts"):
        talk.think(thought.text("description"))
    talk.say(message.content("content"))
    talk.spend(message.integer("tokens.total"))
    for entry in message.children("toolCalls"):
        call = Call.of(entry.text("name"), entry.get("args"), entry.text("id"))
        if not talk.is_repeat(call):
            call.result = _result(call, entry)
            talk.issue(call)


def _result(call: Call, entry: Fields) -> Result:
    response = _response(entry)
    # A hook's text follows the exit code, and would hide it.
    text = unfenced(clean(response.text("error", "output") or entry.content("result", "resultDisplay")))
    status = entry.get("status")
    if status == "error" or (status == "success" and response.get("error")):
        return unwrap(text, from_gemini, error=True)
    if status != "success":
        return Result(text, finished=False)
    if not call.action:
        return Result(text)
    if text.startswith(TIMED_OUT):
        return Result(text, error=True)
    if entry.get("args.is_background") or text.startswith(UNFINISHED):
        return Result(text, finished=False)
    # The status is "success" whatever the command did, and newer versions state no exit code for 0.
    return from_gemini(text) or Result(text.removeprefix("Output: ").removeprefix("(empty)"), 0)


def _cwd(header: Fields, messages: list[Fields], origin: Origin) -> str:
    """The log has no field for it, but `projectHash` is its SHA-256, which can confirm a guess."""
    stated = [folder for folder in header.items("directories") if isinstance(folder, str)]
    for message in messages[:1]:
        stated += [folder.strip() for folder in _WORKSPACE.findall(message.content("content"))]
    if origin.folder and (root := noted_root(origin.folder)):
        stated.append(root)
    for folder in chain(stated, _mentioned_folders(messages)):
        if sha256(folder.encode()).hexdigest() == header.get("projectHash"):
            return folder
    return stated[0] if stated else ""


def noted_root(folder: Path) -> str:
    """The project that newer versions note beside the folder `chats`, in or just below which a log lies."""
    for chats in (folder, folder.parent):
        if chats.name == "chats":
            with suppress(OSError):
                return decode((chats.parent / ".project_root").read_bytes(), "replace").strip()
    return ""


def _mentioned_folders(messages: list[Fields]) -> Iterator[str]:
    for call in (call for message in messages for call in message.children("toolCalls")):
        opening = _response(call).text("error", "output")[:_SEARCHED_CHARS]
        for mention in [call.child("args").text(*_PATH_ARGUMENTS)[:_SEARCHED_CHARS], *_ABSOLUTE_PATH.findall(opening)]:
            path = PureWindowsPath(mention) if "\\" in mention else PurePosixPath(mention)
            yield from map(str, (path, *path.parents))


def _response(call: Fields) -> Fields:
    return call.first("result").child("functionResponse.response")
