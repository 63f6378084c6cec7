"""Parse a tool's result out of the wrapper text that an agent's harness put around it.

Each `from_*` function handles one harness's wrapper, and returns None if the text does not match. They are shared
between formats, because converters and request logs keep one agent's wrappers in another's format.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from hardwon.core.input_limits import limit_depth
from hardwon.traces.json_fields import Fields, embedded, plain_text
from hardwon.traces.text_cleanup import strip_markup


@dataclass(slots=True)
class ToolResult:
    """The output and status of one tool call."""

    output: str = ""
    exit_code: int | None = None
    error: bool = False
    refused: bool = False
    finished: bool = True
    process: str = ""
    """The handle by which later calls poll a command that is still running."""
    objection: str = ""
    """A person's reason for refusing the call, where the log has a field for it."""

    def reason_given(self) -> str:
        """Return the user's reason for refusing the call, or "" if there is none."""
        quoted = _OBJECTION.match(self.output) if self.is_refusal() else None
        return strip_markup(self.objection or (quoted["reason"] if quoted else "")).strip()

    def is_refusal(self) -> bool:
        """Return whether the user, a hook, a policy or a sandbox blocked the call."""
        if self.refused or (self.exit_code and "<sandbox_violations>" in self.output):
            return True
        if self.exit_code is not None and self.exit_code >= 0:
            return False  # The command ran, so its output is not a message from the harness.
        opening = self.output[:_REFUSAL_CHARS]
        return bool(_REFUSAL.match(opening) or (self.error and _REFUSAL_IN_ERROR.search(opening)))


_REFUSAL_CHARS = 1000
_REFUSAL = re.compile(
    r"""\s*(?:Error:[ ]|Script[ ]error:\s*)?(?:
    The[ ]user[ ](?:doesn't[ ]want[ ]to|rejected|has[ ]specified[ ]a[ ]rule|dismissed)
    |(?:exec[ ]command|patch)[ ]rejected | rejected[ ]by[ ]user | user[ ](?:rejected|cancelled[ ]MCP|denied)
    |approval[ ]policy[ ]is[ ]\w+;[ ]reject
    |(?:\w+[ ]failed[^\n]*)?(?:Rejected\(|SandboxDenied|Sandbox\(Denied)
    |failed[ ]in[ ]sandbox | (?:Command|Tool[ ]call)[ ]blocked[ ]by | `[^\n]*`[ ]rejected:
    |Commands?[ ]not[ ]executed | Action[ ](?:has[ ]been[ ])?rejected | This[ ]action[ ]was[ ]rejected
    |Claude[ ]requested[ ]permissions | Permission[ ](?:to[ ]use|for[ ]this)[ ]
    |This[ ](?:Bash[ ])?command[ ](?:requires[ ]approval|contains[ ]multiple[ ]operations)
    |\[Operation[ ]Cancelled\][ ]Reason:[ ]User[ ](?:did[ ]not[ ]allow|denied)
    |Tool[ ]execution[ ](?:for[ ]\S+[ ])?(?:denied|blocked)
    )""",
    re.VERBOSE,
)
_OBJECTION = re.compile(
    r"""\s*(?:Error:[ ])?(?:The[ ]user[ ]|Commands?[ ]not[ ]executed|Permission[ ]for[ ]this[ ])[^\n]*?
    (?:the[ ]user[ ]said | reason[ ]for[ ]the[ ]rejection | with[ ]the[ ]following[ ](?:feedback|message)):
    (?P<reason>.*?)(?:\n+Note:[ ]The[ ]user's[ ]next[ ]message.*)?\Z""",
    re.VERBOSE | re.DOTALL,
)
_REFUSAL_IN_ERROR = re.compile(
    r"""requires?[ ](?:manual[ ]|explicit[ ]|user[ ])?(?:approval|confirmation) | was[ ]blocked\. | ^Blocked:
    |(?:denied|blocked|rejected)[ ]by[ ](?:the[ ]|a[ ]|your[ ])?(?:\w+[ ])?
        (?:user|hook|policy|sandbox|permission)
    |^PreToolUse:\S+[ ]hook | operation[ ]blocked[ ]by | has[ ]been[ ]denied | haven't[ ]granted
    |Path[ ]not[ ]in[ ]workspace | must[ ]be[ ]within[ ](?:one[ ]of[ ])?the[ ](?:workspace|root)
    |Command[ ]substitution[ ].*not[ ]allowed | ^Command[ ]contains[ ]""",
    re.VERBOSE | re.IGNORECASE,
)

