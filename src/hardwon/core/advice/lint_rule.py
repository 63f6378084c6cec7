"""A lint rule's advice: what the linter says, and what satisfies it."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts


@dataclass(frozen=True, slots=True, kw_only=True)
class LintRuleAdvice:
    rule_id: str
    message: str
    """In general form, with a gap for what varies."""
    trigger: str = ""
    """The code at which the rule usually fires."""
    avoid: str = ""
    write: str = ""
    """The code that satisfied it: in place of `avoid`, or else added."""
    suppression: str = ""
    """How the project marks an exception."""

    def text(self, counts: Counts) -> str:
        return self.rule()

    def rule(self) -> str:
        where = f" on `{self.trigger}`" if self.trigger else ""
        return f'Lint fails{where} with "{self.message}" ({self.rule_id}). {self.remedy}'.rstrip()

    @property
    def remedy(self) -> str:
        """What satisfied the rule. Empty where its message is all that there is to say."""
        sentences = []
        if self.write:
            sentences.append(f"Write `{self.write}`{f', not `{self.avoid}`' if self.avoid else ''}.")
        if self.suppression:
            sentences.append(f"Only if deliberate, add `{self.suppression}`.")
        return " ".join(sentences)

    def quotes(self) -> Iterable[str]:
        # The code is the language's own, and erasing it would garble every run that has it.
        return [self.message]
