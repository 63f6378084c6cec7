"""What got past an error."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Fix:
    key: str
    """The same for runs that did the same thing in other words."""
    advice: str
    """An imperative clause: "run `npm ci`"."""
    risk: str = ""
    """Why a person should approve it first."""
    is_local: bool = False
    """An install or a path, which may not hold in another environment."""
    needs_second_witness: bool = False
    """One run cannot tell it from a slip, or from the task itself."""
    lines: tuple[str, ...] = ()
    """For an edit of the agent's own script: the lines that it added. Those that witnesses share are advice."""
    artifacts: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    """Words of the error that will be different next time."""


FLAKY = Fix(key="flaky", advice="retry it unchanged; it is flaky")
