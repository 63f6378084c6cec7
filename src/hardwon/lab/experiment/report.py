"""Build an experiment's report. The task is the unit: its attempts are averaged, and arms are compared task by task."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from hardwon.core import confidence_intervals
from hardwon.core.confidence_intervals import Estimate
from hardwon.core.model_spending import Spending, Usage, total
from hardwon.lab.experiment.config import BASELINE, SearchConfig
from hardwon.lab.experiment.trial import Trial
from hardwon.lab.experiment.workspace import ANALYSIS, COLLECTING, CORPUS, TRIAL, Workspace

TaskName = tuple[str, str]
"""A task's domain and id."""
Attempts = Mapping[TaskName, Sequence[Trial]]


class ReportedMetric(NamedTuple):
    """How to compute and display one metric."""

    label: str
    style: str
    of: Callable[[Sequence[Trial]], float | None]
    """Computes the value from one task's attempts. It returns None if the metric does not apply."""
    is_share: bool = False


def pass_at(k: int, attempts: Sequence[Trial]) -> float | None:
    """Return the probability that at least one of k attempts drawn at random passed.

    Return None if there are fewer than k attempts, or if the task has no known answer.
    """
    if len(attempts) < k or attempts[0].passed is None:
        return None
    return 1 - math.comb(sum(not trial.passed for trial in attempts), k) / math.comb(len(attempts), k)


def _averaged(value: Callable[[Trial], float | None]) -> Callable[[Sequence[Trial]], float | None]:
    """Return a function that averages `value` over a task's attempts, ignoring None."""
    return lambda attempts: (
        fmean(values) if (values := [each for each in map(value, attempts) if each is not None]) else None
    )


MEASURES = {
    "pass_at_1": ReportedMetric("Pass@1", ".1%", lambda attempts: pass_at(1, attempts), is_share=True),
    "pass_at_3": ReportedMetric("Pass@3", ".1%", lambda attempts: pass_at(3, attempts), is_share=True),
    "answer_score": ReportedMetric("Answer F1", ".3f", _averaged(lambda trial: trial.answer_score)),
    "evidence_recall": ReportedMetric("Evidence recall", ".3f", _averaged(lambda trial: trial.evidence_recall)),
    "steps": ReportedMetric("Steps", ".2f", _averaged(lambda trial: trial.steps)),
    "tokens": ReportedMetric("Tokens", ",.0f", _averaged(lambda trial: trial.agent.tokens + trial.memory.tokens)),
    "cost": ReportedMetric("Cost", ".4f", _averaged(lambda trial: trial.agent.cost + trial.memory.cost)),
    "pool": ReportedMetric("Lessons in the pool", ",.0f", _averaged(lambda trial: trial.pool)),
    "briefed": ReportedMetric("Given memory", ".0%", _averaged(lambda trial: bool(trial.briefing)), is_share=True),
}


@dataclass(frozen=True, slots=True)
class ArmFigure:
    """An arm's value for one metric."""

    value: Estimate
    difference: Estimate | None
    """The paired difference from the baseline, over the tasks that both arms finished."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Arm:
    """The results of one arm, overall and by domain."""

    name: str
    tasks: int
    """The number of tasks whose attempts are all done. Only these are counted in the figures."""
    figures: Mapping[str, ArmFigure]
    domains: Mapping[str, Mapping[str, ArmFigure]]
    fixed: Sequence[TaskName]
    """The tasks that passed in some attempt with memory, and in none without."""
    broken: Sequence[TaskName]
    """The tasks that passed in some attempt without memory, and in none with it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ExperimentReport:
    """The results of an experiment, as `report.json` holds them."""

    family: str
    seed: int
    tasks: int
    attempts: int
    arms: Sequence[Arm]
    spending: Mapping[str, Mapping[str, float]]
    """All spending by purpose, including that of unfinished trials."""
    stopped: str = ""
    """Why the experiment stopped before all trials were run, if it did."""


def report(workspace: Workspace, stopped: str = "") -> ExperimentReport:
    """Build the report from the trials that the workspace holds."""
    config, baseline = workspace.config, attempts_of(workspace, BASELINE)
    arms = [_arm(arm.name, attempts_of(workspace, arm.name), baseline) for arm in config.arms]
    return ExperimentReport(
        family="search" if isinstance(config, SearchConfig) else "transfer",
        seed=config.seed,
        tasks=len(workspace.tasks()),
        attempts=config.attempts,
        arms=[_arm(BASELINE, baseline, None), *arms],
        spending=_spending(workspace.ledger()),
        stopped=stopped,
    )


def attempts_of(workspace: Workspace, arm: str) -> Attempts:
    """Return an arm's trials by task, for the tasks whose attempts are all done."""
    by_task = defaultdict(list)
    for trial in workspace.trials(arm):
        by_task[trial.key.domain, trial.key.task].append(trial)
    return {task: trials for task, trials in by_task.items() if len(trials) == workspace.config.attempts}


def _arm(name: str, arm_attempts: Attempts, baseline: Attempts | None) -> Arm:
    def solved(attempts: Attempts) -> set[TaskName]:
        return {
            task for task in arm_attempts.keys() & (baseline or {}) if any(trial.passed for trial in attempts[task])
        }

    with_memory, without = solved(arm_attempts), solved(baseline or {})
    domains = {
        domain: {task: arm_attempts[task] for task in arm_attempts if task[0] == domain} for domain, _ in arm_attempts
    }
    return Arm(
        name=name,
        tasks=len(arm_attempts),
        figures=_figures(arm_attempts, baseline),
        domains={domain: _figures(tasks, baseline) for domain, tasks in domains.items()},
        fixed=sorted(with_memory - without),
        broken=sorted(without - with_memory),
    )


def _figures(attempts: Attempts, baseline: Attempts | None) -> dict[str, ArmFigure]:
    figures = {}
    for name, measure in MEASURES.items():
        if values := _values(measure, attempts):
            before = _values(measure, baseline or {})
            paired = confidence_intervals.mean((task, values[task] - before[task]) for task in values.keys() & before)
            estimate = (confidence_intervals.share if measure.is_share else confidence_intervals.mean)(values.items())
            figures[name] = ArmFigure(estimate, paired if paired.n else None)
    return figures


def _values(measure: ReportedMetric, attempts: Attempts) -> dict[TaskName, float]:
    return {task: value for task, trials in attempts.items() if (value := measure.of(trials)) is not None}


def _spending(ledger: Iterable[Spending]) -> dict[str, dict[str, float]]:
    usages: dict[str, list[Usage]] = {name: [] for name in (COLLECTING, "building", "agents", "retrieval", ANALYSIS)}
    for entry in ledger:
        usages[_purpose(entry)].append(entry.usage)
    sums = {name: total(entries) for name, entries in usages.items()}
    return {name: {"calls": usage.calls, "tokens": usage.tokens, "cost": usage.cost} for name, usage in sums.items()}


def _purpose(entry: Spending) -> str:
    """Return the heading of the report under which a ledger entry is counted."""
    if entry.project in (COLLECTING, ANALYSIS):
        return entry.project
    if entry.project.startswith(TRIAL):
        return "agents" if entry.purpose in ("agent", "move", "answer") else "retrieval"
    # An embedding charged to a project is a query's. Those of stored records are charged to no project.
    return "retrieval" if entry.purpose == "embedding" and entry.project == CORPUS else "building"
