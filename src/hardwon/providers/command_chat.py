"""Use any command that the user configures as a chat model."""

import logging
import os
import shlex
import subprocess
import sys
from pathlib import Path

from hardwon.core.errors import ModelError, UsageError
from hardwon.providers import api_errors, chat_subprocess
from hardwon.providers.chat import ChatReply, ChatRequest, PromptTooLongError
from hardwon.providers.chat_subprocess import MARK as MARK
from hardwon.providers.coding_agent_chat import AGENTS
from hardwon.signals.redaction import redact
from hardwon.signals.text_cleaning import printable, shorten
from hardwon.signals.token_count import count_tokens

logger = logging.getLogger("hardwon")
_MAX_CAUSE_LENGTH = 200


class CommandChat:
    """A chat model that runs a command, without a shell, with the prompt on standard input and the reply on output."""

    def __init__(self, command: str, name: str = "", timeout: float | None = None) -> None:
        try:
            self._arguments = shlex.split(command.replace("\\", "/") if sys.platform == "win32" else command)
        except ValueError as error:
            raise UsageError(f"Cannot read HARDWON_LLM_COMMAND: {error}.") from error
        if not self._arguments:
            raise UsageError("HARDWON_LLM_COMMAND names no program.")
        self.program = self._arguments[0]
        # Use only the program's name, since the rest of the command may hold an API key.
        self.name = name or Path(self.program).name
        self._timeout = timeout
        self._has_warned = False

    def billing_warning(self) -> str:
        """Return a warning if the command is a coding agent that would bill an API key, or else an empty string.

        The key is left in the environment, since the user may intend that.
        """
        for agent in AGENTS.values():
            if Path(self.program).stem == agent.program and os.environ.get(agent.billed_key):
                return (
                    f"{agent.billed_key} is set, so {agent.program} bills that key and not your subscription. "
                    f"Unset it, or use `hardwon init --model {agent.name}` in place of HARDWON_LLM_COMMAND."
                )
        return ""

    def complete(self, request: ChatRequest) -> ChatReply:
        if not self._has_warned and (warning := self.billing_warning()):
            self._has_warned = True
            logger.warning("%s", warning)
        prompt = chat_subprocess.marked(request.prompt)
        try:
            with chat_subprocess.empty_folder() as folder:
                done = chat_subprocess.run(
                    self._arguments, prompt, folder, chat_subprocess.environment(), self._timeout
                )
        except OSError as error:
            raise ModelError(self._failure_message(error.strerror or str(error))) from error
        except subprocess.TimeoutExpired as error:
            raise ModelError(
                self._failure_message(f"it did not answer in {self._timeout:g} seconds", "TIMEOUT")
            ) from error
        # A command that echoes its input would seem to answer with any JSON that the prompt quotes.
        reply, errors = (printable(text).replace(printable(prompt).strip(), "") for text in (done.stdout, done.stderr))
        if not done.returncode:
            return ChatReply(reply)
        # The cause may be on either stream, with an unrelated notice on the other, so report both.
        last_lines = "; ".join(filter(None, (text.strip().rpartition("\n")[2] for text in (errors, reply))))
        cause = f"it exited with {done.returncode}: {shorten(redact(last_lines), _MAX_CAUSE_LENGTH)}"
        if api_errors.TOO_LONG.search(last_lines):
            raise PromptTooLongError(self._failure_message(cause, "CONTEXT_TOKENS"), count_tokens(request.prompt) // 2)
        raise ModelError(self._failure_message(cause))

    def _failure_message(self, cause: str, setting: str = "COMMAND") -> str:
        return f"Cannot use the command {self.name}: {cause.rstrip('.: ')}. Check HARDWON_LLM_{setting}."
