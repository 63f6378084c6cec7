"""Parse the JSON that an agent sends to a hook into one form for all agents."""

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
    """The input of one hook call. A field that is missing or has the wrong type reads as empty."""

    def __init__(self, data: bytes, agent: str = "") -> None:
        raw = _parse(data)
        self.client = clients.client_named(agent) if agent else _detect_client(raw)
        fields = self.client.translate(raw)
        self._fields: dict[str, Any] = limit_depth(fields or {})
        # Copilot CLI omits the event's name for one of the hooks that it takes from Claude Code's settings.
        if not (self.text("hook_event_name") or text_in(raw, "hook_event_name", "sessionId")):
            raise LogError("The hook's input names no `hook_event_name`.")
        self.event = self.client.event(self.text("hook_event_name"))
        """The event under Claude Code's name, or "" if hardwon does not handle it."""
        self.conversation = self.text("session_id") or self.text("conversation_id")
        self.thread = self.text("agent_id")
        self.cwd = os.path.abspath(self.text("cwd"))
        self.log = self.text("transcript_path")
        self.late_request = ""
        """At a turn's first step, the turn's request, if the agent could not take a briefing with it."""

    def text(self, name: str) -> str:
        return text_in(self._fields, name)

    def format_output(self, text: str) -> bytes:
        """Return what the hook must print to add `text` to the agent's context."""
        return json.dumps(self.client.output(text, self._fields)).encode() + b"\n" if text else b""

    @cached_property
    def start_folder(self) -> str:
        """The folder in which the session began, if known. It can differ from `cwd`, which follows `cd`."""
        return os.path.abspath(os.environ.get("CLAUDE_PROJECT_DIR") or self.cwd)

    @cached_property
    def root(self) -> str:
        """The top of the checkout. Outside git, the folder in which the session began."""
        return checkout_top(self.cwd) or (
            self.start_folder if self.cwd.startswith(self.start_folder + os.sep) else self.cwd
        )

    @cached_property
    def step(self) -> "Step":
        """The finished tool call. It only mimics a `Step`, because importing that class would take too long."""
        tool, tool_input = self.text("tool_name"), self._fields.get("tool_input")
        arguments = tool_input if isinstance(tool_input, dict) else {"input": tool_input}
        response = self._fields.get("tool_response")
        details = response if isinstance(response, dict) else {}
        step = SimpleNamespace(
            action=text_in(arguments, "command").strip() if tool in self.client.shells else "",
            tool=tool,
            arguments=(
                {"input": text_in(arguments, "command", "input", "patchText")} if tool == "apply_patch" else arguments
            ),
            observation=normalise_unredacted(self.text("error") if self.event == FAILURE else _response_text(response)),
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


def _parse(data: bytes) -> dict[str, Any]:
    if len(data) > PAYLOAD_BYTES:
        raise LogError(f"The hook's input is larger than {in_megabytes(PAYLOAD_BYTES)}.")
    try:
        fields = json.loads(_remove_invalid_characters(decode(data, "replace")), strict=False)
    except (ValueError, RecursionError) as error:
        raise LogError("The hook's input is no JSON.") from error
    return fields if isinstance(fields, dict) else {}


def _detect_client(fields: dict[str, Any]) -> Client:
    """Tell Codex from Claude Code by the payload, for a hand-written hook that has no `--agent`."""
    from hardwon.clients import codex

    return codex.CLIENT if codex.is_codex_payload(fields) else clients.client_named("claude-code")


def _remove_invalid_characters(text: str) -> str:
    """Remove NULs from JSON text, and replace lone surrogates.

    No path may contain a NUL. JavaScript leaves a lone surrogate when it cuts a string inside a character.
    """
    if "\\u0000" not in text and "\\ud" not in text and "\\uD" not in text:
        return text.replace("\0", "")
    plain = json.dumps(json.loads(text, strict=False), ensure_ascii=False).encode(errors="replace").decode()
    return re.sub(r"(\\\\)|\\u0000", r"\1", plain)


def _response_text(response: object) -> str:
    """Return a tool's result as text. An edit or Claude Code's Read returns only the file, and gives ""."""
    if isinstance(response, list):
        return "\n".join(filter(None, map(_response_text, response)))
    if not isinstance(response, dict):
        return response if isinstance(response, str) else ""
    if "filePath" in response:
        return ""
    text = _response_text(
        [response.get(part) for part in ("stdout", "stderr", "output", "text", "content", "filenames")]
    )
    # A service may report its error as a bare object.
    return text or (json.dumps(response, ensure_ascii=False) if response.keys() & {"error", "errors"} else "")
