"""One command of a shell step, or one tool call."""

from dataclasses import dataclass

from hardwon.core.evidence import Place
from hardwon.core.run import Run, Step
from hardwon.signals.errors import Error, Nature
from hardwon.signals.files import Touch
from hardwon.signals.programs import Invocation, Role
from hardwon.signals.verdict import State, Verdict


@dataclass(eq=False, slots=True)
class Act:
    """A `Timeline` fills it in, and nothing changes it afterwards."""

    index: int
    run: Run
    place: Place
    step: Step
    verdict: Verdict
    """On the whole step, since its commands share one output."""
    call: Invocation | None
    role: Role
    folder: str
    touches: tuple[Touch, ...] = ()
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
        return self.verdict.error if self.is_blamed else None

    @property
    def worked(self) -> bool:
        """It did its job. Tests that ran and failed did; a pass with no tests did not."""
        tally, error = self.verdict.tally, self.verdict.error
        if not self.took_effect or self.verdict.state is State.UNKNOWN:
            return False
        if tally and self.role in (Role.TEST, Role.RUN):
            raised_in_tests = error is not None and error.nature in (Nature.BUG, Nature.ASSERTION)
            return tally.ran or (tally.errors > 0 and raised_in_tests)
        if self.verdict.state is State.FAILED:
            return self.is_cleared
        if self.role is Role.TEST and self.call:
            is_asked_to_be_quiet = bool({"-q", "--quiet", "--silent"} & set(self.call.options))
            return (bool(self.step.observation.strip()) or is_asked_to_be_quiet) and not self.call.command.masked
        return not self.is_hidden
