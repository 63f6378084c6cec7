"""`AgentAction`, the unit that the learners analyse."""

from dataclasses import dataclass

from hardwon.core.evidence import Place
from hardwon.core.run import Run, Step
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.error_parsing import Error, ErrorCategory
from hardwon.signals.file_access import FileAccess
from hardwon.signals.step_result import StepResult, StepStatus


@dataclass(eq=False, slots=True)
class AgentAction:
    """One command of a shell step, or one tool call. A `Timeline` fills it in, and nothing changes it afterwards."""

    index: int
    run: Run
    place: Place
    step: Step
    result: StepResult
    """The result of the whole step, since its commands share one output."""
    call: Invocation | None
    purpose: CommandPurpose
    folder: str
    file_accesses: tuple[FileAccess, ...] = ()
    """The files that it read or changed, with paths relative to the project's root."""
    is_own: bool = False
    """Whether it runs code that the agent wrote."""
    source: str = ""
    """The agent's code, if `is_own`."""
    took_effect: bool = True
    """False if the action was skipped or had no effect, such as a command chained after one that failed."""
    is_blamed: bool = False
    """Whether this action caused its step's failure."""
    is_cleared: bool = False
    """Whether this action is known to have succeeded before its step failed."""
    is_hidden: bool = False
    """Whether its output went to a file, a filter or the background, so that the log does not show the result."""

    @property
    def error(self) -> Error | None:
        return self.result.error if self.is_blamed else None

    @property
    def worked(self) -> bool:
        """Whether the action did its job. Running tests that fail counts; a pass with no tests does not."""
        tally, error = self.result.tally, self.result.error
        if not self.took_effect or self.result.status is StepStatus.UNKNOWN:
            return False
        if tally and self.purpose in (CommandPurpose.TEST, CommandPurpose.RUN):
            raised_in_tests = error is not None and error.category in (ErrorCategory.BUG, ErrorCategory.ASSERTION)
            return tally.ran or (tally.errors > 0 and raised_in_tests)
        if self.result.status is StepStatus.FAILED:
            return self.is_cleared
        if self.purpose is CommandPurpose.TEST and self.call:
            is_asked_to_be_quiet = bool({"-q", "--quiet", "--silent"} & set(self.call.options))
            return (bool(self.step.observation.strip()) or is_asked_to_be_quiet) and not self.call.command.masked
        return not self.is_hidden
