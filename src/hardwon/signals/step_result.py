"""Decide whether a step failed.

The exit code alone is not enough: a pipe hides it, and grep exits with 1 when nothing matches.
"""

import json
import posixpath
import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.lazy_regex import regex
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.database_errors import database_error, is_wrapped_error
from hardwon.signals.error_parsing import Error, ErrorCategory, find_errors, find_rejection, has_error_line, read_error
from hardwon.signals.error_patterns import CANCELLED, REFUSAL
from hardwon.signals.pass_fail_counts import Tally, read_tally
from hardwon.signals.tool_classification import ToolPurpose, purpose_of
from hardwon.signals.toolchains import PLAIN_TOOLS, READERS

if TYPE_CHECKING:
    from hardwon.core.run import Step


class StepStatus(Enum):
    PASSED = auto()
    FAILED = auto()
    REFUSED = auto()
    UNKNOWN = auto()


class StepResult(NamedTuple):
    """A step's status, with the errors and test totals in its output."""

    status: StepStatus
    errors: Sequence[Error] = ()
    """The errors, the likeliest cause first."""
    tally: Tally | None = None

    @property
    def error(self) -> Error | None:
        return self.errors[0] if self.errors else None


_TIMEOUT = regex(r"\b(command|process)\b.{0,2000}?\btimed out\b", re.IGNORECASE | re.DOTALL)
_TIMEOUT_STATUS = 124
_BAD_OPTION = regex(r"(illegal|invalid|unrecognized|unknown) (option|flag)|invalid command code|extra characters at")
_QUERY = regex(r"[\s(]*(select|with|insert|update|delete)\s", re.IGNORECASE)
_TOOL_ERROR = regex(r"\W{0,3}(MCP )?(\w*(error|exception)|failed|fatal|traceback)\b(?!s)", re.IGNORECASE)
# A refusal is short. In a longer output, the same words more likely come from a file or a test.
_MAX_REFUSAL_LENGTH = 600
_SHORT_ERROR_LINES = 5


def judge_step(step: "Step", calls: Sequence[Invocation]) -> StepResult:
    """Return the result of a step, given the commands that it ran."""
    if step.refused:
        return StepResult(StepStatus.REFUSED)
    if timed_out(step) and (error := timeout_error(calls)):
        return StepResult(StepStatus.FAILED, [error])
    if not step.finished or was_cancelled(step):
        return StepResult(StepStatus.UNKNOWN)
    result = _judge_shell(step, calls) if step.action else _judge_tool(step)
    if result.status is StepStatus.FAILED and (
        any(error.category is ErrorCategory.REFUSAL for error in result.errors)
        or (len(step.observation) < _MAX_REFUSAL_LENGTH and REFUSAL.search(step.observation))
    ):
        return StepResult(StepStatus.REFUSED)
    return result


def was_cancelled(step: "Step") -> bool:
    """Return whether the harness cancelled a call, for example because another call in its batch failed."""
    return bool(CANCELLED.match(step.observation))


def timed_out(step: "Step") -> bool:
    if step.exit_code == _TIMEOUT_STATUS:
        return True
    return step.error and not step.exit_code and bool(_TIMEOUT.search(step.observation))


def timeout_error(calls: Sequence[Invocation]) -> Error | None:
    """Return an error for a time-out, named after the program that hung, since there is no message."""
    hung = next(
        (call for call in reversed(calls) if call.purpose not in (CommandPurpose.LOOK, CommandPurpose.FILE)), None
    )
    if hung is None:
        return None
    name = posixpath.basename(hung.program)
    return Error(f"{name} timed out", f"{name.lower()} timed out", ErrorCategory.TRANSIENT, frozenset())


def _judge_shell(step: "Step", calls: Sequence[Invocation]) -> StepResult:
    flagged = step.error or bool(step.exit_code)
    if step.exit_code is None and _QUERY.match(step.action) and (message := tool_error(step.observation)):
        return StepResult(StepStatus.FAILED, find_errors(message))
    working = [call for call in calls if call.purpose not in (CommandPurpose.LOOK, CommandPurpose.FILE)]
    if not working:
        return _judge_look_or_file_step(step, calls, flagged)

    tally = read_tally(step.observation)
    if not tally and (rejection := _rejection(step, calls)):
        return StepResult(StepStatus.FAILED, [rejection])
    if tally and tally.is_green and not flagged:
        return StepResult(StepStatus.PASSED, tally=tally)
    failed = (
        flagged
        or bool(tally and (tally.failed or tally.errors))
        or (not tally and _failed_before_totals(step, working))
    )
    errors = find_errors(step.observation, failed=failed)
    if step.exit_code == 0 and not failed and not any(call.command.masked for call in working):
        # The exit code is the program's own, so only a missing dependency or a traceback overrides it.
        errors = [error for error in errors if error.category is ErrorCategory.MISSING or len(error.files) > 1]
    if failed or errors:
        return StepResult(StepStatus.FAILED, errors, tally)
    silent = step.exit_code is None and not step.observation
    return StepResult(StepStatus.UNKNOWN if silent else StepStatus.PASSED, tally=tally)


