"""What an agent sends to a hook, in one form for all of them."""

import json
import os
import re
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from hardwon import clients
from hardwon.clients.base import FAILURE, Client
from hardwon.core.errors import LogError
from hardwon.core.folder_lookup import checkout_top
from hardwon.core.input_limits import PAYLOAD_BYTES, in_megabytes, limit_depth
from hardwon.core.text_encoding import decode
from hardwon.signals.text_cleaning import normalise_unredacted
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from hardwon.core.run import Step


class Payload:
    """A field that is missing or of another type reads as empty."""

    def __init__(self, data: bytes, agent: str = "") -> None:
        sent = _parsed(data)
        self.client = clients.client_named(agent) if agent else _sender(sent)
        fields = self.client.translate(sent)
        self._fields: dict[str, Any] = limit_depth(fields or {})
        # Copilot CLI leaves the name out of one event that it takes from Claude Code's settings.
        if not (self.text("hook_event_name") or text_in(sent, "hook_event_name", "sessionId")):
            raise LogError("The hook's input names no `hook_event_name`.")
        self.event = self.client.event(self.text("hook_event_name"))
        """Empty if hardwon has nothing to do."""
        self.conversation = self.text("session_id") or self.text("conversation_id")
        self.thread = self.text("agent_id")
        self.cwd = os.path.abspath(self.text("cwd"))
        self.log = self.text("transcript_path")
        self.late_request = ""
        """At a turn's first step: its request, if the agent could take no briefing then."""

    def text(self, name: str) -> str:
        return text_in(self._fields, name)

    def answered(self, text: str) -> bytes:
        """What to print so that the agent adds a text to its context."""
        return json.dumps(self.client.output(text, self._fields)).encode() + b"\n" if text else b""

    @cached_property
    def began(self) -> str:
        """The folder in which the session began, as far as is known: `cwd` follows Claude Code's `cd`."""
        return os.path.abspath(os.environ.get("CLAUDE_PROJECT_DIR") or self.cwd)

    @cached_property
    def root(self) -> str:
        """The top of the checkout. Without git, where the session began."""
        return checkout_top(self.cwd) or (self.began if self.cwd.startswith(self.began + os.sep) else self.cwd)

    @cached_property
    def step(self) -> "Step":
        """The call that has ended, with the fields of a `Step`. To import that class would take too long."""
        tool, given = self.text("tool_name"), self._fields.get("tool_input")
        arguments = given if isinstance(given, dict) else {"input": given}
        response = self._fields.get("tool_response")
        details = response if isinstance(response, dict) else {}
        step = SimpleNamespace(
            action=text_in(arguments, "command").strip() if tool in self.client.shells else "",
            tool=tool,
            arguments=(
                {"input": text_in(arguments, "command", "input", "patchText")} if tool == "apply_patch" else arguments
            ),
            observation=normalise_unredacted(self.text("error") if self.event == FAILURE else _output(response)),
            exit_code=code if type(code := details.get("exit_code", details.get("exitCode"))) is int else None,
            error=self.event == FAILURE or details.get("isError") is True,
            refused=False,
            finished=not (
                self._fields.get("is_interrupt") or details.get("interrupted") or details.get("backgroundTaskId")
            ),
            cwd=self.cwd.replace(os.sep, "/"),
            id=self.text("tool_use_id"),
        )
        if step.action and step.exit_code is None:
            self.client.complete(step, self._fields)
        return cast("Step", step)


def _parsed(data: bytes) -> dict[str, Any]:
    if len(data) > PAYLOAD_BYTES:
        raise LogError(f"The hook's input is larger than {in_megabytes(PAYLOAD_BYTES)}.")
    try:
        fields = json.loads(_storable(decode(data, "replace")), strict=False)
    except (ValueError, RecursionError) as error:
        raise LogError("The hook's input is no JSON.") from error
    return fields if isinstance(fields, dict) else {}


def _sender(fields: dict[str, Any]) -> Client:
    """A hook that was written by hand need not name Claude Code or Codex."""
    from hardwon.clients import codex

    return codex.CLIENT if codex.is_codex_payload(fields) else clients.client_named("claude-code")


def _storable(text: str) -> str:
    """JSON without NUL, which no path takes, or half a character, which is what JavaScript leaves when it cuts one."""
    if "\\u0000" not in text and "\\ud" not in text and "\\uD" not in text:
        return text.replace("\0", "")
    plain = json.dumps(json.loads(text, strict=False), ensure_ascii=False).encode(errors="replace").decode()
    return re.sub(r"(\\\\)|\\u0000", r"\1", plain)


def _output(response: object) -> str:
    """A tool's result as text. That of an edit, or of Claude Code's Read, holds only the file, and gives none."""
    if isinstance(response, list):
        return "\n".join(filter(None, map(_output, response)))
    if not isinstance(response, dict):
        return response if isinstance(response, str) else ""
    if "filePath" in response:
        return ""
    text = _output([response.get(part) for part in ("stdout", "stderr", "output", "text", "content", "filenames")])
    # A service may report its error as a bare object.
    return text or (json.dumps(response, ensure_ascii=False) if response.keys() & {"error", "errors"} else "")
