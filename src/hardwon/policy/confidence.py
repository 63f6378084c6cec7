"""How far a record is believed, going by its evidence."""

from collections.abc import Sequence

from hardwon.core.evidence import Evidence
from hardwon.core.run import Outcome

PROVEN = 0.9
"""Seen in a run that a grade or its tests showed to be a success."""
OBSERVED = 0.7
"""Seen to happen, in a run whose outcome does not vouch for it."""
INFERRED = 0.4
# Only a person makes a record certain.
_CEILING = 0.99
# The share of the remaining doubt that is left after each further witness.
_DOUBT_LEFT = 0.8


def confidence(support: Sequence[Evidence]) -> float:
    first = PROVEN if any(evidence.outcome is Outcome.SUCCESS for evidence in support) else OBSERVED
    further = len({evidence.witness for evidence in support}) - 1
    return round(min(1 - (1 - first) * _DOUBT_LEFT**further, _CEILING), 2)
