"""Whether an agent fails repeatedly or goes in circles, going by its latest steps."""

from collections.abc import Sequence
from typing import NamedTuple

from hardwon.core.hashing import digest
from hardwon.core.lazy_regex import regex
from hardwon.core.lesson import Struggle

WINDOW = 8
"""How many moves count. A caller need keep no more."""
# Twice is an ordinary second try.
_TIMES = 3
# Room for an edit between each two failures.
_FAILURE_WINDOW = 2 * _TIMES
# A run of the same tests differs in these from one time to the next. `re` finds a leading digit three times as fast.
_INCIDENTAL = regex(r"\d(?:(?<=0)x[0-9a-f]+|(?<!\d\d)\d*+(?:[.:]\d[\d.:]*| ?m?s\b))")


class StepFingerprint(NamedTuple):
    """A step, reduced to what tells whether it got anywhere. It holds none of the step's text."""

    mark: str
    failed: bool


def step_fingerprint(call: str, output: str, *, failed: bool) -> StepFingerprint:
    """`call` is the command, or the tool with its arguments."""
    return StepFingerprint(digest(*call.split(), "→", _INCIDENTAL.sub("", output)), failed)


def detect_struggle(moves: Sequence[StepFingerprint]) -> Struggle | None:
    """How the agent is stuck at the last of its moves, if it is."""
    if moves and moves[-1].failed and sum(earlier.failed for earlier in moves[-_FAILURE_WINDOW:]) >= _TIMES:
        return Struggle.FAILING
    return Struggle.CIRCLING if moves and moves[-WINDOW:].count(moves[-1]) >= _TIMES else None
