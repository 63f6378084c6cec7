"""Summarise a failed step in one line for the user."""

from hardwon.core.run import Step
from hardwon.signals.command_classification import invocations
from hardwon.signals.error_parsing import find_errors
from hardwon.signals.lint_diagnostics import read_diagnostics
from hardwon.signals.step_result import StepStatus, judge_step


def failure_of(step: Step, rule: str = "") -> str | None:
    """Return a failed step's error line, which may be empty, or None if the step did not fail.

    The output is checked too, since a pipe may have hidden the exit code. If a lint `rule` is given, the linter's
    message for that rule takes precedence over other errors.
    """
    for found in read_diagnostics(step.observation) if rule else ():
        if found.rule == rule:
            return f"{found.message} ({rule})"
    result = judge_step(step, invocations(step.action) if step.action else [])
    if not (result.status is StepStatus.FAILED or step.exit_code or step.error):
        return None
    return next((error.line for error in result.errors or find_errors(step.observation)), "")
