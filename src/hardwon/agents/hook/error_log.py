"""Record hook errors for `hardwon doctor`. They are kept outside the store, since the store may be what is broken.

There is one small file for each agent, event and cause, so an error that recurs on every step neither fills the disk
nor hides other errors.
"""

import json
import time
from pathlib import Path
from typing import Literal, NamedTuple

from hardwon.core.atomic_write import atomic_write
from hardwon.signals.text_cleaning import shorten

Cause = Literal["usage", "input", "log", "settings", "no-store", "store", "server", "token", "files", "timeout", "bug"]

_REMEDIES: dict[Cause, str] = {
    "usage": "Run `hardwon init` to write the hook's command again.",
    "input": "`hardwon init --help` names the agents that hooks work with. Connect any other through `hardwon mcp`.",
    "log": "`hardwon inspect` on that log tells more. If the agent is new, upgrade hardwon.",
    "settings": "Correct the setting.",
    "no-store": "Run `hardwon init`, and check that the agent sees the same HARDWON_HOME as you.",
    "store": "If it happens again, do as the message says.",
    "server": "Agents went on with the replica. If it happens often, check the server and the network.",
    "token": "Run `hardwon login URL` with a new token. Until then agents are told nothing.",
    "files": "Check its permissions and the disk; `hardwon init` then learns any logs that were missed.",
    "timeout": "Now and then this does no harm. If it is usual, the machine or its disk is overloaded.",
    "bug": "This is a bug in hardwon; please report it with this message.",
}
_FOLDER = "hook-faults"
_MAX_AGE_SECONDS = 14 * 24 * 3600
_MAX_MESSAGE_LENGTH = 400


class HookFault(NamedTuple):
    """The latest error for one agent, event and cause."""

    time: float
    """When it last happened, in seconds since the epoch."""
    agent: str
    event: str
    cause: Cause
    message: str
    times: int = 1
    """How often it has happened. Hooks that fail at the same instant may count as one."""

    @property
    def remedy(self) -> str:
        return _REMEDIES[self.cause]


def add(home: Path, agent: str, event: str, cause: Cause, message: str) -> None:
    """Record an error, with its message redacted. Raises OSError.

    The agent and the event become part of a file name, so each must be one that hardwon knows, or empty.
    """
    if cause not in ("no-store", "timeout"):  # These have fixed messages, and redaction is slow to import.
        from hardwon.signals.redaction import sanitise_and_redact

        message = sanitise_and_redact(message)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / _FOLDER).mkdir(mode=0o700, exist_ok=True)
    path = home / _FOLDER / f"{agent}.{event}.{cause}.json".lstrip(".")
    last = _read(path)
    fault = HookFault(
        time.time(), agent, event, cause, shorten(message, _MAX_MESSAGE_LENGTH), last.times + 1 if last else 1
    )
    with atomic_write(path, is_durable=False) as file:
        file.write(json.dumps(fault).encode())


def recent(home: Path) -> list[HookFault]:
    """Return the errors of the last two weeks, newest first."""
    return sorted(filter(None, map(_read, (home / _FOLDER).glob("*.json"))), reverse=True)


def clear(home: Path) -> None:
    for path in (home / _FOLDER).glob("*"):
        path.unlink(missing_ok=True)


def _read(path: Path) -> HookFault | None:
    """Read one error. Return None if its file is missing, too old, or was truncated by a crash."""
    try:
        fault = HookFault(*json.loads(path.read_bytes()))
        return fault if fault.cause in _REMEDIES and time.time() - fault.time < _MAX_AGE_SECONDS else None
    except (OSError, ValueError, TypeError):
        return None
