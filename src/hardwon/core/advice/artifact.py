"""An artifact's advice: what a file, table or document gave to tasks, or lacked."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, runs
from hardwon.core.artifact import Use

_VERBS = {Use.RETURNED: "returned by a search"}


@dataclass(frozen=True, slots=True, kw_only=True)
class ArtifactAdvice:
    """Its counts are of runs, by `Use`."""

    artifact: str
    use: Use
    """The most that it was to any task."""
    contribution: str = ""
    """What is there: the symbols or columns that served, or a model's account. Without it the text is a bare count."""
    lacked: str = ""
    """What it was last searched for in vain."""
    lacked_for: str = ""
    """The title of the task that it last failed, where it is not known what was sought."""
    is_undone: bool = False
    """A person took back a change to it."""

    def text(self, counts: Counts) -> str:
        lack = self.lacked or (self.lacked_for and f"what “{self.lacked_for}” needed")
        if self.use is Use.LACKED:
            return f"`{self.artifact}` lacked {lack or 'what a task needed'}."
        gist = f" ({self.contribution})" if self.contribution else ""
        use = f"{_VERBS.get(self.use, self.use)} in {runs(counts.get(self.use, 1))}"
        undone = f"; a person undid the change in {runs(counts.get(Use.UNDONE, 1))}" if self.is_undone else ""
        return f"`{self.artifact}`{gist} was {use}{undone}.{f' It lacked {lack}.' if lack else ''}"

    def rule(self) -> str:
        return ""

    def quotes(self) -> Iterable[str]:
        """Its id, and the names that its descriptions give as code."""
        return [self.artifact, *self.contribution.split("`")[1::2], *self.lacked.split("`")[1::2]]
