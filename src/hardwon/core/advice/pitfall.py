"""A pitfall's advice: an error, and what gets past it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, worked_in

# Beside the command that fails, the beginning of its error is enough to know it by.
_BRIEF_ERROR = 80


@dataclass(frozen=True, slots=True)
class AdvisedFix:
    key: str
    """The same for runs that did the same thing in other words."""
    text: str
    """An imperative clause: "run `npm ci`"."""
    environment: str = ""
    """The one environment in which it was seen, if it may not hold in another."""
    next_error: str = ""
    """What it has always led to."""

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
    """Empty if `form` is a path that does not exist."""
    form: str = ""
    """The command that fails, where that is known before it is run."""
    machine: str = ""
    """The only machine of which this is known."""
    fixes: tuple[AdvisedFix, ...] = ()
    """The best first."""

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
        error = self.error if len(self.error) <= _BRIEF_ERROR else f"{self.error[:_BRIEF_ERROR].rpartition(' ')[0]} …"
        return f"`{self.form}` fails {place} (`{error}`)"
