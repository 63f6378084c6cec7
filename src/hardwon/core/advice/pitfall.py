"""A pitfall's advice: an error, and what gets past it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, worked_in


@dataclass(frozen=True, slots=True)
class AdvisedFix:
    key: str
    """The same for runs that did the same thing in other words."""
    text: str
    """An imperative clause: "run `npm ci`"."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PitfallAdvice:
    error: str
    fixes: tuple[AdvisedFix, ...] = ()
    """The best first."""

    def text(self, counts: Counts) -> str:
        fixes = " Or ".join(f"{fix.text} ({worked_in(counts, fix.key)})." for fix in self.fixes)
        return f"If you see `{self.error}`: {fixes or 'no known fix.'}"

    def rule(self) -> str:
        return f"If you see `{self.error}`: {self.fixes[0].text}." if self.fixes else ""

    def quotes(self) -> Iterable[str]:
        return [self.error, *(code for fix in self.fixes for code in re.findall("`([^`]+)`", fix.text))]
