"""One command of a shell step, or one tool call."""

from dataclasses import dataclass

from hardwon.core.evidence import Place
from hardwon.core.run import Run, Step
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.error_parsing import Error, ErrorCategory
from hardwon.signals.file_access import FileAccess
from hardwon.signals.step_result import StepResult, StepStatus


@dataclass(eq=False, slots=True)
class AgentAction:
    """A `Timeline` fills it in, and nothing changes it afterwards."""

    index: int
    run: Run
    place: Place
    step: Step
    result: StepResult
    """On the whole step, since its commands share one output."""
    call: Invocation | None
    role: CommandPurpose
    folder: str
    file_accesses: tuple[FileAccess, ...] = ()
    """With paths as seen from the project's root."""
    is_own: bool = False
    """It runs code that the agent wrote."""
    source: str = ""
    """That code."""
    took_effect: bool = True
    is_blamed: bool = False
    """Its step's failure is its own."""
    is_cleared: bool = False
    """Its step's failure is known to have come after it."""
    is_hidden: bool = False
    """Its result went to a file, a filter or the background, so that the log does not show it."""

    @property
    def error(self) -> Error | None:
        return self.result.error if self.is_blamed else None

    @property
    def worked(self) -> bool:
        """It did its job. Tests that ran and failed did; a pass with no tests did not."""
        tally, error = self.result.tally, self.result.error
        if not self.took_effect or self.result.state is StepStatus.UNKNOWN:
            return False
        if tally and self.role in (CommandPurpose.TEST, CommandPurpose.RUN):
            raised_in_tests = error is not None and error.nature in (ErrorCategory.BUG, ErrorCategory.ASSERTION)
            return tally.ran or (tally.errors > 0 and raised_in_tests)
        if self.result.state is StepStatus.FAILED:
            return self.is_cleared
        if self.role is CommandPurpose.TEST and self.call:
            is_asked_to_be_quiet = bool({"-q", "--quiet", "--silent"} & set(self.call.options))
            return (bool(self.step.observation.strip()) or is_asked_to_be_quiet) and not self.call.command.masked
        return not self.is_hidden
