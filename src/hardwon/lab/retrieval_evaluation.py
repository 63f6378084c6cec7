"""Measure how much artifact experience improves a search, using the public `learn` and `refine`."""

import tempfile
from collections.abc import Sequence, Set
from dataclasses import dataclass
from statistics import fmean

from hardwon.core.progress import Progress, silent
from hardwon.core.run import Outcome, Run, Step
from hardwon.core.settings import Settings
from hardwon.lab.retrieval_set import RetrievalSet, RetrievalTask
from hardwon.memory import Memory

DEPTH = 10


@dataclass(frozen=True, slots=True)
class Scores:
    """The retrieval quality of one ranking method on the test tasks."""

    recall_at_5: float
    """The share of a task's gold artifacts in the top five, averaged over tasks."""
    recall_at_10: float
    all_gold_at_10: float
    """The share of tasks with every gold artifact in the top ten."""
    mean: float
    """The mean of the three scores above."""
    unseen_recall_at_10: float | None
    """Recall of the gold artifacts that no past task used, pooled over tasks. None if there are no such artifacts."""


def score(rankings: Sequence[Sequence[str]], golds: Sequence[Set[str]], seen: Set[str]) -> Scores:
    """Score each task's ranking against its gold artifacts. `seen` holds the artifacts that past tasks used."""
    tasks = list(zip(rankings, golds, strict=True))
    at_5, at_10 = ([len(gold & set(ranking[:k])) / len(gold) for ranking, gold in tasks] for k in (5, DEPTH))
    measures = fmean(at_5), fmean(at_10), fmean(share == 1 for share in at_10)
    unseen = [artifact in ranking[:DEPTH] for ranking, gold in tasks for artifact in gold - seen]
    return Scores(*measures, mean=fmean(measures), unseen_recall_at_10=fmean(unseen) if unseen else None)


@dataclass(frozen=True, slots=True)
class Evaluation:
    """The scores on one retrieval set, without and with memory."""

    set: str
    past: int
    test: int
    search: Scores
    """The scores of the set's own search results."""
    single: Scores
    """The scores after refining with the experience of single artifacts."""
    pairs: Scores
    """The scores after refining with pairs as well, which is the default of `refine`."""


def evaluate(tasks: RetrievalSet, embedding_model: str, progress: Progress = silent) -> Evaluation:
    """Learn the past tasks, and score the refined search results of the test tasks, which are never learned.

    It uses a temporary store, default settings and no chat model.
    """
    settings = Settings(embedding_model=embedding_model)
    rankings: dict[bool, list[list[str]]] = {False: [], True: []}
    with (
        tempfile.TemporaryDirectory() as home,
        # The files of the current folder have nothing to do with the set.
        Memory.open(home, project="lab", settings=settings, checkout=home) as memory,
    ):
        memory.learn((as_run(task, tasks) for task in tasks.past), progress=progress)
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


def as_run(task: RetrievalTask, tasks: RetrievalSet) -> Run:
    """Return a past task as a successful run that used its gold artifacts."""
    return Run(
        id=task.id,
        task=task.question,
        steps=[Step(tool="run_sql", arguments={"sql": task.sql})] if task.sql else [],
        used={artifact: tasks.texts.get(artifact, "") for artifact in task.gold},
        outcome=Outcome.SUCCESS,
    )
