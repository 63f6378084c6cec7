"""Read Cursor's transcripts: a `role` and a `message` per line, with no ids, timestamps or tool results."""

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
    context = RunContext(format=NAME, agent=NAME)
    if origin.folder and _TRANSCRIPTS in origin.folder.parts:
        context.cwd, context.session, context.conversation = folder_of(origin.folder), origin.stem, origin.stem
        if origin.folder.name == "subagents":
            context.conversation, context.thread, context.one_run = origin.folder.parent.name, origin.stem, True
    builder = RunBuilder(context, origin)
    for record in filter(recognises, records):
        message = record.child("message")
        if record.get("role") == "user":
            builder.add_request(_query_in(message.content("content")))
        else:
            builder.add_agent_text(message.content("content"))
            for call in tool_calls(message):
                # A command's result stays unknown. Reads and edits seldom fail, so they count as successful.
                builder.add_call(call).result = None if call.action else ToolResult()
        yield from builder.ended()
    yield from builder.close()


def folder_of(path: Path) -> str:
    """Return the workspace folder that a transcript's path refers to, or "" if it is no longer on this machine."""
    name = next(
        (parent_folder.parent.name for parent_folder in (path, *path.parents) if parent_folder.name == _TRANSCRIPTS), ""
    )
    # On Windows the name begins with the drive's letter.
    return _find(f"{name[:1]}:/", name[2:]) if os.name == "nt" else _find("/", name)


@lru_cache(maxsize=256)
def _find(folder: str, name: str) -> str:
    """Find the folder below `folder` whose relative path matches `name`, or return "".

    Cursor makes the name by replacing everything but letters and digits with hyphens.
    """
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
    """Return what the user typed, which Cursor wraps in `<user_query>` among blocks of context."""
    _, tag, rest = text.partition("<user_query>")
    if tag:
        return rest.partition("</user_query>")[0]
    return "" if text.lstrip().startswith("<") else text
