"""A pitfall's advice: an error, and what gets past it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, worked_in

# When the failing command is shown, the beginning of its error is enough to identify it.
_MAX_ERROR_LENGTH = 80


@dataclass(frozen=True, slots=True)
class AdvisedFix:
    """One way to get past a pitfall's error."""

    key: str
    """Identifies the fix. It is the same for runs that did the same thing in other words."""
    text: str
    """An imperative clause: "run `npm ci`"."""
    environment: str = ""
    """The one environment in which it was seen, if it may not hold in another."""
    next_error: str = ""
    """The error that has always followed this fix, if any."""

    def sentence(self, counts: Counts) -> str:
        notes = (
            worked_in(counts, self.key),
            self.environment and f"seen in {self.environment}",
            self.next_error and f"it led to `{self.next_error}`",
        )
        return f"{self.text} ({'; '.join(filter(None, notes))})."


@dataclass(frozen=True, slots=True, kw_only=True)
class PitfallAdvice:
    error: str
    """The error's message. Empty if `form` is a path that does not exist."""
    form: str = ""
    """The command that fails, if the failure can be predicted from the command."""
    machine: str = ""
    """The only machine on which the error is known to occur, if there is just one."""
    fixes: tuple[AdvisedFix, ...] = ()
    """The known fixes, best first."""

    def text(self, counts: Counts) -> str:
        return f"{self._opening}: {' Or '.join(fix.sentence(counts) for fix in self.fixes) or 'no known fix.'}"

    def rule(self) -> str:
        return f"{self._opening}: {self.fixes[0].text}." if self.fixes else ""

    def quotes(self) -> Iterable[str]:
        codes = (code for fix in self.fixes for code in re.findall("`([^`]+)`", fix.text))
        return [*filter(None, [self.error]), *codes]

    @property
    def _opening(self) -> str:
        place = f"on {self.machine}" if self.machine else "here"
        if not self.error:
            return f"There is no `{self.form}`"
        if not self.form:
            return f"If you see `{self.error}`{f' {place}' if self.machine else ''}"
        error = (
            self.error
            if len(self.error) <= _MAX_ERROR_LENGTH
            else f"{self.error[:_MAX_ERROR_LENGTH].rpartition(' ')[0]} …"
        )
        return f"`{self.form}` fails {place} (`{error}`)"
