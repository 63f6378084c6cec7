"""The hook's outer edge. Whatever happens, it prints its JSON or nothing, and exits with 0 in time."""

import _signal  # type: ignore[import-not-found]  # `signal` would first wrap every constant in an enum.
import _thread
import gc
import os
import sqlite3
import sys
import time
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

from hardwon.core.errors import AccessError, LogError, StoreError, UsageError, describe_without_message
from hardwon.core.folder_lookup import home_folder
from hardwon.core.input_limits import PAYLOAD_BYTES
from hardwon.core.text_encoding import decode
from hardwon.store import FILE_NAME

if TYPE_CHECKING:
    from hardwon.agents.hook.error_log import Cause
    from hardwon.agents.hook.payload import Payload
    from hardwon.core.login import Login

# `hardwon init` gives the hook ten seconds, after which the agent would show an error.
_DEADLINE_SECONDS = 8.0
# As `remote.login` names it.
LOGIN_FILE = "login.json"
_OPTIONS = ("--agent", "--home", "--scope")
# Of a hook that serves every project. A project's own has none.
_SCOPES = ("user", "plugin")
_SWITCHED_ON = ("1", "true", "yes", "on")


def main(arguments: Sequence[str]) -> NoReturn:
    gc.disable()  # The process is over before there is garbage worth the search.
    hook = Hook(arguments)
    _set_deadline(hook)
    output = hook.answer(None)
    try:
        sys.stdout.buffer.write(output)
        sys.stdout.flush()
    except (OSError, ValueError, AttributeError):  # The agent has stopped listening.
        pass
    os._exit(0)  # Taking the interpreter apart would add a tenth to the time.


class Hook:
    def __init__(self, arguments: Sequence[str] = ()) -> None:
        words = [word for argument in arguments for word in argument.split("=", argument.startswith("--"))]
        self._options = dict(zip(words[::2], words[1::2], strict=False))
        self._is_misused = len(words) % 2 == 1 or not self._options.keys() <= set(_OPTIONS)
        self._agent = self._event = ""
        self._scope = self._options.get("--scope", "")

    @cached_property
    def _home(self) -> str:
        return os.path.abspath(os.path.expanduser(self._options.get("--home") or home_folder()))

    def answer(self, data: bytes | None) -> bytes:
        """What to print for a payload, by default that on standard input."""
        try:
            data = sys.stdin.buffer.read(PAYLOAD_BYTES + 1) if data is None else data
            if os.environ.get("HARDWON_DISABLE", "").strip().lower() in _SWITCHED_ON:
                return b""
            return self._output_for(data)
        except BaseException as error:  # noqa: BLE001  A broken hardwon must leave the agent as it was.
            self.note(*_explained(error))
            return b""

    def note(self, cause: "Cause", message: str) -> None:
        try:
            from pathlib import Path

            from hardwon.agents.hook import error_log

            error_log.note(Path(self._home), self._agent, self._event, cause, message)
        except Exception:  # noqa: BLE001  There is nobody left to tell; `doctor` checks the folder itself.
            return

    def _output_for(self, data: bytes) -> bytes:
        from hardwon.agents.hook.payload import Payload
        from hardwon.clients import MODULES

        agent = self._options.get("--agent", "").lower()
        if self._is_misused or agent not in ("", *MODULES) or self._scope not in ("", *_SCOPES):
            usage = f"--agent {'|'.join(MODULES)}, --scope {'|'.join(_SCOPES)} and --home DIR"
            self.note("usage", f"The hook takes only {usage}.")
            return b""
        self._agent = agent
        payload = Payload(data, agent)
        self._agent, self._event = payload.client.name, payload.event
        if not payload.event or (self._scope and _is_overridden(self._scope, payload)):
            return b""
        if not payload.conversation.strip():
            raise LogError("The hook's input names no `session_id`.")
        return payload.answered(self._answer_to(payload))

    def _answer_to(self, payload: "Payload") -> str:
        from hardwon.clients.base import ENDS, REPLY, STEPS

        is_step, is_end = payload.event in STEPS, payload.event in ENDS
        if payload.client.needs_journal and (is_step or payload.event == REPLY):
            from hardwon.agents.hook import tool_call_journal

            payload.late_request = tool_call_journal.unanswered(self._home, payload)
            tool_call_journal.add(self._home, payload)
        if payload.event == REPLY:
            return ""
        if self._scope and not (is_step or is_end):
            from hardwon.agents.hook.initial_learning import learn_past_once

            learn_past_once(self._home, payload.root)
        team = None if is_end else self._team(payload, is_step=is_step)
        store = os.path.join(team[0].folder if team else self._home, FILE_NAME)
        has_file = os.path.isfile(store)
        if not (is_end or team or has_file or _names_a_database(self._home)):
            if not self._scope:  # The plugin needs no `init`: the worker creates the store.
                self.note("no-store", "There is no store in hardwon's folder.")
            return ""
        can_probe = has_file and (team or not _names_a_database(self._home))
        if _needs_no_answer(payload, store if can_probe else None, is_shared=bool(team)):
            return ""
        from hardwon.agents.hook.event_handlers import answer

        return answer(payload, self._home, self.note, team)

    def _team(self, payload: "Payload", *, is_step: bool) -> "tuple[Login, str] | None":
        """The login and the project, if that is shared. Without a login, nothing of this is even imported."""
        if not (os.environ.get("HARDWON_SERVER") or os.path.exists(os.path.join(self._home, LOGIN_FILE))):
            return None
        from hardwon.agents.hook.team_mode import project_at, sync_in_background
        from hardwon.core.login import Login

        login = Login.load(self._home)
        if login is None or not login.shares(project := project_at(login, payload.root, is_midway=is_step)):
            return None
        sync_in_background(login)
        return login, project


