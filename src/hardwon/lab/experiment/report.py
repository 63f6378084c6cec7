"""What an experiment found. The task is the unit: its attempts are averaged, and arms are compared task by task."""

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
"""Its domain and its id."""
Attempts = Mapping[TaskName, Sequence[Trial]]


class ReportedMetric(NamedTuple):
    label: str
    style: str
    of: Callable[[Sequence[Trial]], float | None]
    """From one task's attempts."""
    is_share: bool = False


def pass_at(k: int, attempts: Sequence[Trial]) -> float | None:
    """The chance that k of the attempts, drawn at random, hold one that passed."""
    if len(attempts) < k or attempts[0].passed is None:
        return None
    return 1 - math.comb(sum(not trial.passed for trial in attempts), k) / math.comb(len(attempts), k)


def _averaged(value: Callable[[Trial], float | None]) -> Callable[[Sequence[Trial]], float | None]:
    return lambda attempts: fmean(own) if (own := [each for each in map(value, attempts) if each is not None]) else None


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
    value: Estimate
    difference: Estimate | None
    """From no memory, on the tasks that both arms finished."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Arm:
    name: str
    tasks: int
    """Those of which every attempt is done. No other counts."""
    figures: Mapping[str, ArmFigure]
    domains: Mapping[str, Mapping[str, ArmFigure]]
    fixed: Sequence[TaskName]
    """Passed in some attempt with memory, and in none without."""
    broken: Sequence[TaskName]


@dataclass(frozen=True, slots=True, kw_only=True)
class ExperimentReport:
    family: str
    seed: int
    tasks: int
    attempts: int
    arms: Sequence[Arm]
    spending: Mapping[str, Mapping[str, float]]
    """All of it, that of unfinished trials included, by what it was for."""
    stopped: str = ""
    """Why some trials are still to be run."""


def report(workspace: Workspace, stopped: str = "") -> ExperimentReport:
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
    by_task = defaultdict(list)
    for trial in workspace.trials(arm):
        by_task[trial.key.domain, trial.key.task].append(trial)
    return {task: own for task, own in by_task.items() if len(own) == workspace.config.attempts}


def _arm(name: str, own: Attempts, baseline: Attempts | None) -> Arm:
    def solved(attempts: Attempts) -> set[TaskName]:
        return {task for task in own.keys() & (baseline or {}) if any(trial.passed for trial in attempts[task])}

    with_memory, without = solved(own), solved(baseline or {})
    domains = {domain: {task: own[task] for task in own if task[0] == domain} for domain, _ in own}
    return Arm(
        name=name,
        tasks=len(own),
        figures=_figures(own, baseline),
        domains={domain: _figures(tasks, baseline) for domain, tasks in domains.items()},
        fixed=sorted(with_memory - without),
        broken=sorted(without - with_memory),
    )


def _figures(own: Attempts, baseline: Attempts | None) -> dict[str, ArmFigure]:
    figures = {}
    for name, measure in MEASURES.items():
        if values := _values(measure, own):
            before = _values(measure, baseline or {})
            paired = confidence_intervals.mean((task, values[task] - before[task]) for task in values.keys() & before)
            alone = (confidence_intervals.share if measure.is_share else confidence_intervals.mean)(values.items())
            figures[name] = ArmFigure(alone, paired if paired.n else None)
    return figures


def _values(measure: ReportedMetric, attempts: Attempts) -> dict[TaskName, float]:
    return {task: value for task, own in attempts.items() if (value := measure.of(own)) is not None}


def _spending(ledger: Iterable[Spending]) -> dict[str, dict[str, float]]:
    usages: dict[str, list[Usage]] = {name: [] for name in (COLLECTING, "building", "agents", "retrieval", ANALYSIS)}
    for entry in ledger:
        usages[_purpose(entry)].append(entry.usage)
    sums = {name: total(own) for name, own in usages.items()}
    return {name: {"calls": own.calls, "tokens": own.tokens, "cost": own.cost} for name, own in sums.items()}


def _purpose(entry: Spending) -> str:
    if entry.project in (COLLECTING, ANALYSIS):
        return entry.project
    if entry.project.startswith(TRIAL):
        return "agents" if entry.purpose in ("agent", "move", "answer") else "retrieval"
    # What is embedded for a project is a query; what is stored is embedded for none.
    return "retrieval" if entry.purpose == "embedding" and entry.project == CORPUS else "building"
