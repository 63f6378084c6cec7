"""What artifact experience adds to a search, measured through the public `learn` and `refine`."""

import tempfile
from dataclasses import dataclass

from hardwon.core.progress import Progress, silent
from hardwon.core.run import Outcome, Run, Step
from hardwon.core.settings import Settings
from hardwon.lab.measures import DEPTH, Scores, score
from hardwon.lab.retrieval_set import RetrievalSet, Task
from hardwon.memory import Memory


@dataclass(frozen=True, slots=True)
class Evaluation:
    set: str
    past: int
    test: int
    search: Scores
    single: Scores
    """With the experience of single artifacts."""
    pairs: Scores
    """With that of pairs as well, as `refine` is by default."""


def evaluate(tasks: RetrievalSet, embedding_model: str, progress: Progress = silent) -> Evaluation:
    """In a store of its own, with default settings and no chat model. Test tasks are never learned."""
    settings = Settings(embedding_model=embedding_model)
    rankings: dict[bool, list[list[str]]] = {False: [], True: []}
    with (
        tempfile.TemporaryDirectory() as home,
        # The files of the current folder have nothing to do with the set.
        Memory.open(home, project="lab", settings=settings, checkout=home) as memory,
    ):
        memory.learn((_run(task, tasks) for task in tasks.past), progress=progress)
        for done, task in enumerate(tasks.test):
            progress("Scoring", done, len(tasks.test))
            for pairs, ranked in rankings.items():
                hits = memory.refine(task.question, tasks.results[task.id], limit=DEPTH, pairs=pairs)
                ranked.append([hit.artifact for hit in hits])
    golds = [set(task.gold) for task in tasks.test]
    seen = {artifact for task in tasks.past for artifact in task.gold}
    searched = [tasks.results[task.id] for task in tasks.test]
    scores = (score(ranked, golds, seen) for ranked in (searched, rankings[False], rankings[True]))
    return Evaluation(tasks.name, len(tasks.past), len(tasks.test), *scores)


def _run(task: Task, tasks: RetrievalSet) -> Run:
    return Run(
        id=task.id,
        task=task.question,
        steps=[Step(tool="run_sql", arguments={"sql": task.sql})] if task.sql else [],
        used={artifact: tasks.texts.get(artifact, "") for artifact in task.gold},
        outcome=Outcome.SUCCESS,
    )
