"""OpenCode's export: `{info, messages: [{info, parts}]}`. Its other stores are read into that shape."""

import re
from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.calls import Call
from hardwon.traces.conversation import Conversation
from hardwon.traces.fields import Fields
from hardwon.traces.origin import Origin
from hardwon.traces.results import Result
from hardwon.traces.setting import Setting
from hardwon.traces.speakers import Speaker

NAME = "opencode"

_TOKENS = ("input", "output", "reasoning", "cache.read", "cache.write")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
_NOTE_CHARS = 2000
_SHELL_NOTE = re.compile(r"<(bash|shell)_metadata>(?P<note>.*?)</\1_metadata>\s*\Z", re.DOTALL)


def recognises(record: Fields) -> bool:
    return record.has("messages") and (
        record.text("info.id").startswith("ses_") or record.first("messages").has("info", "parts")
    )


def read(records: Iterator[Fields], origin: Origin) -> Iterator[Run]:
    for record in filter(recognises, records):
        session, parent = record.text("info.id"), record.text("info.parentID")
        setting = Setting(
            format=NAME,
            agent=NAME,
            cwd=record.text("info.directory"),
            session=session,
            conversation=parent or session,
            thread=session if parent else "",
        )
        talk = Conversation(setting, origin)
        # `/undo` leaves a mark at the first message that it took back.
        reverted_from, is_reverted = record.text("info.revert.messageID"), False
        for message in record.children("messages"):
            info, parts = message.child("info"), message.children("parts")
            is_reverted |= bool(reverted_from) and info.text("id") == reverted_from
            talk.at(info.time("time.completed", "time.created"))
            if info.get("role") == "user":
                _ask(talk, info, parts, is_reverted=is_reverted)
            elif info.get("role") == "assistant":
                earlier = len(talk.calls)
                _reply(talk, info, parts)
                for call in talk.calls[earlier:] if is_reverted else ():
                    call.undo()
        yield from talk.close()


def _ask(talk: Conversation, info: Fields, parts: list[Fields], *, is_reverted: bool) -> None:
    text = "\n".join(part.text("text") for part in parts if _is_typed(part)).strip()
    # `opencode run`, which is for scripts, puts quotation marks around its argument.
    if quoted := _QUOTED.fullmatch(text):
        talk.ask(quoted[1].replace('\\"', '"'), info.text("id"), Speaker.SCRIPT)
    else:
        # A message that was taken back still names the task of the steps that followed it.
        talk.ask(text, info.text("id"), Speaker.SCRIPT if is_reverted else Speaker.PERSON)


def _is_typed(part: Fields) -> bool:
    return part.get("type") == "text" and not part.get("synthetic") and not part.get("ignored")


def _reply(talk: Conversation, info: Fields, parts: list[Fields]) -> None:
    talk.setting.model = info.text("modelID") or talk.setting.model
    talk.setting.cwd = talk.setting.cwd or info.text("path.cwd")
    talk.spend(info.integer("tokens.total") or info.child("tokens").total(*_TOKENS), info.number("cost"))
    for part in parts:
        if part.get("type") == "reasoning":
            talk.think(part.text("text"))
        elif part.get("type") == "tool":
            call = Call.of(part.text("tool"), part.get("state.input"), part.text("callID"))
            talk.issue(call).result = _result(part.child("state"))
        elif _is_typed(part) and info.get("summary") is not True:
            talk.say(part.text("text"))


def _result(state: Fields) -> Result:
    if state.get("status") == "error":
        aborted = state.text("error").startswith("Tool execution aborted")
        return Result(state.text("error"), error=not aborted, finished=not aborted)
    if state.get("status") != "completed":
        return Result(state.text("metadata.output"), finished=False)
    output, code = state.text("output"), state.integer("metadata.exit")
    if match := _SHELL_NOTE.search(output, max(len(output) - _NOTE_CHARS, 0)):
        output, note = output[: match.start()].rstrip(), match["note"].strip()
        if "timeout" in note:
            return Result(f"{output}\n{note}", error=True)
        if "aborted" in note:
            return Result(output, finished=False)
    return Result("" if output == "(no output)" else output, code)
