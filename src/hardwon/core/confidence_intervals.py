"""Figures with their n and a 95% interval.

Each observation comes with its group, such as its task or conversation. Groups are taken to be independent, and the
observations within one are not.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Observations = Iterable[tuple[Hashable, float]]

_Z = NormalDist().inv_cdf(0.975)
# With fewer groups than these, how far they differ is itself a guess.
_GROUPS_FOR_SPREAD = 10
# Resampling fewer groups than these gives an interval that is far too narrow.
_GROUPS_FOR_BOOTSTRAP = 5
# Enough to fix the ends of an interval to about a thirtieth of its width.
_RESAMPLES = 2000


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float | None = None
    """None with no observations."""
    low: float | None = None
    high: float | None = None
    """Both None with too few groups."""
    n: int = 0
    groups: int = 0

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)

    def cells(self, style: str) -> tuple[str, str, str]:
        """The value, the interval and the n as text. `style` is a format such as `.0%`."""
        value = "-" if self.value is None else format(self.value, style)
        interval = "" if self.low is None else f"{self.low:{style}} to {self.high:{style}}"
        return value, interval, f"{self.n:,}"


def share(observations: Observations) -> Estimate:
    """Of the observations that are true: Wilson's interval, for the number of independent ones that they are worth."""
    hits, sizes = _grouped(observations)
    n, groups = int(sizes.sum()), len(sizes)
    if not n:
        return Estimate()
    value = float(hits.sum()) / n
    # What they are worth if the members of a group always agree.
    worth = n**2 / float(sizes @ sizes)
    if groups >= _GROUPS_FOR_SPREAD and 0 < value < 1:
        variance = float(((hits - value * sizes) ** 2).sum()) / n**2 * groups / (groups - 1)
        shown = value * (1 - value) / variance * (_Z / _student(groups)) ** 2 if variance else n
        worth = min(max(shown, worth), n)
    pull = _Z**2 / worth
    middle, reach = value + pull / 2, _Z * math.sqrt((value * (1 - value) + pull / 4) / worth)
    low, high = ((middle + sign * reach) / (1 + pull) for sign in (-1, 1))
    return Estimate(value, min(max(low, 0), value), max(min(high, 1), value), n, groups)


def mean(observations: Observations) -> Estimate:
    """With a bootstrap over groups. Of each task's difference between two arms, this is the paired comparison."""
    sums, sizes = _grouped(observations)
    n, groups = int(sizes.sum()), len(sizes)
    if not n:
        return Estimate()
    low, high = _bootstrap(sums, sizes) if groups >= _GROUPS_FOR_BOOTSTRAP else (None, None)
    return Estimate(float(sums.sum()) / n, low, high, n, groups)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The first less the second, for two arms that share no group. Their intervals combine by Newcombe's rule."""
    n, groups = first.n + second.n, first.groups + second.groups
    if first.value is None or second.value is None:
        return Estimate(n=n, groups=groups)
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Estimate(value, n=n, groups=groups)
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - below, value + above, n, groups)


def _grouped(observations: Observations) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each group's sum and size, in an order that does not depend on theirs."""
    groups: dict[Hashable, tuple[float, int]] = {}
    for group, value in observations:
        total, size = groups.get(group, (0, 0))
        groups[group] = total + value, size + 1
    table = np.array(sorted(groups.values()), dtype=np.float64).reshape(-1, 2)
    return table[:, 0], table[:, 1]


def _bootstrap(sums: NDArray[np.float64], sizes: NDArray[np.float64]) -> tuple[float, float]:
    """The expanded percentile interval. With five groups, the plain one misses the truth one time in six."""
    groups, chance = len(sums), np.random.default_rng(0)
    tail = NormalDist().cdf(-_student(groups) * math.sqrt(groups / (groups - 1)))
    draws = (chance.integers(groups, size=groups) for _ in range(_RESAMPLES))
    low, high = np.quantile([sums[drawn].sum() / sizes[drawn].sum() for drawn in draws], (tail, 1 - tail))
    return float(low), float(high)


def _student(groups: int) -> float:
    """Student's t in place of `_Z`, by Fisher's series: within 2% from five groups on, and scipy is only an extra."""
    freedom = groups - 1
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
