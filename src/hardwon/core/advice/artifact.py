"""An artifact's advice: what a file, table or document gave to tasks, or lacked."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, runs
from hardwon.core.artifact import Use

_VERBS = {Use.RETURNED: "returned by a search"}


@dataclass(frozen=True, slots=True, kw_only=True)
class ArtifactAdvice:
    """How tasks used an artifact. Its counts are numbers of runs, keyed by `Use`."""

    artifact: str
    use: Use
    """The strongest use that any task made of it."""
    contribution: str = ""
    """The symbols or columns that were useful, or a model's description. Without it the text is only a count."""
    lacked: str = ""
    """What an agent last searched it for and did not find."""
    lacked_for: str = ""
    """The title of the last task for which it lacked something, if it is not known what."""
    is_undone: bool = False
    """Whether a person undid a change to it."""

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
        """Return the artifact's id, and the names that its descriptions give in backticks."""
        return [self.artifact, *self.contribution.split("`")[1::2], *self.lacked.split("`")[1::2]]
