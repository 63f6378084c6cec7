"""Cursor's transcripts: a `role` and a `message` a line, with no ids, no times and no results of tools."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from hardwon.core.run import Run
from hardwon.traces.api_messages import tool_calls
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.tool_results import ToolResult

NAME = "cursor"

_TRANSCRIPTS = "agent-transcripts"
_SEPARATORS = re.compile(r"[^A-Za-z0-9]+")


def recognises(record: Fields) -> bool:
    is_bare = not any(map(record.has, ("type", "content")))
    return is_bare and record.get("role") in ("user", "assistant") and bool(record.items("message.content"))


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    setting = RunContext(format=NAME, agent=NAME)
    if origin.folder and _TRANSCRIPTS in origin.folder.parts:
        setting.cwd, setting.session, setting.conversation = folder_of(origin.folder), origin.stem, origin.stem
        if origin.folder.name == "subagents":
            setting.conversation, setting.thread, setting.one_run = origin.folder.parent.name, origin.stem, True
    builder = RunBuilder(setting, origin)
    for record in filter(recognises, records):
        message = record.child("message")
        if record.get("role") == "user":
            builder.add_request(_query_in(message.content("content")))
        else:
            builder.add_agent_text(message.content("content"))
            for call in tool_calls(message):
                # How a command ended stays unknown. Reading and editing seldom fail.
                builder.add_call(call).result = None if call.action else ToolResult()
        yield from builder.ended()
    yield from builder.close()


def folder_of(path: Path) -> str:
    """The workspace of a path among Cursor's transcripts, if it is still on this machine."""
    name = next((above.parent.name for above in (path, *path.parents) if above.name == _TRANSCRIPTS), "")
    # On Windows the name begins with the drive's letter.
    return _find(f"{name[:1]}:/", name[2:]) if os.name == "nt" else _find("/", name)


@lru_cache(maxsize=256)
def _find(folder: str, name: str) -> str:
    """The folder below this one whose path reads as the name, with a hyphen for all but letters and digits."""
    try:
        entries = sorted(Path(folder).iterdir()) if name else []
    except OSError:
        return ""
    for entry in entries:
        part = _SEPARATORS.sub("-", entry.name).strip("-")
        if part == name and entry.is_dir():
            return str(entry)
        if part and name.startswith(f"{part}-") and (found := _find(str(entry), name[len(part) + 1 :])):
            return found
    return ""


def _query_in(text: str) -> str:
    """Cursor puts what was typed in a tag of its own, among blocks of context."""
    _, tag, rest = text.partition("<user_query>")
    if tag:
        return rest.partition("</user_query>")[0]
    return "" if text.lstrip().startswith("<") else text
