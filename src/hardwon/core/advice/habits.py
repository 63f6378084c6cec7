"""A habit's advice: what a person keeps asking for, in their own words."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts


@dataclass(frozen=True, slots=True, kw_only=True)
class HabitAdvice:
    quotation: str
    """The user's most typical wording, with its condition if it has one."""
    rider: str
    """The clause of the quotation that asks for the habit. A request that contains it needs no reminder."""
    order: str = ""
    """The quotation's main request, to which `rider` is added, if any. The agent should not do it unasked."""
    option: str = ""
    """The command or tool, with its option, that satisfied the request, if one did."""

    def text(self, counts: Counts) -> str:
        often = f"In {counts['conversations']:,} conversations" if "conversations" in counts else "Repeatedly,"
        if self.order and not self.option:
            return f"{often} this user followed “{self.order}” with “{self.rider}”, so expect to do both."
        return f"{often} this user asked: {self._asked()}"

    def rule(self) -> str:
        if self.order and not self.option:
            return f"When asked “{self.order}”, also do this: “{self.rider}”."
        return f"Do it this way by default: {self._asked()}"

    def quotes(self) -> Iterable[str]:
        return (self.quotation,)

    def _asked(self) -> str:
        return f"“{self.quotation}”" + (f" (`{self.option}`)." if self.option else ".")