_RETURNCODE = re.compile(
    r"(?:<exception>(?P<exception>.*?)</exception>\s*)?<returncode>(?P<code>-?\d{1,10})</returncode>\s*",
    re.DOTALL,
)
_TIMED_OUT = re.compile(r"The last command <command>.*?</command> (timed out[^\n]*)", re.DOTALL)
_CODEX_HEADER = re.compile(
    r"""(?:Command:[ ].*?\n(?=Chunk[ ]ID:|Wall[ ]time))?
    (?P<header>(?:(?:Chunk[ ]ID:|Wall[ ]time|Exit[ ]code:|Process[ ](?:exited|running)
        |Original[ ]token[ ]count:|Total[ ]output[ ]lines:|Script[ ](?:completed|failed|running|terminated)
    )[^\n]*\n)+)Output:\n?""",
    re.DOTALL | re.VERBOSE,
)
_CODEX_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,10})")
_CODEX_PROCESS = re.compile(r"running with (?:session|cell) ID (\S+)")
_CODEX_FAILURES = (
    "apply_patch verification failed",
    "failed to parse function arguments",
    "execution error:",
    "exec_command failed",
    "write_stdin failed",
    "unsupported call",
    "command timed out",
)
_CLAUDE_CODE = re.compile(r"(?:Error: )?Exit code:? (-?\d{1,10})(?:\n|\Z)")
_CLAUDE_ERROR = re.compile(r"<tool_use_error>(.*)</tool_use_error>\s*", re.DOTALL)
_GEMINI_OPENING = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.DOTALL)
_GEMINI_FOOTER = re.compile(r"(Error|Exit Code|Signal|Background PIDs|Process Group PGID): (.*)")
_OPENHANDS_NOTE = re.compile(
    r"\[(?:The command (?:completed|has no new|timed out)|Command finished|Current working|Python interp).*\]"
)
_STATED_CODE = re.compile(r"exit code (-?\d{1,10})")
_TRAILING_CODE = re.compile(r"\n*\(?(?:Command|Process) exited with code (-?\d{1,10})\)?\.?\s*\Z")
_CODE_KEYS = ("exit_code", "returncode", "exitCode", "return_code", "metadata.exit_code", "outcome.exit_code")


def from_mini(text: str) -> ToolResult | None:
    if match := _RETURNCODE.match(text):
        return mini_result(_tagged_output(text[match.end() :]), int(match["code"]), match["exception"] or "")
    if match := _TIMED_OUT.match(text):
        return ToolResult(f"{_tagged_output(text[match.end() :])}\nThe command {match[1]}", error=True)
    return None


def mini_result(output: str, code: int | None, exception: str) -> ToolResult:
    """Build a result from mini-swe-agent's output, exit code and exception message."""
    if not exception:
        return ToolResult(output, code)
    # Drop the start of a timeout's message, which quotes the `docker exec` line with its environment variables.
    _, timeout, duration = exception.rpartition("timed out after")
    return ToolResult(f"{output}\n{f'The command {timeout}{duration}' if timeout else exception}", error=True)


def _tagged_output(text: str) -> str:
    if not text.startswith("<output>") and "<output_head>" in text:
        return f"{_between(text, 'output_head')}\n[...]\n{_between(text, 'output_tail')}"
    return _between(text, "output") if "<output>" in text else text


def _between(text: str, tag: str) -> str:
    inner = text.partition(f"<{tag}>")[2]
    return inner.rpartition(f"</{tag}>")[0] or inner.removeprefix(f"</{tag}>")


def from_codex(text: str) -> ToolResult | None:
    match = _CODEX_HEADER.match(text)
    if not match:
        if text.startswith("aborted") or text.rstrip().endswith("aborted by user"):
            return ToolResult(text, finished=False)
        return ToolResult(text, error=True) if text.startswith(_CODEX_FAILURES) else None
    header, output = match["header"], text[match.end() :]
    if header.startswith("Script"):
        output = output.replace("Script error:\n", "", 1)
        if printed := from_json(output):
            return printed
    code, process = _CODEX_CODE.search(header), _CODEX_PROCESS.search(header)
    return ToolResult(
        output,
        int(code[1]) if code else None,
        error=header.startswith("Script failed") or output.startswith("command timed out"),
        finished=not process,
        process=process[1] if process else "",
    )


