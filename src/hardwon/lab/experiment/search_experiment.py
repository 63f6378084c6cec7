"""The ExperienceIndex experiment: answer past questions, learn which artifacts helped, and test on new ones."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hardwon.core.errors import UsageError
from hardwon.core.hashing import digest
from hardwon.core.progress import Progress
from hardwon.core.refined_results import Hits
from hardwon.core.run import Outcome, Run
from hardwon.lab.experiment.config import BASELINE, LABELS, SearchArm, SearchConfig, resolve_folder
from hardwon.lab.experiment.search_agent import Refine, SearchAgent, TfidfCorpus, answer_score, is_exact
from hardwon.lab.experiment.trial import Trial, TrialKey, collection_arm, sample
from hardwon.lab.experiment.workspace import CORPUS, Workspace, require_complete
from hardwon.lab.retrieval_set import RetrievalSet, RetrievalTask
from hardwon.memory import Memory

_ALL_TYPES = "all"


def run_search(workspace: Workspace, config: SearchConfig, base: Path, progress: Progress) -> None:
    """Sample the past and test questions, and run the remaining trials of the baseline and of each arm."""
    tasks = RetrievalSet.read(folder := resolve_folder(config.folder, base))

    def chosen(split: Sequence[RetrievalTask], size: int | None) -> list[RetrievalTask]:
        by_id = {task.id: task for task in split}
        return [by_id[name] for name in sample(by_id, size, config.seed, folder)]

    test, past = chosen(tasks.test, config.tasks), chosen(tasks.past, config.past)
    # Drop past questions that are also test questions, since memory would simply hold their answers.
    asked = {task.question.casefold().strip() for task in test}
    past = [task for task in past if task.question.casefold().strip() not in asked]
    experiment = _SearchExperiment(workspace, config, tasks, TfidfCorpus(tasks.texts), past, test, progress)
    experiment.check()
    workspace.pin_tasks([(experiment.type_of(task), task.id) for task in test], digest(test, past, tasks.texts))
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
        """Return a task's type, which `task_type` extracts from its id. It serves as the task's domain."""
        if not self.config.task_type:
            return _ALL_TYPES
        if not (match := re.search(self.config.task_type, task.id)):
            raise UsageError(f"`task_type` finds nothing in the id {task.id}.")
        return match[0]

    def check(self) -> None:
        """Raise UsageError if an arm has no past task to learn from."""
        for arm in self.config.arms:
            for excluded_type, _ in self._groups(arm):
                if not self._past_tasks(excluded_type):
                    raise UsageError(f"The arm {arm.name} has no past task to learn from.")

    def run_arm(self, arm: SearchArm) -> None:
        for excluded_type, tasks in self._groups(arm):
            if self._pending_trials(arm.name, tasks, self.config.attempts):
                with self._build_memory(arm.source or self.config.agent, excluded_type) as memory:
                    self.run(arm.name, tasks, self.config.attempts, self.config.agent, self._refiner(memory, arm))

    def run(
        self, arm: str, tasks: Sequence[RetrievalTask], attempts: int, model: str, refine: Refine | None = None
    ) -> None:
        """Run and save an arm's remaining trials of these tasks."""
        keys, by_id = self._pending_trials(arm, tasks, attempts), {task.id: task for task in tasks}
        save = self.workspace.trial_recorder(keys, self.progress)

        def attempt(key: TrialKey) -> None:
            task = by_id[key.task]
            searcher = SearchAgent(self.config, self.corpus, self.workspace.agent(model, key), refine)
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
            save(trial, replace(run, outcome=outcomes[trial.passed]))

        self.workspace.run_trials(keys, attempt)

    def _pending_trials(self, arm: str, tasks: Sequence[RetrievalTask], attempts: int) -> list[TrialKey]:
        return self.workspace.pending_trials(arm, ((self.type_of(task), task.id) for task in tasks), attempts)

    def _groups(self, arm: SearchArm) -> list[tuple[str | None, Sequence[RetrievalTask]]]:
        """Group the test tasks that share a store. Each group comes with the type excluded from its store, if any."""
        if arm.types == "all":
            return [(None, self.test)]
        types = sorted(set(map(self.type_of, self.test)))
        return [(task_type, [task for task in self.test if self.type_of(task) == task_type]) for task_type in types]

    def _past_tasks(self, excluded_type: str | None) -> list[RetrievalTask]:
        return [task for task in self.past if self.type_of(task) != excluded_type]

    def _build_memory(self, source: str, excluded_type: str | None) -> Memory:
        """Build and open the memory of the past tasks, leaving out the excluded type.

        The source model answers the past questions without memory, and then writes the notes.
        """
        workspace, tasks, model = self.workspace, self._past_tasks(excluded_type), None if source == LABELS else source
        if model:
            self.run(collection_arm(model), tasks, 1, model)
            runs = [workspace.run(TrialKey(collection_arm(model), self.type_of(task), task.id, 0)) for task in tasks]
        else:
            runs = [self._run_from_labels(task) for task in tasks]
        name = f"experience-{source}" + (f"-without-{digest(excluded_type)}" if excluded_type else "")
        with workspace.memory(name, model, CORPUS, lesson_kinds=()) as memory:
            tokens, cost = workspace.remaining_budget()
            corpus_runs = (replace(run, project="") for run in runs)
            require_complete(memory.learn(corpus_runs, max_tokens=tokens, max_cost=cost, progress=self.progress))
        return workspace.memory(name, None, CORPUS, budget=self.config.note_tokens)

    def _run_from_labels(self, task: RetrievalTask) -> Run:
        used = {artifact: self.tasks.texts.get(artifact, "") for artifact in task.gold}
        return Run(id=task.id, task=task.question, used=used, outcome=Outcome.SUCCESS)

    def _refiner(self, memory: Memory, arm: SearchArm) -> Refine:
        def refine(query: str, results: Sequence[str], shown: Collection[str]) -> Hits:
            limit = self.config.results
            hits = memory.refine(query, results, limit=limit, pairs=arm.pairs, allowed=lambda name: name not in shown)
            return hits if arm.verify else Hits(hits, _without_verify_instruction(hits.text))

        return refine


def _without_verify_instruction(notes: str) -> str:
    """Remove the lines before the first note, which tell the agent to verify the notes."""
    return re.sub(r"\n(?:(?!- ).*\n)+", "\n", notes, count=1)
