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

_TAILS = (0.025, 0.975)
_Z = NormalDist().inv_cdf(_TAILS[1])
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
        worth = min(value * (1 - value) / variance, n) if variance else n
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
    ends = _ends(_resampled(sums, sizes, seed=0)) if groups >= _GROUPS_FOR_BOOTSTRAP else (None, None)
    return Estimate(float(sums.sum()) / n, *ends, n, groups)


def difference(first: Observations, second: Observations) -> Estimate:
    """The mean of the first less that of the second, for two arms that share no group."""
    arms = _grouped(first), _grouped(second)
    n, groups = sum(int(sizes.sum()) for _, sizes in arms), [len(sizes) for _, sizes in arms]
    if not all(groups):
        return Estimate(n=n, groups=sum(groups))
    one, other = (float(sums.sum() / sizes.sum()) for sums, sizes in arms)
    if min(groups) < _GROUPS_FOR_BOOTSTRAP:
        return Estimate(one - other, n=n, groups=sum(groups))
    return Estimate(one - other, *_ends(_resampled(*arms[0], seed=0) - _resampled(*arms[1], seed=1)), n, sum(groups))


def _grouped(observations: Observations) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each group's sum and size, in an order that does not depend on theirs."""
    groups: dict[Hashable, tuple[float, int]] = {}
    for group, value in observations:
        total, size = groups.get(group, (0, 0))
        groups[group] = total + value, size + 1
    table = np.array(sorted(groups.values()), dtype=np.float64).reshape(-1, 2)
    return table[:, 0], table[:, 1]


def _resampled(sums: NDArray[np.float64], sizes: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    chance = np.random.default_rng(seed)
    draws = (chance.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    return np.array([sums[drawn].sum() / sizes[drawn].sum() for drawn in draws])


def _ends(means: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.quantile(means, _TAILS)
    return float(low), float(high)
