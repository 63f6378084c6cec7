"""What got past an error."""

from dataclasses import dataclass, field

from hardwon.core.evidence import Place
from hardwon.signals.error_parsing import Error, ErrorCategory


@dataclass(frozen=True, slots=True, kw_only=True)
class Fix:
    key: str
    """The same for runs that did the same thing in other words."""
    advice: str
    """An imperative clause: "run `npm ci`"."""
    risk: str = ""
    """Why a person should approve it first."""
    setup: str = ""
    """The commands that it runs beforehand."""
    is_other_way: bool = False
    """It gives up the command that failed."""
    replaces: str = ""
    """That command, if it would fail for any task."""
    is_obvious: bool = False
    """Any agent finds it at once, as when it only leaves out what was refused, or does what the error says."""
    is_local: bool = False
    """An install or a path, which may not hold in another environment."""
    needs_second_witness: bool = False
    """One run cannot tell it from a slip, or from the task itself."""
    artifacts: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    """Words of the error that will be different next time."""
    places: tuple[Place, ...] = field(default=(), compare=False)
    """The steps that made it, where those are not the attempt that got through."""

    def then(self, other: "Fix") -> "Fix":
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
    """One lucky retry proves flakiness only of an error that is transient by nature."""
    is_unsure = error.nature is not ErrorCategory.TRANSIENT
    return Fix(key="flaky", advice="retry it unchanged, as it is flaky", risk=risk, needs_second_witness=is_unsure)
