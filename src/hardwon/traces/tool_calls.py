"""`Call`, a tool call as the agent issued it, and its conversion to a step."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import unquote

from hardwon.core.input_limits import limit_depth
from hardwon.core.project_id import plain_path
from hardwon.core.run import Step
from hardwon.signals.tool_classification import ToolPurpose, is_own_tool, purpose_of
from hardwon.traces.json_fields import Fields, embedded
from hardwon.traces.text_cleanup import OBSERVATION_CHARS, REMARK_CHARS, shorten, strip_markup
from hardwon.traces.tool_results import ToolResult

_SHELL_TOOL = re.compile(
    r"""(?:.*(?:__|\.))?(?:(?:run|exec|execute|local)_?)?(?:in_)?
    (?:bash|sh|zsh|shell|powershell|terminal|console|cmd|command|exec|execute|run)(?:_?(?:command|cmd|exec|tool))?""",
    re.IGNORECASE | re.VERBOSE,
)
_SHELL = re.compile(r"(?:.*[/\\])?(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd)(?:\.exe)?", re.IGNORECASE)
_SCRIPT_FLAG = re.compile(r"-[a-z]*c|-command|/c", re.IGNORECASE)
_COMMAND_KEYS = ("command", "cmd", "keystrokes", "commands", "script", "input", "code")
_FOLDER_KEYS = ("workdir", "cwd", "working_directory", "working_dir", "dir_path", "directory")
_CONTROL_KEY = re.compile(r"C-[a-z]|Enter|Escape")
_OWN_COMMAND = re.compile(
    r"(?:\S*/)?hardwon (?:recall|list|show|why|remember|search|edit|deprecate|forget|audit|doctor)\b(?:[^;&\n]|>&)*"
)

# Sixteen or more letters and digits in a row, a UUID, or a timestamp in milliseconds.
_RANDOM = re.compile(r"[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<!\d)1\d{12}(?!\d)")
# A padded counter or a word is long without being random.
_NOT_RANDOM = re.compile(r"(.)\1{5}|^[A-Z]?[a-z]+$")


def is_unique(key: str) -> bool:
    """Return whether an id looks random enough to be unique across all logs."""
    return any(not _NOT_RANDOM.search(part) for part in _RANDOM.findall(key))


@dataclass(slots=True, eq=False)
class Call:
    """A tool call, with its result once that has been read."""

    tool: str
    action: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    cwd: str = ""
    key: str = ""
    """The id by which the log pairs this call with its result."""
    reasoning: str = ""
    heard: str = ""
    """What the user said since the previous call, in a dialogue that counts as one run."""
    result: ToolResult | None = None
    polls: str = ""
    """The handle of the running process that this call waits for or types into, if that is all it does."""
    undone: bool = False
    rewound: bool = False
    """Whether the user rewound this call's turn, which retracts what they said about the call."""
    serves_hardwon: bool = False
    """Whether the call only uses hardwon, although its tool's name does not show that."""

    @classmethod
    def of(cls, tool: str, given: object, key: str = "") -> Self:
        """Build a call from a tool's name and its arguments, which are an object, JSON text or free text."""
        parsed = embedded(given) if isinstance(given, str) else given
        arguments = limit_depth(parsed if isinstance(parsed, dict) else {"input": given} if given else {})
        fields = Fields(arguments)
        if tool == "apply_patch" and (patch := fields.text("input", "patch", "patchText", "command")):
            return cls(tool, arguments={"input": patch}, key=key)
        if tool in ("write_stdin", "wait"):
            return cls(tool, arguments=arguments, key=key, polls=fields.label("session_id", "cell_id"))
        if _SHELL_TOOL.fullmatch(tool):
            return cls._of_shell(tool, fields, key)
        return cls(tool, arguments=arguments, key=key)

    @classmethod
    def _of_shell(cls, tool: str, fields: Fields, key: str) -> Self:
        name = next((name for name in _COMMAND_KEYS if fields.get(name)), "")
        given = fields.get(name)
        if isinstance(given, list) and name != "commands":
            if len(given) == 2 and given[0] == "apply_patch":
                return cls.of("apply_patch", given[1], key)
            command = command_line(given)
        else:
            command = fields.content(name).strip()
        if not command or fields.get("is_input") in (True, "true") or _CONTROL_KEY.fullmatch(command):
            return cls(tool, arguments=fields.raw, key=key, polls="terminal")
        # A tool named just "run" or "exec" may take code in any language, and malformed JSON is not a command.
        if name in ("input", "code", "script") and (command.startswith("{") or "sh" not in tool.lower()):
            return cls(tool, arguments=fields.raw, key=key)
        return cls(tool, command, cwd=local_path(fields.text(*_FOLDER_KEYS)), key=key)

    @property
    def content(self) -> tuple[object, ...]:
        """The fields that identify the call, for hashing."""
        return self.key, self.tool, self.action, self.arguments

    @property
    def size(self) -> int:
        """The approximate number of characters in the call and its result."""
        call_size = len(self.action) + len(self.reasoning) + len(str(self.arguments))
        return call_size + (len(self.result.output) if self.result else 0)

    @property
    def is_finished(self) -> bool:
        return self.result is not None and self.result.finished

    @property
    def is_own(self) -> bool:
        """Whether this is a call to hardwon. Such calls are dropped, so that recalled text never becomes evidence."""
        return self.serves_hardwon or is_own_tool(self.tool) or bool(_OWN_COMMAND.fullmatch(self.action))

    def undo(self) -> None:
        """Mark the call as undone if it is an edit. A client's undo reverts edits, but not the effects of commands."""
        purpose = purpose_of(Step(action=self.action, tool=self.tool, arguments=self.arguments))
        self.undone = purpose in (ToolPurpose.WRITE, ToolPurpose.EDIT, ToolPurpose.PATCH)

    def to_step(self, run_cwd: str, *, trust_key: bool) -> Step:
        """Convert the call to a step. With `trust_key`, a key that looks unique becomes the step's id."""
        result = self.result or ToolResult(finished=False)
        refused, cwd = result.is_refusal(), plain_path(self.cwd)
        has_objection = (refused or result.objection) and not self.rewound
        return Step(
            action=self.action,
            tool=self.tool,
            arguments=self.arguments,
            observation=shorten(strip_markup(result.output).lstrip("\n").rstrip(), OBSERVATION_CHARS),
            exit_code=result.exit_code,
            error=result.error,
            refused=refused,
            objection=shorten(result.reason_given(), REMARK_CHARS) if has_objection else "",
            undone=self.undone,
            finished=result.finished or refused,
            reasoning=shorten(strip_markup(self.reasoning).strip(), REMARK_CHARS),
            heard=shorten(self.heard, REMARK_CHARS),
            cwd="" if cwd.rstrip("/\\") in (".", run_cwd.rstrip("/\\")) else cwd,
            id=self.key if trust_key and is_unique(self.key) else "",
        )


def command_line(argv: list[Any]) -> str:
    """Join an argument vector into a command line, dropping a wrapper such as `bash -c`."""
    words = [str(word) for word in argv]
    if len(words) >= 3 and _SHELL.fullmatch(words[0]) and _SCRIPT_FLAG.fullmatch(words[-2]):
        return words[-1].strip()
    return words[0] if len(words) == 1 else shlex.join(words)


def local_path(path: str) -> str:
    """Convert a `file://` URL to a path. Any other text is returned unchanged."""
    return unquote(path.removeprefix("file://")) if path.startswith("file://") else path
