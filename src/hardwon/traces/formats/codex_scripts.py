"""Read the scripts of Codex's code mode, in which one `exec` call is JavaScript that calls the real tools."""

import re
import shlex
from dataclasses import replace

from hardwon.signals.tool_classification import is_own_tool
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult

_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\$]|\\.|\$(?!\{))*`"""
_TOOL_CALL = re.compile(rf"""\btools\.(\w+)\(\s*((?:{_STRING}|[^()"'`])*)""", re.DOTALL)
_PROPERTY = re.compile(rf"""["']?\b(\w++)["']?\s*:\s*({_STRING}|\d+)\s*(?=[,}}])|{_STRING}""", re.DOTALL)
_LITERAL = re.compile(_STRING, re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def is_script(call: Call) -> bool:
    return call.tool == "exec" and isinstance(call.arguments.get("input"), str)


class Script:
    """A code-mode script, whose call is rewritten to show the commands that it ran.

    The commands come from Codex's reports of what ran, or else from parsing the script's source.
    """

    def __init__(self, call: Call) -> None:
        self.call = call
        self.source_calls = _calls_in(call.arguments["input"])
        are_own = [is_own_tool(tool) for tool, _ in _TOOL_CALL.findall(call.arguments["input"])]
        self._calls_hardwon = any(are_own)
        call.serves_hardwon = any(are_own) and all(are_own)
        self._ran: list[Call] = []
        self._shown: ToolResult | None = None
        self._rewrite_call()

    def awaits(self, ran: Call) -> bool:
        """Return whether the script is unfinished and contains this command more often than it was reported."""
        in_source = sum(call.action == ran.action for call in self.source_calls)
        return not self.call.is_finished and in_source > sum(call.action == ran.action for call in self._ran)

    def add(self, ran: Call) -> None:
        """Add a call that Codex reported as having run."""
        self._ran.append(ran)
        self._rewrite_call()
        if self._shown:
            self.call.result = self.result_from(replace(self._shown, finished=True))

    def result_from(self, shown: ToolResult) -> ToolResult:
        """Return the script's result, combining what it printed with the results of the calls that it ran.

        A script need not print exit codes, or anything at all.
        """
        self._shown = shown
        if self._calls_hardwon:  # hardwon's output cannot be separated from the rest.
            shown = replace(shown, output="")
        results = [call.result for call in self._ran if call.result]
        if not results:
            return shown
        outputs = [result.output.rstrip("\n") for result in results] + [shown.output] * shown.error
        codes = [result.exit_code for result in results if result.exit_code is not None]
        return ToolResult(
            "\n".join(filter(None, outputs)),
            next(filter(None, codes), 0 if codes and not shown.error else None),
            error=shown.error or any(result.error for result in results),
            refused=replace(shown, exit_code=None).is_refusal() or any(result.refused for result in results),
            finished=shown.finished and all(result.finished for result in results),
            process=shown.process,
        )

    def _rewrite_call(self) -> None:
        """Rewrite the script's call as its only inner call, or as a shell script of all of them."""
        calls = self._ran if len(self._ran) > len(self.source_calls) else self.source_calls
        call = self.call
        if len(calls) == 1:
            only = calls[0]
            call.tool = "exec" if only.action else only.tool
            call.action, call.arguments, call.cwd, call.polls = (
                only.action,
                only.arguments,
                only.cwd,
                only.polls,
            )
        elif lines := [line for each in calls if (line := _as_shell(each, calls[0].cwd))]:
            call.tool, call.action, call.arguments, call.cwd = "exec", "\n".join(lines), {}, calls[0].cwd


def _as_shell(call: Call, cwd: str) -> str:
    if call.tool == "apply_patch":
        return f"apply_patch <<'PATCH'\n{str(call.arguments.get('input', '')).rstrip()}\nPATCH"
    if call.action and call.cwd and call.cwd != cwd:
        return f"(cd {shlex.quote(call.cwd)} && {call.action})"
    return call.action


def _calls_in(source: str) -> list[Call]:
    """Return the calls in a script that have literal arguments. Computed ones are known only once they have run."""
    calls = []
    for tool, given in _TOOL_CALL.findall(source):
        if tool == "apply_patch":
            literals = map(_decode_literal, _LITERAL.findall(given) or _LITERAL.findall(source))
            patch = next((text for text in literals if text.lstrip().startswith("*** Begin Patch")), "")
            arguments = {"input": patch} if patch else {}
        else:
            arguments = {name: _decode_literal(value) for name, value in _PROPERTY.findall(given) if name}
        call = Call.of(tool, arguments)
        if arguments and call.polls != "terminal" and not call.is_own:
            calls.append(call)
    return calls


def _decode_literal(literal: str) -> str:
    """Decode a JavaScript string or number literal."""
    if literal.isdigit():
        return literal
    text = _ESCAPE.sub(_unescaped, literal[1:-1])
    # JavaScript escapes a character beyond the basic plane as two halves, which this joins.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[3], escape[3])
