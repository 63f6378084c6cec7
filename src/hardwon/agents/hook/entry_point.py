"""The hook's entry point. Whatever happens, it prints valid JSON or nothing, and exits with 0 before the timeout."""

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
# The same as `core.login.FILE_NAME`, repeated so that the hook need not import that module.
_LOGIN_FILE = "login.json"
_OPTIONS = ("--agent", "--home", "--scope")
# The values of `--scope`, for hooks that serve every project. A project's own hook has no scope.
_SCOPES = ("user", "plugin")
_TRUE_VALUES = ("1", "true", "yes", "on")


def main(arguments: Sequence[str]) -> NoReturn:
    """Handle the payload on standard input, print the output, and exit the process."""
    gc.disable()  # The process is too short-lived for garbage collection to pay off.
    hook = Hook(arguments)
    _set_deadline(hook)
    output = hook.answer(None)
    try:
        sys.stdout.buffer.write(output)
        sys.stdout.flush()
    except (OSError, ValueError, AttributeError):  # The agent has closed the pipe.
        pass
    os._exit(0)  # A normal interpreter shutdown would add about a tenth to the run time.


class Hook:
    """One invocation of the hook, with its command-line options."""

    def __init__(self, arguments: Sequence[str] = ()) -> None:
        words = [word for argument in arguments for word in argument.split("=", argument.startswith("--"))]
        self._options = dict(zip(words[::2], words[1::2], strict=False))
        self._has_bad_options = len(words) % 2 == 1 or not self._options.keys() <= set(_OPTIONS)
        self._agent = self._event = ""
        self._scope = self._options.get("--scope", "")

    @cached_property
    def _home(self) -> str:
        return os.path.abspath(os.path.expanduser(self._options.get("--home") or home_folder()))

    def answer(self, data: bytes | None) -> bytes:
        """Return the output for a payload, which is read from standard input if `data` is None. Never raises."""
        try:
            data = sys.stdin.buffer.read(PAYLOAD_BYTES + 1) if data is None else data
            if os.environ.get("HARDWON_DISABLE", "").strip().lower() in _TRUE_VALUES:
                return b""
            return self._output_for(data)
        except BaseException as error:  # noqa: BLE001  A failure in hardwon must not disturb the agent.
            self.log_error(*_classify_error(error))
            return b""

    def log_error(self, cause: "Cause", message: str) -> None:
        """Record an error for `hardwon doctor`. Never raises."""
        try:
            from pathlib import Path

            from hardwon.agents.hook import error_log

            error_log.add(Path(self._home), self._agent, self._event, cause, message)
        except Exception:  # noqa: BLE001  There is nowhere else to report it; `doctor` checks the folder itself.
            return

    def _output_for(self, data: bytes) -> bytes:
        from hardwon.agents.hook.payload import Payload
        from hardwon.clients import MODULES

        agent = self._options.get("--agent", "").lower()
        if self._has_bad_options or agent not in ("", *MODULES) or self._scope not in ("", *_SCOPES):
            usage = f"--agent {'|'.join(MODULES)}, --scope {'|'.join(_SCOPES)} and --home DIR"
            self.log_error("usage", f"The hook takes only {usage}.")
            return b""
        self._agent = agent
        payload = Payload(data, agent)
        self._agent, self._event = payload.client.name, payload.event
        if not payload.event or (self._scope and _is_overridden(self._scope, payload)):
            return b""
        if not payload.conversation.strip():
            raise LogError("The hook's input names no `session_id`.")
        return payload.format_output(self._handle_event(payload))

    def _handle_event(self, payload: "Payload") -> str:
        """Return the text to add to the agent's context, or "" for none."""
        from hardwon.clients.base import ENDS, REPLY, STEPS

        is_step, is_end = payload.event in STEPS, payload.event in ENDS
        if payload.client.needs_journal and (is_step or payload.event == REPLY):
            from hardwon.agents.hook import tool_call_journal

            payload.late_request = tool_call_journal.pending_request(self._home, payload)
            tool_call_journal.add(self._home, payload)
        if payload.event == REPLY:
            return ""
        if self._scope and not (is_step or is_end):
            from hardwon.agents.hook.initial_learning import learn_past_once

            learn_past_once(self._home, payload.root)
        team = None if is_end else self._shared_project(payload, is_step=is_step)
        store = os.path.join(team[0].folder if team else self._home, FILE_NAME)
        has_file = os.path.isfile(store)
        if not (is_end or team or has_file or _may_use_database_url(self._home)):
            if not self._scope:  # The plugin needs no `init`: the worker creates the store.
                self.log_error("no-store", "There is no store in hardwon's folder.")
            return ""
        can_probe = has_file and (team or not _may_use_database_url(self._home))
        if _can_skip(payload, store if can_probe else None, is_shared=bool(team)):
            return ""
        from hardwon.agents.hook.event_handlers import answer

        return answer(payload, self._home, self.log_error, team)

    def _shared_project(self, payload: "Payload", *, is_step: bool) -> "tuple[Login, str] | None":
        """Return the login and the project if that is shared with a team. Without a login, nothing is imported."""
        if not (os.environ.get("HARDWON_SERVER") or os.path.exists(os.path.join(self._home, _LOGIN_FILE))):
            return None
        from hardwon.agents.hook.team_mode import project_at, sync_in_background
        from hardwon.core.login import Login

        login = Login.load(self._home)
        if login is None or not login.shares(project := project_at(login, payload.root, is_midway=is_step)):
            return None
        sync_in_background(login)
        return login, project


def _can_skip(payload: "Payload", store: str | None, *, is_shared: bool) -> bool:
    """Return whether a quick probe of the store's file, if any, shows that there is nothing to give or to record."""
    from hardwon.clients.base import REQUEST, STEPS

    if payload.event in STEPS and not payload.late_request:
        from hardwon.agents.hook.step_fast_path import can_skip_step

        return can_skip_step(payload, store)
    # With a team or a journal no request is skipped, since each one fetches updates or opens the journal.
    if payload.event == REQUEST and store and not (is_shared or payload.client.needs_journal):
        from hardwon.agents.hook.small_talk import can_skip_request

        return can_skip_request(payload, store)
    return False


def _is_overridden(scope: str, payload: "Payload") -> bool:
    from hardwon.agents.hook.precedence import is_overridden

    return is_overridden(payload, is_plugin=scope == "plugin")


def _may_use_database_url(home: str) -> bool:
    """Return whether `database_url` may be set.

    This only searches the settings file, since parsing it is too slow for a step. A false match just disables the fast
    paths.
    """
    if os.environ.get("HARDWON_DATABASE_URL"):
        return True
    try:
        with open(os.path.join(home, "config.toml"), "rb") as file:
            return "database_url" in decode(file.read(), "replace")
    except OSError:
        return False


def _classify_error(error: BaseException) -> "tuple[Cause, str]":
    """Return the cause and the message under which an error is logged."""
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
    """Make the process exit at the deadline.

    Both a signal and a thread are needed: only a signal interrupts a regular expression, and only a thread can act
    during a blocking call into C.
    """

    def expire(*_: object) -> None:
        hook.log_error("timeout", f"The hook was not done after {_DEADLINE_SECONDS:g} seconds.")
        os._exit(0)

    def wait() -> None:
        time.sleep(_DEADLINE_SECONDS + 0.25)
        expire()

    _thread.start_new_thread(wait, ())
    if sys.platform != "win32":
        _signal.signal(_signal.SIGALRM, expire)
        _signal.setitimer(_signal.ITIMER_REAL, _DEADLINE_SECONDS)
