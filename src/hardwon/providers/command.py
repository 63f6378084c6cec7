"""A chat model behind a command of the user's choice, for people with a subscription and no API key."""

import atexit
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from hardwon.core.errors import ModelError, UsageError
from hardwon.providers.chat import Reply, Request
from hardwon.signals.redaction import redact
from hardwon.signals.text import printable, shorten

MARK = "This request was made by hardwon itself, and is not to be learned from."
"""The first line of every prompt. The command may be an agent, whose logs hardwon reads."""
_KEYS = ("HARDWON_LLM_API_KEY", "HARDWON_EMBEDDING_API_KEY", "HARDWON_TOKEN", "HARDWON_DATABASE_URL")
_SHOWN_LENGTH = 200


class CommandChat:
    """The command reads the prompt on standard input and prints the reply. No shell is involved."""

    def __init__(self, command: str, name: str = "", timeout: float | None = None) -> None:
        try:
            self._words = shlex.split(command.replace("\\", "/") if sys.platform == "win32" else command)
        except ValueError as error:
            raise UsageError(f"Cannot read HARDWON_LLM_COMMAND: {error}.") from error
        if not self._words:
            raise UsageError("HARDWON_LLM_COMMAND names no program.")
        # Not the whole command, which may hold a key.
        self.name = name or Path(self._words[0]).name
        self._timeout = timeout

    def complete(self, request: Request) -> Reply:
        prompt = f"{MARK}\nUse no tools; only answer.\n\n{request.prompt}"
        try:
            # An agent started in the user's project would read its rules, and could change its files.
            with tempfile.TemporaryDirectory(prefix="hardwon-", ignore_cleanup_errors=True) as folder:
                return Reply(self._run(prompt, folder))
        except OSError as error:
            raise self._failure(error.strerror or str(error)) from error

    def _run(self, prompt: str, folder: str) -> str:
        program = shutil.which(os.path.expanduser(self._words[0]))  # noqa: PTH111 (pathlib's drops a leading ./)
        if program is None:
            raise self._failure(f"there is no program {self._words[0]}")
        environment = {name: value for name, value in os.environ.items() if name not in _KEYS}
        with subprocess.Popen(
            [Path(program).absolute(), *self._words[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=environment | {"HARDWON_DISABLE": "1"},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as child:
            # Ctrl-C does not reach a child in a session of its own, nor a thread that waits for one.
            end = atexit.register(partial(_end, child))
            try:
                reply, complaint = child.communicate(prompt, self._timeout)
            except subprocess.TimeoutExpired as error:
                raise self._failure(f"it did not answer in {self._timeout:g} seconds", "TIMEOUT") from error
            finally:
                atexit.unregister(end)
                end()
        if child.returncode:
            last_line = printable(complaint or reply).strip().rpartition("\n")[2]
            raise self._failure(f"it exited with {child.returncode}: {shorten(redact(last_line), _SHOWN_LENGTH)}")
        # A command that echoes its input would seem to answer with any JSON that the prompt quotes.
        return printable(reply).replace(printable(prompt).strip(), "")

    def _failure(self, cause: str, setting: str = "COMMAND") -> ModelError:
        return ModelError(f"Cannot use the command {self.name}: {cause.rstrip('.: ')}. Check HARDWON_LLM_{setting}.")


def _end(child: "subprocess.Popen[str]") -> None:
    """With whatever it started."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
