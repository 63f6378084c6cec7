import random

import pytest
from scipy.stats import binomtest, ttest_1samp

from hardwon.core.confidence_intervals import Estimate, difference, mean, share


@pytest.mark.parametrize(("hits", "n"), [(0, 4), (3, 7), (7, 7), (0, 50), (9, 50)])
def test_independent_observations_get_wilsons_interval(hits, n):
    wilson = binomtest(hits, n).proportion_ci(method="wilson")
    estimate = share((number, number < hits) for number in range(n))
    assert (estimate.low, estimate.high) == pytest.approx(wilson)
    assert (estimate.value, estimate.n) == (hits / n, n)


@pytest.mark.parametrize("estimator", [share, mean])
def test_repeating_a_groups_observation_adds_no_certainty(estimator):
    once = [(task, task % 3 == 0) for task in range(30)]
    single, repeated = estimator(once), estimator(once * 20)
    assert (repeated.n, repeated.groups) == (600, 30)
    assert (repeated.low, repeated.high) == pytest.approx((single.low, single.high))


@pytest.mark.parametrize("tasks", [4, 10, 40])
def test_a_share_s_interval_covers_the_truth_when_steps_go_alike(tasks):
    chance, covered = random.Random(1), 0
    for _ in range(400):
        rates = [chance.betavariate(0.6, 1.4) for _ in range(tasks)]
        steps = [
            (task, chance.random() < rate) for task, rate in enumerate(rates) for _ in range(chance.randint(1, 12))
        ]
        estimate = share(steps)
        covered += estimate.low <= 0.3 <= estimate.high
    assert covered >= 0.92 * 400


def test_a_mean_s_interval_is_about_two_standard_errors():
    estimate = mean((number, number % 2 * 10) for number in range(100))
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((4, 5, 6), abs=0.15)


def test_a_mean_s_interval_allows_for_a_small_sample():
    values = [3, 9, 4, 7, 1, 8, 5, 6, 2, 10]
    estimate = mean(enumerate(values))
    low, high = ttest_1samp(values, 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx((low, high), abs=0.2)


def test_too_few_groups_give_no_interval():
    assert mean([]) == share([]) == Estimate()
    assert mean([("a", 1), ("a", 3), ("b", 8)]) == Estimate(4, n=3, groups=2)
    assert difference(mean([("a", 1)]), mean([])).value is None


def test_a_difference_is_clear_only_beyond_the_noise():
    noisy = [(number, number % 10) for number in range(40)]
    assert not difference(mean((task, value + 0.5) for task, value in noisy), mean(noisy)).excludes_zero
    clear = difference(mean(noisy), mean((task, value + 3) for task, value in noisy))
    assert clear.excludes_zero
    assert clear.value == -3


def test_two_perfect_arms_may_still_differ():
    perfect = share((task, True) for task in range(20))
    gap = difference(perfect, perfect)
    assert (gap.low, gap.high) == pytest.approx((perfect.low - 1, 1 - perfect.low))
    assert gap.high > 0.1
