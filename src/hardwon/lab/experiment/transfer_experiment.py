"""The Memory Transfer Learning experiment: run every task without memory, distil those runs, and run each arm."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from hardwon.core.errors import RefusedError, UsageError
from hardwon.core.lesson import WRITTEN_KINDS
from hardwon.core.progress import Progress
from hardwon.core.run import Outcome
from hardwon.core.settings import Settings
from hardwon.lab.experiment.config import BASELINE, TransferArm, TransferConfig
from hardwon.lab.experiment.function_tasks import FunctionTasks
from hardwon.lab.experiment.harbor_tasks import HarborTasks
from hardwon.lab.experiment.insight_specificity import specificity
from hardwon.lab.experiment.lesson_pools import Adviser, ArmPool, extremes, lessons_in, pool_name
from hardwon.lab.experiment.trial import TrialKey, collection_arm
from hardwon.lab.experiment.workspace import SaveTrial, Workspace, require_complete


class TaskRunner(Protocol):
    """Runs and grades the tasks of an experiment."""

    @property
    def tasks(self) -> list[tuple[str, str]]:
        """The domain and id of each task."""

    @property
    def content(self) -> str:
        """A digest of the tasks' content, to detect changes when an experiment is resumed."""

    def run(self, keys: Sequence[TrialKey], model: str, advise: Callable[[TrialKey], Adviser], save: SaveTrial) -> None:
        """Run the trials with a model, and call `save` for each as soon as it ends."""

    def close(self) -> None: ...


def run_transfer(workspace: Workspace, config: TransferConfig, base: Path, progress: Progress) -> None:
    """Sample the tasks, and run the remaining trials of the baseline and of each arm."""
    runner: TaskRunner = (HarborTasks if config.harbor else FunctionTasks)(workspace, config, base)
    with closing(runner):
        if unknown := workspace.skipped.difference(runner.tasks):
            raise UsageError(f"`skip` names {min(unknown)[1]}, which is not among the tasks of {min(unknown)[0]}.")
        workspace.pin_tasks(runner.tasks, runner.content)
        experiment = _TransferExperiment(workspace, config, runner, workspace.tasks(), progress)
        experiment.run(experiment.pending_trials(BASELINE, config.attempts), config.agent)
        for arm in config.arms:
            if keys := experiment.pending_trials(arm.name, config.attempts):
                experiment.run(keys, config.agent, experiment.arm_pool(arm))


@dataclass(frozen=True)
class _TransferExperiment:
    workspace: Workspace
    config: TransferConfig
    runner: TaskRunner
    tasks: Sequence[tuple[str, str]]
    progress: Progress

    def pending_trials(self, arm: str, attempts: int) -> list[TrialKey]:
        return self.workspace.pending_trials(arm, self.tasks, attempts)

    def run(self, keys: Sequence[TrialKey], model: str, arm_pool: ArmPool | None = None) -> None:
        self.runner.run(
            keys, model, partial(Adviser, arm_pool=arm_pool), self.workspace.trial_recorder(keys, self.progress)
        )

    def arm_pool(self, arm: TransferArm) -> ArmPool:
        """Build the arm's pool, and select the lessons that the arm uses."""
        name = self._build_pool(arm)
        lessons = [lesson for lesson in lessons_in(self.workspace, name) if lesson.record.kind in arm.kinds]
        if not lessons:
            raise RefusedError(f"The model wrote no usable lesson for the arm {arm.name}, so it would measure nothing.")
        if arm.specificity:
            lessons = extremes(lessons, specificity(self.workspace, lessons, "lab", self.progress), arm.specificity)
        # Clear the cache so that each arm pays for its own model calls. Otherwise the first would seem dearer.
        with self.workspace.store(name).write(Settings().caller) as store:
            store.reply_cache.clear()
        return ArmPool(self.workspace, arm, name, lessons)

    def _build_pool(self, arm: TransferArm) -> str:
        """Build a pool from the first attempts of the arm's source model, and return the pool's name.

        The source model also writes the lessons.
        """
        model, workspace = arm.source or self.config.agent, self.workspace
        source = BASELINE if model == self.config.agent else collection_arm(model)
        self.run(self.pending_trials(source, 1), model)
        # A model judges each run's outcome, as in the paper, so the hidden tests' result never reaches a lesson.
        runs = (replace(workspace.run(TrialKey(source, *task, 0)), outcome=Outcome.UNKNOWN) for task in self.tasks)
        name, kinds = pool_name(model, arm.recipe), arm.kinds.intersection(WRITTEN_KINDS)
        with workspace.memory(f"runs-{model}", model, lesson_kinds=kinds) as memory:
            memory.learn(runs, ask_model=False)
            tokens, cost = workspace.remaining_budget()
            pool = workspace.home(name)
            require_complete(
                memory.lessons.build_pool(pool, arm.recipe, max_tokens=tokens, max_cost=cost, progress=self.progress)
            )
        return name