def from_claude(text: str) -> ToolResult | None:
    if match := _CLAUDE_CODE.match(text):
        return ToolResult(text[match.end() :], int(match[1]), error=int(match[1]) != 0)
    if match := _CLAUDE_ERROR.fullmatch(text):
        return ToolResult(match[1], error=True)
    if text.startswith(("Command running in background", "[Request interrupted by user")):
        return ToolResult(text, finished=False)
    return None


def from_gemini(text: str) -> ToolResult | None:
    opening = _GEMINI_OPENING.match(text)
    if not opening:
        return None
    lines = text[opening.end() :].rstrip().split("\n")
    footer: dict[str, str] = {}
    while len(lines) > 1 and (match := _GEMINI_FOOTER.fullmatch(lines[-1])) and match[1] not in footer:
        # Newer versions leave out the fields that are empty, so a last "Error: " may be the program's.
        if match[1] == "Error" and match[2] != "(none)":
            break
        footer[match[1]] = match[2]
        lines.pop()
    if not footer:
        return None
    output = "\n".join(lines).replace("\nStderr: ", "\n", 1).removeprefix("(empty)").removesuffix("(empty)")
    code = footer.get("Exit Code", "0")
    if footer.get("Signal", "(none)") not in ("(none)", "0") or not re.fullmatch(r"-?\d{1,10}", code):
        return ToolResult(output, error=True)
    return ToolResult(output, int(code))


def from_openhands(text: str) -> ToolResult | None:
    output, notes = text.rstrip(), ""
    while output.endswith("]") and _OPENHANDS_NOTE.fullmatch(last := output.rpartition("\n")[2]):
        output, notes = output.removesuffix(last).rstrip(), f"{last}\n{notes}"
    if not notes:
        return None
    code = _STATED_CODE.search(notes)
    return openhands_result(output, int(code[1]) if code else -1, notes)


def openhands_result(output: str, code: int | None, notes: str) -> ToolResult:
    """Build a result from an OpenHands observation. Exit code -1 means that the command has not finished."""
    if code != -1:
        return ToolResult(output, code)
    if "timed out" in notes:
        return ToolResult(f"{output}\nThe command timed out.", error=True, finished=False, process="terminal")
    return ToolResult(output, finished=False, process="terminal")


def from_json(text: str) -> ToolResult | None:
    fields = Fields(embedded(text))
    code = fields.integer(*_CODE_KEYS)
    process = fields.label("session_id") if fields.has("wall_time_seconds") else ""
    if code is None and not process:
        failed = fields.get("error") or fields.get("is_error") or fields.get("isError")
        return ToolResult(text, error=True) if failed else None
    streams = [
        fields.text("output", "aggregated_output", "stdout", "content", "result")
        or f"{fields.text('output_head')}\n{fields.text('output_tail')}".strip(),
        fields.text("stderr", "error"),
    ]
    output = "\n".join(filter(None, streams))
    if exception := fields.text("exception_info"):
        return mini_result(output, code, exception)
    timed_out = output.startswith("command timed out")
    return ToolResult(output, code, error=timed_out, finished=code is not None, process=process)


def _from_trailing_code(text: str) -> ToolResult | None:
    match = _TRAILING_CODE.search(text, max(0, len(text) - 60))
    return ToolResult(text[: match.start()], int(match[1])) if match else None


Wrapper = Callable[[str], ToolResult | None]
_WRAPPERS = (from_mini, from_codex, from_claude, from_gemini, from_openhands, from_json, _from_trailing_code)


def unwrap(content: object, *wrappers: Wrapper, error: bool = False) -> ToolResult:
    """Parse a tool's reply with the first of `wrappers` that matches. By default all known wrappers are tried."""
    text = plain_text(content)
    if not text and isinstance(content, dict) and content and "type" not in content:
        text = json.dumps(limit_depth(content), ensure_ascii=False)
    text = strip_markup(text)
    result = next(filter(None, (wrapper(text) for wrapper in wrappers or _WRAPPERS)), None) or ToolResult(text)
    return replace(result, error=True) if error else result
