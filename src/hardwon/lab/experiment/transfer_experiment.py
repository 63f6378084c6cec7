"""Memory Transfer Learning: run every task without memory, distil those runs, and run each arm."""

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
from hardwon.lab.experiment.trial import TrialKey, collecting
from hardwon.lab.experiment.workspace import Keep, Workspace, finished


class TaskRunner(Protocol):
    """Where tasks are run and graded."""

    @property
    def tasks(self) -> list[tuple[str, str]]:
        """Each as its domain and its id."""

    @property
    def content(self) -> str:
        """A digest of what the tasks say."""

    def run(self, keys: Sequence[TrialKey], model: str, advise: Callable[[TrialKey], Adviser], keep: Keep) -> None:
        """Has each trial kept as soon as it ends."""

    def close(self) -> None: ...


def run_transfer(workspace: Workspace, config: TransferConfig, base: Path, progress: Progress) -> None:
    bench: TaskRunner = (HarborTasks if config.harbor else FunctionTasks)(workspace, config, base)
    with closing(bench):
        if strays := workspace.skipped.difference(bench.tasks):
            raise UsageError(f"`skip` names {min(strays)[1]}, which is not among the tasks of {min(strays)[0]}.")
        workspace.fix_tasks(bench.tasks, bench.content)
        experiment = _TransferExperiment(workspace, config, bench, workspace.tasks(), progress)
        experiment.run(experiment.due(BASELINE, config.attempts), config.agent)
        for arm in config.arms:
            if keys := experiment.due(arm.name, config.attempts):
                experiment.run(keys, config.agent, experiment.arm_pool(arm))


@dataclass(frozen=True)
class _TransferExperiment:
    workspace: Workspace
    config: TransferConfig
    bench: TaskRunner
    tasks: Sequence[tuple[str, str]]
    progress: Progress

    def due(self, arm: str, attempts: int) -> list[TrialKey]:
        return self.workspace.due(arm, self.tasks, attempts)

    def run(self, keys: Sequence[TrialKey], model: str, arm_pool: ArmPool | None = None) -> None:
        self.bench.run(
            keys, model, partial(Adviser, arm_pool=arm_pool), self.workspace.trial_recorder(keys, self.progress)
        )

    def arm_pool(self, arm: TransferArm) -> ArmPool:
        name = self._build(arm)
        lessons = [lesson for lesson in lessons_in(self.workspace, name) if lesson.record.kind in arm.kinds]
        if not lessons:
            raise RefusedError(f"The model wrote no usable lesson for the arm {arm.name}, so it would measure nothing.")
        if arm.specificity:
            lessons = extremes(lessons, specificity(self.workspace, lessons, "lab", self.progress), arm.specificity)
        # Each arm pays for its own plans, or the first would seem to cost more than the rest.
        with self.workspace.store(name).write(Settings().caller) as store:
            store.reply_cache.clear()
        return ArmPool(self.workspace, arm, name, lessons)

    def _build(self, arm: TransferArm) -> str:
        """From the first attempts of the arm's source model, which also writes the lessons. Returns the pool's name."""
        model, workspace = arm.source or self.config.agent, self.workspace
        source = BASELINE if model == self.config.agent else collecting(model)
        self.run(self.due(source, 1), model)
        # A judge labels each run, as in the paper. Not even the hidden tests' verdict reaches a lesson.
        runs = (replace(workspace.run(TrialKey(source, *task, 0)), outcome=Outcome.UNKNOWN) for task in self.tasks)
        name, kinds = pool_name(model, arm.recipe), arm.kinds.intersection(WRITTEN_KINDS)
        with workspace.memory(f"runs-{model}", model, lesson_kinds=kinds) as memory:
            memory.learn(runs, ask_model=False)
            tokens, cost = workspace.left()
            pool = workspace.home(name)
            finished(
                memory.lessons.build_pool(pool, arm.recipe, max_tokens=tokens, max_cost=cost, progress=self.progress)
            )
        return name
