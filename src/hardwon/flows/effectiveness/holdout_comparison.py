"""Compare the tasks that were briefed with those in the randomly chosen holdout group."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hardwon.core.briefing_effect import RunMeasure
from hardwon.core.briefing_log import Moment
from hardwon.core.confidence_intervals import Estimate, difference, mean, share
from hardwon.core.run import Outcome
from hardwon.store.run_measures import MeasuredRun

# The fewest conversations needed in each arm. Tasks vary so much that with fewer, a bootstrap understates the
# uncertainty.
ENOUGH = 20
NOT_ENOUGH = "not enough data yet"

_Arm = Sequence[Sequence[MeasuredRun]]
_Observed = list[tuple[Hashable, float]]


@dataclass(frozen=True, slots=True)
class Comparison:
    """One metric, in the briefed group and in the holdout group."""

    briefed: Estimate
    withheld: Estimate
    difference: Estimate | None
    """Briefed minus withheld, or None while either group has too few conversations."""
    finding: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Holdout:
    """The results of the holdout experiment."""

    share: float = 0
    briefed: int = 0
    withheld: int = 0
    """`briefed` and `withheld` count the conversations in each group whose runs have been learned."""
    finding: str
    comparisons: Mapping[str, Comparison] = field(default_factory=dict)
    """The comparisons of `steps`, `failed_steps` and `tokens` per task, and of `success`."""


def compare(
    logs: Mapping[Hashable, Sequence[Moment]], runs: Mapping[Hashable, Sequence[MeasuredRun]], setting: float
) -> Holdout:
    """Compare briefed and withheld conversations. `logs` and `runs` are both keyed by conversation.

    Only conversations assigned under the latest holdout share count, since the work differs from month to month.
    """
    assigned = [moment for moments in logs.values() for moment in moments if moment.holdout]
    latest = max(assigned, key=lambda moment: moment.time).holdout if assigned else setting
    if not latest:
        return Holdout(finding="off")
    arms: dict[bool, list[Sequence[MeasuredRun]]] = defaultdict(list)
    for conversation, moments in logs.items():
        if conversation in runs and all(moment.holdout == latest for moment in moments):
            arms[moments[0].is_withheld].append(runs[conversation])
    briefed, withheld = arms[False], arms[True]

    def per_task(metric: Callable[[RunMeasure], int | None]) -> Comparison:
        return _compare_metric(list(_per_task(briefed, metric)), list(_per_task(withheld, metric)), mean)

    comparisons = {
        "steps": per_task(lambda measure: measure.steps),
        "failed_steps": per_task(lambda measure: measure.failures),
        "tokens": per_task(lambda measure: measure.tokens),
        "success": _compare_metric(_successes(briefed), _successes(withheld), share),
    }
    is_enough = min(len(briefed), len(withheld)) >= ENOUGH
    finding = "enough data" if is_enough else NOT_ENOUGH
    return Holdout(share=latest, briefed=len(briefed), withheld=len(withheld), finding=finding, comparisons=comparisons)


def _compare_metric(briefed: _Observed, withheld: _Observed, estimate: Callable[[_Observed], Estimate]) -> Comparison:
    one, other = estimate(briefed), estimate(withheld)
    if min(one.groups, other.groups) < ENOUGH:
        return Comparison(one, other, None, NOT_ENOUGH)
    gap = difference(one, other)
    direction = "higher" if (gap.value or 0) > 0 else "lower"
    return Comparison(one, other, gap, f"{direction} when briefed" if gap.excludes_zero else "no clear difference")


def _per_task(arm: _Arm, metric: Callable[[RunMeasure], int | None]) -> Iterator[tuple[Hashable, float]]:
    """Yield a conversation's number and mean value once for each of its tasks. Subagents' work is included."""
    for number, runs in enumerate(arm):
        known = [(run.is_subagent, value) for run in runs if (value := metric(run.measure)) is not None]
        tasks = sum(not is_subagent for is_subagent, _ in known)
        yield from ((number, sum(value for _, value in known) / tasks) for _ in range(tasks))


def _successes(arm: _Arm) -> _Observed:
    return [
        (number, run.outcome is Outcome.SUCCESS)
        for number, runs in enumerate(arm)
        for run in runs
        if not run.is_subagent and run.outcome is not Outcome.UNKNOWN
    ]
