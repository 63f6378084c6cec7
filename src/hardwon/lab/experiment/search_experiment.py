"""ExperienceIndex: answer past questions, learn which artifacts served them, and answer new ones in each arm."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hardwon.core.errors import UsageError
from hardwon.core.hashing import digest
from hardwon.core.progress import Progress
from hardwon.core.refined_results import Hits
from hardwon.core.run import Outcome, Run
from hardwon.lab.experiment.config import BASELINE, LABELS, SearchArm, SearchConfig, located
from hardwon.lab.experiment.search_agent import Refine, SearchAgent, TfidfCorpus, answer_score, is_exact
from hardwon.lab.experiment.trial import Trial, TrialKey, collecting, sample
from hardwon.lab.experiment.workspace import CORPUS, Workspace, finished
from hardwon.lab.retrieval_set import RetrievalSet, RetrievalTask
from hardwon.memory import Memory

_ALL_TYPES = "all"


def run_search(workspace: Workspace, config: SearchConfig, base: Path, progress: Progress) -> None:
    tasks = RetrievalSet.read(folder := located(config.folder, base))

    def chosen(split: Sequence[RetrievalTask], size: int | None) -> list[RetrievalTask]:
        by_id = {task.id: task for task in split}
        return [by_id[name] for name in sample(by_id, size, config.seed, folder)]

    test, past = chosen(tasks.test, config.tasks), chosen(tasks.past, config.past)
    # A test question that was also asked in the past would be looked up, not helped.
    asked = {task.question.casefold().strip() for task in test}
    past = [task for task in past if task.question.casefold().strip() not in asked]
    experiment = _SearchExperiment(workspace, config, tasks, TfidfCorpus(tasks.texts), past, test, progress)
    experiment.check()
    workspace.fix_tasks([(experiment.type_of(task), task.id) for task in test], digest(test, past, tasks.texts))
    experiment.run(BASELINE, test, config.attempts, config.agent)
    for arm in config.arms:
        experiment.run_arm(arm)


@dataclass(frozen=True)
class _SearchExperiment:
    workspace: Workspace
    config: SearchConfig
    tasks: RetrievalSet
    corpus: TfidfCorpus
    past: Sequence[RetrievalTask]
    test: Sequence[RetrievalTask]
    progress: Progress

    def type_of(self, task: RetrievalTask) -> str:
        if not self.config.task_type:
            return _ALL_TYPES
        if not (match := re.search(self.config.task_type, task.id)):
            raise UsageError(f"`task_type` finds nothing in the id {task.id}.")
        return match[0]

    def check(self) -> None:
        for arm in self.config.arms:
            for barred, _ in self._groups(arm):
                if not self._sources(barred):
                    raise UsageError(f"The arm {arm.name} has no past task to learn from.")

    def run_arm(self, arm: SearchArm) -> None:
        for barred, tasks in self._groups(arm):
            if self._due(arm.name, tasks, self.config.attempts):
                with self._experience(arm.source or self.config.agent, barred) as memory:
                    self.run(arm.name, tasks, self.config.attempts, self.config.agent, self._refining(memory, arm))

    def run(
        self, arm: str, tasks: Sequence[RetrievalTask], attempts: int, model: str, refine: Refine | None = None
    ) -> None:
        keys, by_id = self._due(arm, tasks, attempts), {task.id: task for task in tasks}
        keep = self.workspace.trial_recorder(keys, self.progress)

        def attempt(key: TrialKey) -> None:
            task, searcher = (
                by_id[key.task],
                SearchAgent(self.config, self.corpus, self.workspace.agent(model, key), refine),
            )
            run = searcher.answer(task.question, self.tasks.results.get(task.id))
            trial = Trial(
                key=key,
                passed=is_exact(run.answer, task.answers) if task.answers else None,
                steps=len(run.steps),
                agent=searcher.model.budget.spent,
                told=tuple(dict.fromkeys(searcher.told)),
                briefing=searcher.notes,
                answer_score=answer_score(run.answer, task.answers) if task.answers else None,
                evidence_recall=len({*task.gold} & {*searcher.shown}) / len({*task.gold}) if task.gold else None,
            )
            outcomes = {True: Outcome.SUCCESS, False: Outcome.FAILURE, None: Outcome.UNKNOWN}
            keep(trial, replace(run, outcome=outcomes[trial.passed]))

        self.workspace.each(keys, attempt)

    def _due(self, arm: str, tasks: Sequence[RetrievalTask], attempts: int) -> list[TrialKey]:
        return self.workspace.due(arm, ((self.type_of(task), task.id) for task in tasks), attempts)

    def _groups(self, arm: SearchArm) -> list[tuple[str | None, Sequence[RetrievalTask]]]:
        """The test tasks that share a store, each group with the type that is kept out of it."""
        if arm.types == "all":
            return [(None, self.test)]
        types = sorted(set(map(self.type_of, self.test)))
        return [(own, [task for task in self.test if self.type_of(task) == own]) for own in types]

    def _sources(self, barred: str | None) -> list[RetrievalTask]:
        return [task for task in self.past if self.type_of(task) != barred]

    def _experience(self, source: str, barred: str | None) -> Memory:
        """The source model answers the past questions with no memory, and then writes the notes."""
        workspace, tasks, model = self.workspace, self._sources(barred), None if source == LABELS else source
        if model:
            self.run(collecting(model), tasks, 1, model)
            runs = [workspace.run(TrialKey(collecting(model), self.type_of(task), task.id, 0)) for task in tasks]
        else:
            runs = [self._labelled(task) for task in tasks]
        name = f"experience-{source}" + (f"-without-{digest(barred)}" if barred else "")
        with workspace.memory(name, model, CORPUS, lesson_kinds=()) as memory:
            tokens, cost = workspace.left()
            own = (replace(run, project="") for run in runs)
            finished(memory.learn(own, max_tokens=tokens, max_cost=cost, progress=self.progress))
        return workspace.memory(name, None, CORPUS, budget=self.config.note_tokens)

    def _labelled(self, task: RetrievalTask) -> Run:
        used = {artifact: self.tasks.texts.get(artifact, "") for artifact in task.gold}
        return Run(id=task.id, task=task.question, used=used, outcome=Outcome.SUCCESS)

    def _refining(self, memory: Memory, arm: SearchArm) -> Refine:
        def refine(query: str, results: Sequence[str], shown: Collection[str]) -> Hits:
            limit = self.config.results
            hits = memory.refine(query, results, limit=limit, pairs=arm.pairs, allowed=lambda name: name not in shown)
            return hits if arm.verify else Hits(hits, _unverified(hits.text))

        return refine


def _unverified(notes: str) -> str:
    """Without the lines before the first note, which tell the agent to check them."""
    return re.sub(r"\n(?:(?!- ).*\n)+", "\n", notes, count=1)
