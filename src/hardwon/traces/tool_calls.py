"""A call as the agent issued it, and how it becomes a step."""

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

# Sixteen characters without a break, a UUID, or a time in milliseconds.
_RANDOM = re.compile(r"[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<!\d)1\d{12}(?!\d)")
# A padded counter or a word is long without being random.
_NOT_RANDOM = re.compile(r"(.)\1{5}|^[A-Z]?[a-z]+$")


def is_unique(key: str) -> bool:
    """Whether an id is so random that no other call or message anywhere has it."""
    return any(not _NOT_RANDOM.search(part) for part in _RANDOM.findall(key))


@dataclass(slots=True, eq=False)
class Call:
    tool: str
    action: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    cwd: str = ""
    key: str = ""
    """What the log pairs this call and its result by."""
    reasoning: str = ""
    heard: str = ""
    result: ToolResult | None = None
    polls: str = ""
    """The running process that this call only waits for or types into."""
    undone: bool = False
    rewound: bool = False
    """The person took back the turn that it belongs to, and so what they said about it."""
    serves_hardwon: bool = False
    """Although its name does not say so, all that it does is to reach hardwon."""

    @classmethod
    def of(cls, tool: str, given: object, key: str = "") -> Self:
        """A call of a tool with its arguments: an object, JSON text or free text."""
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
        # A tool called only "run" or "exec" may take any language, and broken JSON is no command.
        if name in ("input", "code", "script") and (command.startswith("{") or "sh" not in tool.lower()):
            return cls(tool, arguments=fields.raw, key=key)
        return cls(tool, command, cwd=local_path(fields.text(*_FOLDER_KEYS)), key=key)

    @property
    def content(self) -> tuple[object, ...]:
        return self.key, self.tool, self.action, self.arguments

    @property
    def size(self) -> int:
        """About how many characters it holds."""
        given = len(self.action) + len(self.reasoning) + len(str(self.arguments))
        return given + (len(self.result.output) if self.result else 0)

    @property
    def is_finished(self) -> bool:
        return self.result is not None and self.result.finished

    @property
    def is_own(self) -> bool:
        """It went to hardwon, and what was recalled or remembered must not come back as evidence."""
        return self.serves_hardwon or is_own_tool(self.tool) or bool(_OWN_COMMAND.fullmatch(self.action))

    def undo(self) -> None:
        """A person went back to before this call, which takes back an edit but not what a command did."""
        use = purpose_of(Step(action=self.action, tool=self.tool, arguments=self.arguments))
        self.undone = use in (ToolPurpose.WRITE, ToolPurpose.EDIT, ToolPurpose.PATCH)

    def to_step(self, run_cwd: str, *, trust_key: bool) -> Step:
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
    """An argument vector as a person would type it, without the shell that only runs the script."""
    words = [str(word) for word in argv]
    if len(words) >= 3 and _SHELL.fullmatch(words[0]) and _SCRIPT_FLAG.fullmatch(words[-2]):
        return words[-1].strip()
    return words[0] if len(words) == 1 else shlex.join(words)


def local_path(path: str) -> str:
    return unquote(path.removeprefix("file://")) if path.startswith("file://") else path