def _rejection(step: "Step", calls: Sequence[Invocation]) -> Error | None:
    """Return the error that rejected the command line, unless an unmasked exit code of 0 shows success."""
    is_sure = step.exit_code == 0 and not any(call.command.masked for call in calls)
    return None if is_sure else find_rejection(step.observation)


def _failed_before_totals(step: "Step", working: Sequence[Invocation]) -> bool:
    """Return whether a test runner with an unknown exit code printed a short error in place of its totals."""
    runner = working[-1]
    is_unseen = runner.command.masked or step.exit_code is None
    is_short = step.observation.count("\n") < _SHORT_ERROR_LINES
    return runner.purpose is CommandPurpose.TEST and is_unseen and is_short and has_error_line(step.observation)


def _judge_look_or_file_step(step: "Step", calls: Sequence[Invocation], flagged: bool) -> StepResult:
    """Judge a step whose commands only look things up or change files.

    Its output may be a file's content, including text that looks like errors, so only the commands' own errors count.
    """
    tools = {call.tool for call in calls}
    names = {tool.lower() for tool in tools}
    may_be_a_file = not flagged and any(call.tool in READERS and not call.command.piped for call in calls)
    if not may_be_a_file and (rejection := _rejection(step, calls)):
        return StepResult(StepStatus.FAILED, [rejection])
    is_git_broken = "git" in tools and step.observation.startswith(("fatal: ", "error: "))
    if flagged and (is_git_broken or not tools & (PLAIN_TOOLS | {"git"})):
        return StepResult(StepStatus.FAILED, find_errors(step.observation))  # `docker ps` reads no file.
    for line in step.observation[:300].splitlines()[:2]:
        if _BAD_OPTION.search(line) and line.split(":")[0] in tools:
            return StepResult(StepStatus.FAILED, [read_error(line)])
        if "not " in line and (error := read_error(line)).category is ErrorCategory.MISSING and error.subjects & names:
            return StepResult(StepStatus.FAILED, [error])
    if flagged and any(call.purpose is CommandPurpose.FILE for call in calls):
        return StepResult(StepStatus.FAILED)
    return StepResult(StepStatus.UNKNOWN if flagged else StepStatus.PASSED)


def _judge_tool(step: "Step") -> StepResult:
    purpose = purpose_of(step)
    message = tool_error(step.observation) if purpose is ToolPurpose.SERVICE else _reported_error(step.observation)
    if not (step.error or step.exit_code or (message and purpose is not ToolPurpose.READ)):
        return StepResult(StepStatus.PASSED)
    # The errors of an agent's own tools are about their protocol, not about the project.
    return StepResult(
        StepStatus.FAILED, find_errors(message or step.observation) if purpose is ToolPurpose.SERVICE else ()
    )


def tool_error(output: str) -> str:
    """Return the message of a tool result that reports an error, in text or in JSON, or else ""."""
    return database_error(output) or _reported_error(output) or (output if is_wrapped_error(output) else "")


def _reported_error(output: str) -> str:
    if _TOOL_ERROR.match(output) and not output.lstrip().startswith(("{", "[")):
        # What exactly was wrong may follow as indented JSON.
        return " ".join(output.split()) if output.partition("\n")[0].endswith(("[", "{")) else output
    if not output.lstrip().startswith("{") or not re.search(r'"(errors?|success|ok)"', output):
        return ""
    try:
        result = json.loads(output)
    except (ValueError, RecursionError):
        # Truncated, or not JSON after all, so there is no error to extract.
        return ""
    error = result.get("error") or result.get("errors")
    if result.get("status") == "error" or result.get("success") is False or result.get("ok") is False:
        error = result.get("message") or error
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict):
        error = error.get("message") or error.get("code")
    return error if isinstance(error, str) else ""
