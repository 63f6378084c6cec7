"""Compute shares, means and differences with 95% confidence intervals.

Each observation belongs to a group, such as its task or conversation. Groups are assumed to be independent, but the
observations within a group are not.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Observations = Iterable[tuple[Hashable, float]]

_Z = NormalDist().inv_cdf(0.975)
# With fewer groups than this, the variance between groups cannot be estimated reliably.
_MIN_GROUPS_FOR_VARIANCE = 10
# Resampling fewer groups than this gives an interval that is far too narrow.
_MIN_GROUPS_FOR_BOOTSTRAP = 5
# Enough to fix the ends of an interval to about a thirtieth of its width.
_RESAMPLES = 2000


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its 95% interval, and the numbers of observations and groups behind it."""

    value: float | None = None
    """None if there are no observations."""
    low: float | None = None
    high: float | None = None
    """Both ends are None if there are too few groups."""
    n: int = 0
    groups: int = 0

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)

    def cells(self, style: str) -> tuple[str, str, str]:
        """Format the value, the interval and n for a table. `style` is a format spec such as `.0%`."""
        value = "-" if self.value is None else format(self.value, style)
        interval = "" if self.low is None else f"{self.low:{style}} to {self.high:{style}}"
        return value, interval, f"{self.n:,}"


def share(observations: Observations) -> Estimate:
    """Estimate the share of true observations, with Wilson's interval for the effective sample size."""
    hits, sizes = _grouped(observations)
    n, groups = int(sizes.sum()), len(sizes)
    if not n:
        return Estimate()
    value = float(hits.sum()) / n
    # The effective sample size if the observations in a group always agree.
    effective_n = n**2 / float(sizes @ sizes)
    if groups >= _MIN_GROUPS_FOR_VARIANCE and 0 < value < 1:
        variance = float(((hits - value * sizes) ** 2).sum()) / n**2 * groups / (groups - 1)
        measured_n = value * (1 - value) / variance * (_Z / _student_t(groups)) ** 2 if variance else n
        effective_n = min(max(measured_n, effective_n), n)
    correction = _Z**2 / effective_n
    middle, half_width = value + correction / 2, _Z * math.sqrt((value * (1 - value) + correction / 4) / effective_n)
    low, high = ((middle + sign * half_width) / (1 + correction) for sign in (-1, 1))
    return Estimate(value, min(max(low, 0), value), max(min(high, 1), value), n, groups)


def mean(observations: Observations) -> Estimate:
    """Estimate the mean, with a bootstrap over groups.

    For a paired comparison, pass each task's difference between the two arms.
    """
    sums, sizes = _grouped(observations)
    n, groups = int(sizes.sum()), len(sizes)
    if not n:
        return Estimate()
    low, high = _bootstrap(sums, sizes) if groups >= _MIN_GROUPS_FOR_BOOTSTRAP else (None, None)
    return Estimate(float(sums.sum()) / n, low, high, n, groups)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Estimate `first - second` for two arms that share no group, combining their intervals by Newcombe's method."""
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
    """Return each group's sum and size, sorted so that the result does not depend on the order of the input."""
    groups: dict[Hashable, tuple[float, int]] = {}
    for group, value in observations:
        total, size = groups.get(group, (0, 0))
        groups[group] = total + value, size + 1
    table = np.array(sorted(groups.values()), dtype=np.float64).reshape(-1, 2)
    return table[:, 0], table[:, 1]


def _bootstrap(sums: NDArray[np.float64], sizes: NDArray[np.float64]) -> tuple[float, float]:
    """Return the expanded percentile interval. With five groups, the plain one misses the truth one time in six."""
    groups, rng = len(sums), np.random.default_rng(0)
    tail = NormalDist().cdf(-_student_t(groups) * math.sqrt(groups / (groups - 1)))
    draws = (rng.integers(groups, size=groups) for _ in range(_RESAMPLES))
    low, high = np.quantile([sums[drawn].sum() / sizes[drawn].sum() for drawn in draws], (tail, 1 - tail))
    return float(low), float(high)


def _student_t(groups: int) -> float:
    """Approximate the critical value of Student's t by Fisher's series, since scipy is an optional dependency.

    The result is within 2% for five or more groups.
    """
    freedom = groups - 1
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