def _needs_no_answer(payload: "Payload", store: str | None, *, is_shared: bool) -> bool:
    """Whether a probe of the store's file, if there is one, shows that there is nothing to say or to write down."""
    from hardwon.clients.base import REQUEST, STEPS

    if payload.event in STEPS and not payload.late_request:
        from hardwon.agents.hook.step_fast_path import needs_no_lookup

        return needs_no_lookup(payload, store)
    # Any request fetches a team's news, or opens a journal.
    if payload.event == REQUEST and store and not (is_shared or payload.client.needs_journal):
        from hardwon.agents.hook.small_talk import changes_nothing

        return changes_nothing(payload, store)
    return False


def _is_overridden(scope: str, payload: "Payload") -> bool:
    from hardwon.agents.hook.precedence import is_overridden

    return is_overridden(payload, is_plugin=scope == "plugin")


def _names_a_database(home: str) -> bool:
    """Without parsing the settings, for which a step has no time. A mention of it only costs the short cuts."""
    if os.environ.get("HARDWON_DATABASE_URL"):
        return True
    try:
        with open(os.path.join(home, "config.toml"), "rb") as file:
            return "database_url" in decode(file.read(), "replace")
    except OSError:
        return False


def _explained(error: BaseException) -> "tuple[Cause, str]":
    if isinstance(error, LogError):
        return "input", str(error)
    if isinstance(error, UsageError):
        return "settings", str(error)
    if isinstance(error, AccessError):
        return "token", str(error)
    if isinstance(error, StoreError):
        return "store", str(error)
    if isinstance(error, sqlite3.Error):
        return "store", f"Cannot use the store: {error}."
    if isinstance(error, OSError):
        return "files", str(error)
    return "bug", describe_without_message(error)


def _set_deadline(hook: Hook) -> None:
    """A signal can stop a regular expression, and a thread can stop a call into C; neither does both."""

    def expire(*_: object) -> None:
        hook.note("timeout", f"The hook was not done after {_DEADLINE_SECONDS:g} seconds.")
        os._exit(0)

    def wait() -> None:
        time.sleep(_DEADLINE_SECONDS + 0.25)
        expire()

    _thread.start_new_thread(wait, ())
    if sys.platform != "win32":
        _signal.signal(_signal.SIGALRM, expire)
        _signal.setitimer(_signal.ITIMER_REAL, _DEADLINE_SECONDS)
