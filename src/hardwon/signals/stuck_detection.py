"""Detect from its latest steps that an agent is failing repeatedly or going in circles."""

from collections.abc import Sequence
from typing import NamedTuple

from hardwon.core.hashing import digest
from hardwon.core.lazy_regex import regex
from hardwon.core.lesson import Struggle

WINDOW = 8
"""How many of the latest steps are examined. A caller need keep no more."""
# Twice is an ordinary second try.
_MIN_REPEATS = 3
# Room for an edit between each two failures.
_FAILURE_WINDOW = 2 * _MIN_REPEATS
# Addresses and timings, which vary between runs of the same tests. The pattern starts with a digit because `re` finds
# that three times as fast.
_VARYING_NUMBER = regex(r"\d(?:(?<=0)x[0-9a-f]+|(?<!\d\d)\d*+(?:[.:]\d[\d.:]*| ?m?s\b))")


class StepFingerprint(NamedTuple):
    """A hash of a step's call and output, and whether it failed. It holds none of the step's text."""

    mark: str
    failed: bool


def step_fingerprint(call: str, output: str, *, failed: bool) -> StepFingerprint:
    """Return a step's fingerprint. `call` is the command, or the tool with its arguments."""
    return StepFingerprint(digest(*call.split(), "→", _VARYING_NUMBER.sub("", output)), failed)


def detect_struggle(steps: Sequence[StepFingerprint]) -> Struggle | None:
    """Return how the agent is stuck at its latest step, or None if it is not."""
    if steps and steps[-1].failed and sum(earlier.failed for earlier in steps[-_FAILURE_WINDOW:]) >= _MIN_REPEATS:
        return Struggle.FAILING
    return Struggle.CIRCLING if steps and steps[-WINDOW:].count(steps[-1]) >= _MIN_REPEATS else None
