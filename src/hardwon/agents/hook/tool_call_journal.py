"""The journal: a log that the hook writes for an agent whose own logs hold no tool results.

A request opens the conversation's journal, each step and reply adds a line, and the end of the turn closes it. The
worker deletes it once it is learned. `traces.formats.hook_journal` reads it.
"""

import json
import os
import time
from contextlib import suppress

from hardwon.agents.hook.payload import Payload
from hardwon.clients.base import REPLY, REQUEST
from hardwon.core.hashing import digest

_FOLDER = "journals"
# Names an empty file that remains after the journal is deleted, to show that the conversation had one.
_MARKER_SUFFIX = ".kept"
# The same time for which the queue keeps a log that could not be learned.
_STALE_SECONDS = 14 * 24 * 3600


def add(home: str, payload: Payload) -> None:
    """Append a request, step or reply to the conversation's journal.

    Only a request creates a journal, so nothing is recorded in a project whose hooks are turned off.
    """
    line: dict[str, object] = {"hardwon_journal": payload.client.name, "time": time.time()}
    line |= {"conversation": payload.conversation, "model": payload.text("model")}
    flags = os.O_WRONLY | os.O_APPEND
    if payload.event == REQUEST:
        line |= {"request": payload.text("prompt"), "cwd": payload.root}
        os.makedirs(os.path.join(home, _FOLDER), mode=0o700, exist_ok=True)
        flags |= os.O_CREAT
    else:
        line |= {"reply": payload.text("text")} if payload.event == REPLY else {"step": vars(payload.step)}
    # One write, so that the lines of parallel steps do not mix.
    with (
        suppress(FileNotFoundError),
        open(os.open(_journal_path(home, payload.conversation), flags, 0o600), "wb", 0) as file,
    ):
        file.write(json.dumps(line).encode() + b"\n")


def pending_request(home: str, payload: Payload) -> str:
    """Return the journal's request if nothing has followed it yet, and otherwise ""."""
    with suppress(FileNotFoundError, ValueError), open(_journal_path(home, payload.conversation), "rb") as file:
        first = file.readline()
        return "" if file.read(1) else str(json.loads(first).get("request", ""))
    return ""


def close(home: str, payload: Payload) -> str:
    """Close the turn's journal and return its new path, or "" if there is none. Stale journals are deleted."""
    path = _journal_path(home, payload.conversation)
    try:
        os.replace(path, closed := f"{path}-{time.time_ns()}.jsonl")
    except FileNotFoundError:
        return ""
    os.close(os.open(f"{path}{_MARKER_SUFFIX}", os.O_CREAT, 0o600))
    for entry in os.scandir(os.path.dirname(path)):
        with suppress(FileNotFoundError):
            if (
                entry.path != closed
                and not entry.name.endswith(_MARKER_SUFFIX)
                and time.time() - entry.stat().st_mtime > _STALE_SECONDS
            ):
                os.remove(entry)
    return closed


def had_journal(home: str, conversation: str) -> bool:
    """Return whether a journal was ever closed for this conversation."""
    return os.path.exists(_journal_path(home, conversation) + _MARKER_SUFFIX)


def discard(home: str, log: str) -> None:
    """Delete a log if it is a journal."""
    if os.path.dirname(log) == os.path.join(os.path.abspath(home), _FOLDER):
        with suppress(FileNotFoundError):
            os.remove(log)


def _journal_path(home: str, conversation: str) -> str:
    """Return the path of a conversation's journal while it is open."""
    return os.path.join(home, _FOLDER, digest(conversation))
