"""What to show a person of a step that failed."""

from hardwon.core.run import Step
from hardwon.signals.diagnostics import read_diagnostics
from hardwon.signals.errors import find_errors
from hardwon.signals.programs import invocations
from hardwon.signals.verdict import State, judge


def failure_of(step: Step, rule: str = "") -> str | None:
    """The error's line, which may be empty; None if the step did not fail. A pipe may have hidden its exit code.

    With a lint `rule`, what the linter says of that rule comes before any other error.
    """
    for found in read_diagnostics(step.observation) if rule else ():
        if found.rule == rule:
            return f"{found.message} ({rule})"
    verdict = judge(step, invocations(step.action) if step.action else [])
    if not (verdict.state is State.FAILED or step.exit_code or step.error):
        return None
    return next((error.line for error in verdict.errors or find_errors(step.observation)), "")
