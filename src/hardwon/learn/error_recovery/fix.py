"""`Fix`, a change that got past an error."""

from dataclasses import dataclass, field

from hardwon.core.evidence import Place
from hardwon.signals.error_parsing import Error, ErrorCategory


@dataclass(frozen=True, slots=True, kw_only=True)
class Fix:
    """A change that got past an error, worded as advice."""

    key: str
    """Identifies the fix across runs that did the same thing in different words."""
    advice: str
    """An imperative clause: "run `npm ci`"."""
    risk: str = ""
    """Why a person should approve it first. Empty if it is safe."""
    setup: str = ""
    """The commands to run before retrying."""
    is_other_way: bool = False
    """Whether it uses another command instead of the one that failed."""
    replaces: str = ""
    """The command that it replaces, if that would fail for any task."""
    is_obvious: bool = False
    """Whether any agent would find it at once, such as omitting a rejected flag or doing what the error says."""
    is_local: bool = False
    """Whether it involves an install or a path, and so may not apply in another environment."""
    needs_second_witness: bool = False
    """Whether one run is not enough to distinguish it from a slip, or from the task itself."""
    artifacts: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    """The words of the error that will be different next time."""
    places: tuple[Place, ...] = field(default=(), compare=False)
    """The steps that applied it, if those are not the successful attempt itself."""

    def then(self, other: "Fix") -> "Fix":
        """Return the fix that applies this one and then another."""
        return Fix(
            key=f"{self.key}+{other.key}",
            advice=f"{self.advice}, then {other.advice}",
            risk=self.risk or other.risk,
            setup=self.setup or other.setup,
            is_other_way=self.is_other_way or other.is_other_way,
            replaces=self.replaces or other.replaces,
            is_local=self.is_local or other.is_local,
            needs_second_witness=self.needs_second_witness or other.needs_second_witness,
            artifacts=self.artifacts + other.artifacts,
            places=self.places + other.places,
        )


def flaky(error: Error, risk: str = "") -> Fix:
    """Return the fix of retrying unchanged. It needs a second witness unless the error is transient by nature."""
    is_unsure = error.category is not ErrorCategory.TRANSIENT
    return Fix(key="flaky", advice="retry it unchanged, as it is flaky", risk=risk, needs_second_witness=is_unsure)
