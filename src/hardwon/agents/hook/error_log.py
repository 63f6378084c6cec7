"""What went wrong in hooks, for `hardwon doctor`. It is kept beside the store, which may be what is broken.

There is one small file for each agent, event and cause, so a fault on every step neither grows nor hides another.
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
_KEPT_SECONDS = 14 * 24 * 3600
_MESSAGE_LENGTH = 400


class HookFault(NamedTuple):
    time: float
    """When it last happened, in seconds since the epoch."""
    agent: str
    event: str
    cause: Cause
    message: str
    times: int = 1
    """Hooks that fail at the same instant may count as one."""

    @property
    def remedy(self) -> str:
        return _REMEDIES[self.cause]


def note(home: Path, agent: str, event: str, cause: Cause, message: str) -> None:
    """The agent and the event must be ones that hardwon knows, or empty. Raises OSError."""
    if cause not in ("no-store", "timeout"):  # Those have fixed words, and redaction takes time to load.
        from hardwon.signals.redaction import sanitise_and_redact

        message = sanitise_and_redact(message)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / _FOLDER).mkdir(mode=0o700, exist_ok=True)
    path = home / _FOLDER / f"{agent}.{event}.{cause}.json".lstrip(".")
    last = _read(path)
    fault = HookFault(
        time.time(), agent, event, cause, shorten(message, _MESSAGE_LENGTH), last.times + 1 if last else 1
    )
    with atomic_write(path, is_durable=False) as file:
        file.write(json.dumps(fault).encode())


def recent(home: Path) -> list[HookFault]:
    """Those of the last two weeks, the latest first."""
    return sorted(filter(None, map(_read, (home / _FOLDER).glob("*.json"))), reverse=True)


def clear(home: Path) -> None:
    for path in (home / _FOLDER).glob("*"):
        path.unlink(missing_ok=True)


def _read(path: Path) -> HookFault | None:
    """None for one that is absent, old, or was cut short by a crash."""
    try:
        fault = HookFault(*json.loads(path.read_bytes()))
        return fault if fault.cause in _REMEDIES and time.time() - fault.time < _KEPT_SECONDS else None
    except (OSError, ValueError, TypeError):
        return None
