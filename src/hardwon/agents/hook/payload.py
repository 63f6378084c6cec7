"""What Claude Code and Codex send to a hook."""

import json
import os
import re
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from hardwon.core.encoding import decode
from hardwon.core.errors import LogError
from hardwon.core.folders import checkout_top
from hardwon.core.limits import PAYLOAD_BYTES, in_megabytes, shallow
from hardwon.signals.text import as_kept
from hardwon.signals.tools import text_in

if TYPE_CHECKING:
    from hardwon.core.run import Step

AGENTS = CLAUDE_CODE, CODEX = "claude-code", "codex"
START, REQUEST = "SessionStart", "UserPromptSubmit"
STEPS = _, _FAILURE = "PostToolUse", "PostToolUseFailure"
ENDS = "Stop", "SubagentStop", "SessionEnd"
_EVENTS = (START, REQUEST, *STEPS, *ENDS)

# Values of a prompt's `source`: notifications, other agents' messages, and timers. A script's task has "sdk".
_OWN_PROMPTS = ("system", "loop_wakeup", "schedule_wakeup", "poll_event")
_SHELLS = ("Bash", "PowerShell")
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})(?:\n|\Z)")
_FIRST_CD = re.compile(r"\s*cd +([\w.][\w./-]*?)/? *(?:&&|;)")
# A command's end is among the last lines of the log, but its line holds all the output.
_TAIL_BYTES = 1 << 20


class Payload:
    """A field that is missing or of another type reads as empty."""

    def __init__(self, data: bytes, agent: str = "") -> None:
        if len(data) > PAYLOAD_BYTES:
            raise LogError(f"The hook's input is larger than {in_megabytes(PAYLOAD_BYTES)}.")
        try:
            fields = json.loads(_storable(decode(data, "replace")), strict=False)
        except (ValueError, RecursionError) as error:
            raise LogError("The hook's input is no JSON.") from error
        if not isinstance(fields, dict) or not text_in(fields, "hook_event_name"):
            raise LogError("The hook's input names no `hook_event_name`.")
        self._fields: dict[str, Any] = shallow(fields)
        self.event = fields["hook_event_name"] if fields["hook_event_name"] in _EVENTS else ""
        """Empty for an event, or another agent's name for one, at which hardwon has nothing to do."""
        if self.event == REQUEST and self._is_notice():
            self.event = ""
        self.conversation = self.text("session_id") or self.text("conversation_id")
        self.thread = self.text("agent_id")
        self.cwd = os.path.abspath(self.text("cwd"))
        self.log = self.text("transcript_path")
        is_codex = "turn_id" in fields or os.path.basename(self.log).startswith("rollout-")
        self.agent = agent or (CODEX if is_codex else CLAUDE_CODE)

    def text(self, name: str) -> str:
        return text_in(self._fields, name)

    def _is_notice(self) -> bool:
        """Whether Claude Code says that it sent the prompt itself. A user's message from a channel is marked so too."""
        return self.text("source") in _OWN_PROMPTS and not self.text("prompt").lstrip().startswith("<channel ")

    @cached_property
    def root(self) -> str:
        """The top of the checkout. Without git, where the session began: `cwd` follows Claude Code's `cd`."""
        began = os.path.abspath(os.environ.get("CLAUDE_PROJECT_DIR") or self.cwd)
        return checkout_top(self.cwd) or (began if self.cwd.startswith(began + os.sep) else self.cwd)

    @cached_property
    def step(self) -> "Step":
        """The call that has ended, with the fields of a `Step`. To import that class would take too long."""
        tool, given = self.text("tool_name"), self._fields.get("tool_input")
        arguments = given if isinstance(given, dict) else {"input": given}
        response = self._fields.get("tool_response")
        details = response if isinstance(response, dict) else {}
        step = SimpleNamespace(
            action=text_in(arguments, "command").strip() if tool in _SHELLS else "",
            tool=tool,
            arguments={"input": text_in(arguments, "command", "input")} if tool == "apply_patch" else arguments,
            observation=as_kept(self.text("error") if self.event == _FAILURE else _output(response)),
            exit_code=code if type(code := details.get("exit_code", details.get("exitCode"))) is int else None,
            error=self.event == _FAILURE or details.get("isError") is True,
            refused=False,
            finished=not (
                self._fields.get("is_interrupt") or details.get("interrupted") or details.get("backgroundTaskId")
            ),
            cwd=self.cwd.replace(os.sep, "/"),
            id=self.text("tool_use_id"),
        )
        if step.action and isinstance(response, str):
            self._finish_as_codex(step)
        elif step.action and step.exit_code is None:
            self._finish_as_claude_code(step)
        return cast("Step", step)

    def _finish_as_claude_code(self, step: SimpleNamespace) -> None:
        if not step.error:
            step.exit_code = 0 if step.finished else None
        elif stated := _EXIT_CODE.match(step.observation):
            step.exit_code, step.observation = int(stated[1]), step.observation[stated.end() :]
            step.refused = "<sandbox_violations>" in step.observation
        # The folder is reported as the command left it.
        moved = _FIRST_CD.match(step.action)
        if moved and step.cwd.endswith(f"/{moved[1]}") and not os.path.isdir(f"{step.cwd}/{moved[1]}"):
            step.cwd = step.cwd.removesuffix(f"/{moved[1]}")

    def _finish_as_codex(self, step: SimpleNamespace) -> None:
        """Only its log has the exit code and the folder. Without them, the output decides."""
        item = _completed(self.log, step.id) if self.log and step.id else {}
        if type(code := item.get("exit_code")) is int:
            step.exit_code = code
        step.refused = item.get("status") == "declined"
        if (folder := text_in(item, "cwd")).startswith("file://") and "%" in folder:
            from urllib.parse import unquote

            folder = unquote(folder)
        step.cwd = folder.removeprefix("file://") or step.cwd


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


def _completed(log: str, call: str) -> dict[str, Any]:
    """Codex's record of a command's end."""
    try:
        with open(log, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            tail = file.read()
    except (OSError, ValueError):
        return {}
    mark, end = json.dumps(call).encode(), len(tail)
    while (at := tail.rfind(mark, 0, end)) >= 0:
        end = tail.rfind(b"\n", 0, at) + 1
        try:
            event = json.loads(tail[end:].partition(b"\n")[0])["payload"]
            if event["type"] == "item_completed" and event["item"]["id"] == call:
                return dict(event["item"])
        except (ValueError, LookupError, TypeError):  # Another kind of line, or one that is still being written.
            continue
    return {}
