"""A lint rule's advice: what the linter says, and what satisfies it."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts


@dataclass(frozen=True, slots=True, kw_only=True)
class LintRuleAdvice:
    rule_id: str
    message: str
    """The linter's message in general form, with a gap for the part that varies."""
    trigger: str = ""
    """The code at which the rule usually fires."""
    avoid: str = ""
    write: str = ""
    """The code that satisfied the rule, either in place of `avoid` or as an addition."""
    suppression: str = ""
    """The comment or attribute with which the project suppresses the rule."""

    def text(self, counts: Counts) -> str:
        return self.rule()

    def rule(self) -> str:
        where = f" on `{self.trigger}`" if self.trigger else ""
        return f'Lint fails{where} with "{self.message}" ({self.rule_id}). {self.remedy}'.rstrip()

    @property
    def remedy(self) -> str:
        """A description of what satisfied the rule. Empty if the linter's message says it all."""
        sentences = []
        if self.write:
            sentences.append(f"Write `{self.write}`{f', not `{self.avoid}`' if self.avoid else ''}.")
        if self.suppression:
            sentences.append(f"Only if deliberate, add `{self.suppression}`.")
        return " ".join(sentences)

    def quotes(self) -> Iterable[str]:
        # The code is generic to the language, and erasing it would garble every run that contains it.
        return [self.message]
