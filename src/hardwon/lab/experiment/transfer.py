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
from hardwon.lab.experiment.config import BASELINE, Transfer, TransferArm
from hardwon.lab.experiment.functions import Functions
from hardwon.lab.experiment.harbor_tasks import HarborTasks
from hardwon.lab.experiment.pools import Adviser, Shelf, extremes, lessons_in, pool_name
from hardwon.lab.experiment.specificity import specificity
from hardwon.lab.experiment.trial import Key, collecting
from hardwon.lab.experiment.workspace import Keep, Workspace, finished


class Bench(Protocol):
    """Where tasks are run and graded."""

    @property
    def tasks(self) -> list[tuple[str, str]]:
        """Each as its domain and its id."""

    @property
    def content(self) -> str:
        """A digest of what the tasks say."""

    def run(self, keys: Sequence[Key], model: str, advise: Callable[[Key], Adviser], keep: Keep) -> None:
        """Has each trial kept as soon as it ends."""

    def close(self) -> None: ...


def conduct(workspace: Workspace, config: Transfer, base: Path, progress: Progress) -> None:
    bench: Bench = (HarborTasks if config.harbor else Functions)(workspace, config, base)
    with closing(bench):
        if strays := workspace.skipped.difference(bench.tasks):
            raise UsageError(f"`skip` names {min(strays)[1]}, which is not among the tasks of {min(strays)[0]}.")
        workspace.fix_tasks(bench.tasks, bench.content)
        study = _Study(workspace, config, bench, workspace.tasks(), progress)
        study.run(study.due(BASELINE, config.attempts), config.agent)
        for arm in config.arms:
            if keys := study.due(arm.name, config.attempts):
                study.run(keys, config.agent, study.shelf(arm))


@dataclass(frozen=True)
class _Study:
    workspace: Workspace
    config: Transfer
    bench: Bench
    tasks: Sequence[tuple[str, str]]
    progress: Progress

    def due(self, arm: str, attempts: int) -> list[Key]:
        return self.workspace.due(arm, self.tasks, attempts)

    def run(self, keys: Sequence[Key], model: str, shelf: Shelf | None = None) -> None:
        self.bench.run(keys, model, partial(Adviser, shelf=shelf), self.workspace.keeper(keys, self.progress))

    def shelf(self, arm: TransferArm) -> Shelf:
        name = self._build(arm)
        lessons = [lesson for lesson in lessons_in(self.workspace, name) if lesson.record.kind in arm.kinds]
        if not lessons:
            raise RefusedError(f"The model wrote no usable lesson for the arm {arm.name}, so it would measure nothing.")
        if arm.specificity:
            lessons = extremes(lessons, specificity(self.workspace, lessons, "lab", self.progress), arm.specificity)
        # Each arm pays for its own plans, or the first would seem to cost more than the rest.
        with self.workspace.store(name).write(Settings().caller) as store:
            store.replies.clear()
        return Shelf(self.workspace, arm, name, lessons)

    def _build(self, arm: TransferArm) -> str:
        """From the first attempts of the arm's source model, which also writes the lessons. Returns the pool's name."""
        model, workspace = arm.source or self.config.agent, self.workspace
        source = BASELINE if model == self.config.agent else collecting(model)
        self.run(self.due(source, 1), model)
        # A judge labels each run, as in the paper. Not even the hidden tests' verdict reaches a lesson.
        runs = (replace(workspace.run(Key(source, *task, 0)), outcome=Outcome.UNKNOWN) for task in self.tasks)
        name, kinds = pool_name(model, arm.recipe), arm.kinds.intersection(WRITTEN_KINDS)
        with workspace.memory(f"runs-{model}", model, lesson_kinds=kinds) as memory:
            memory.learn(runs, ask_model=False)
            tokens, cost = workspace.left()
            pool = workspace.home(name)
            finished(
                memory.lessons.build_pool(pool, arm.recipe, max_tokens=tokens, max_cost=cost, progress=self.progress)
            )
        return name
