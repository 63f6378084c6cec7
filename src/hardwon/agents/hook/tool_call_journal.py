"""A log that the hook itself writes, for an agent whose own logs hold no results of tools.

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
# An empty file that outlasts the journal.
_KEPT = ".kept"
# As long as the queue keeps a log that could not be learned.
_STALE_SECONDS = 14 * 24 * 3600


def add(home: str, payload: Payload) -> None:
    """Only a request opens a journal, so nothing is kept of a project in which the hooks are turned off."""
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
        open(os.open(_open_path(home, payload.conversation), flags, 0o600), "wb", 0) as file,
    ):
        file.write(json.dumps(line).encode() + b"\n")


def unanswered(home: str, payload: Payload) -> str:
    """The request, as long as no step has followed it."""
    with suppress(FileNotFoundError, ValueError), open(_open_path(home, payload.conversation), "rb") as file:
        first = file.readline()
        return "" if file.read(1) else str(json.loads(first).get("request", ""))
    return ""


def close(home: str, payload: Payload) -> str:
    """The path of the turn's journal, to which nothing more is added; "" if there is none."""
    path = _open_path(home, payload.conversation)
    try:
        os.replace(path, closed := f"{path}-{time.time_ns()}.jsonl")
    except FileNotFoundError:
        return ""
    os.close(os.open(f"{path}{_KEPT}", os.O_CREAT, 0o600))
    for entry in os.scandir(os.path.dirname(path)):
        with suppress(FileNotFoundError):
            if (
                entry.path != closed
                and not entry.name.endswith(_KEPT)
                and time.time() - entry.stat().st_mtime > _STALE_SECONDS
            ):
                os.remove(entry)
    return closed


def was_kept(home: str, conversation: str) -> bool:
    return os.path.exists(_open_path(home, conversation) + _KEPT)


def discard(home: str, log: str) -> None:
    """Deletes a log if it is a journal."""
    if os.path.dirname(log) == os.path.join(os.path.abspath(home), _FOLDER):
        with suppress(FileNotFoundError):
            os.remove(log)


def _open_path(home: str, conversation: str) -> str:
    return os.path.join(home, _FOLDER, digest(conversation))
