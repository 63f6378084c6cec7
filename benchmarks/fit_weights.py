"""Fits the weights of `refine`, and prints them and their scores beside the shipped ones.

Each set's past tasks are learned in order. Those of the last quarter are first ranked as new tasks, and these rankings
are what is fitted: one set of weights for all sets, by a listwise logistic loss. The test tasks only give the scores.
"""

import argparse
import math
import random
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from hardwon import Memory, Settings
from hardwon.core.briefing import Query
from hardwon.flows.advising.briefing import open_finder
from hardwon.flows.context import Context
from hardwon.lab.retrieval_evaluation import DEPTH, as_run, score
from hardwon.lab.retrieval_set import RetrievalSet, RetrievalTask
from hardwon.recall import refining
from hardwon.recall.freshness import CurrentArtifacts
from hardwon.recall.refining import scoring
from hardwon.recall.refining.scoring import Features
from hardwon.store.sqlite import SqliteStore

PROJECT = "lab"
HELD_OUT_SHARE = 0.25
# So many held-out tasks are ranked before they are learned in their turn.
BATCH = 20
# Experience pushes down what no past task used, so the loss counts such gold twice.
UNSEEN_WEIGHT = 2
# Keeps a weight that the data say nothing about at zero.
RIDGE = 1e-4
STEPS = 60
# The features that also lift a result of the search.
LIFTING = np.array([name in ("id_words", "named") for name in Features._fields])


class Ranking(NamedTuple):
    """One task's candidates, a row for each.

    A candidate has two scores, by its place in the search and by experience, and the higher counts. Each is an offset
    plus the weighted features; the offset is minus infinity for a score that the candidate does not have.
    """

    features: np.ndarray
    offsets: np.ndarray
    gold: np.ndarray
    """How much it counts that the candidate is ranked high; 0 if the task did not need it."""


def held_out_rankings(memory: Memory, home: Path, tasks: RetrievalSet) -> Iterator[Ranking]:
    """Learns all the past tasks on the way."""
    cut = round((1 - HELD_OUT_SHARE) * len(tasks.past))
    memory.learn(as_run(task, tasks) for task in tasks.past[:cut])
    with closing(SqliteStore(home)) as store:
        context = Context.open(store, Settings(), PROJECT, home)
        for start in range(cut, len(tasks.past), BATCH):
            seen = {artifact for task in tasks.past[:start] for artifact in task.gold}
            batch = tasks.past[start : start + BATCH]
            rankings = (ranking_of(context, task, tasks.results[task.id], seen) for task in batch)
            yield from (ranking for ranking in rankings if ranking.gold.any())
            memory.learn(as_run(task, tasks) for task in batch)


def ranking_of(context: Context, task: RetrievalTask, results: Sequence[str], seen: set[str]) -> Ranking:
    embedding = context.embedding.embed_query(context.caller, PROJECT, task.question)
    query = Query(project=PROJECT, task=task.question, artifacts=tuple(results), budget=0)
    with open_finder(context, query, CurrentArtifacts(None, {})) as finder:
        candidates = refining.rank_candidates(finder, embedding)
        uses, repeats = finder.store.index.repetition(PROJECT)
    features_of = scoring.features_of(candidates, task.question, uses, repeats)
    say = repeats / uses if any(candidate.is_relevant for candidate in candidates) else 0
    features, offsets, gold = [], [], []
    for candidate in candidates:
        own = features_of[candidate.artifact]
        is_related = scoring.is_related(candidate, is_named=bool(own.named))
        if is_related or candidate.rank is not None:
            lifting = say * LIFTING * own
            features.append((lifting, own))
            offsets.append((candidate.search - lifting @ scoring.WEIGHTS, 0 if is_related else -math.inf))
            gold.append((candidate.artifact in task.gold) * (1 if candidate.artifact in seen else UNSEEN_WEIGHT))
    return Ranking(np.array(features, float), np.array(offsets), np.array(gold) / len(task.gold))


def loss(weights: np.ndarray, sets: Sequence[Sequence[Ranking]]) -> tuple[float, np.ndarray, np.ndarray]:
    """The mean loss with its gradient and its Hessian. Each set counts the same."""
    value, gradient, hessian = RIDGE * weights @ weights / 2, RIDGE * weights, RIDGE * np.eye(len(weights))
    for rankings in sets:
        for ranking in rankings:
            both = ranking.features @ weights + ranking.offsets
            scores, features = both.max(axis=1), ranking.features[np.arange(len(both)), both.argmax(axis=1)]
            gold = ranking.gold / (len(sets) * len(rankings))
            log_chances = scores - np.logaddexp.reduce(scores)
            chances = np.exp(log_chances)
            centred = features - chances @ features
            value -= gold @ log_chances
            gradient -= gold @ centred
            hessian += gold.sum() * (chances * centred.T) @ centred
    return value, gradient, hessian


def fit(sets: Sequence[Sequence[Ranking]]) -> Features:
    """By Newton's method from zero. Steps are halved until they help, since the higher of two scores has a kink."""
    weights = np.zeros(len(Features._fields))
    for _ in range(STEPS):
        value, gradient, hessian = loss(weights, sets)
        step = np.linalg.solve(hessian, gradient)
        tries = (weights - step / 2**halvings for halvings in range(10))
        if (better := next((own for own in tries if loss(own, sets)[0] < value - 1e-6), None)) is None:
            break
        weights = better
    return Features(*weights.round(1).tolist())


def test_score(memory: Memory, tasks: RetrievalSet, weights: Features) -> float:
    """The mean of `hardwon eval artifacts`, with pairs."""
    with patch.object(scoring, "WEIGHTS", weights):
        hits = [memory.refine(task.question, tasks.results[task.id], limit=DEPTH) for task in tasks.test]
    rankings = [[hit.artifact for hit in own] for own in hits]
    return score(rankings, [set(task.gold) for task in tasks.test], set()).mean


def sampled(tasks: Sequence[RetrievalTask], most: int) -> list[RetrievalTask]:
    return [tasks[at] for at in sorted(random.Random(0).sample(range(len(tasks)), min(most, len(tasks))))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, help="a folder of retrieval sets, such as ../shared/eval")
    parser.add_argument("--past", type=int, default=sys.maxsize, help="sample so many past tasks of each set")
    parser.add_argument("--test", type=int, default=sys.maxsize, help="sample so many test tasks of each set")
    options = parser.parse_args()
    if not (folders := sorted(path.parent for path in options.sets.glob("*/search.jsonl*"))):
        parser.error(f"{options.sets} holds no retrieval set")

    with ExitStack() as stack:
        learned, held_out = [], []
        for whole in map(RetrievalSet.read, folders):
            print(f"Learning {whole.name}", file=sys.stderr)
            tasks = replace(whole, past=sampled(whole.past, options.past), test=sampled(whole.test, options.test))
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            memory = stack.enter_context(Memory.open(home, project=PROJECT, settings=Settings(), checkout=home))
            held_out.append(list(held_out_rankings(memory, home, tasks)))
            learned.append((memory, tasks))
        both = scoring.WEIGHTS, fit(held_out)

        print(f"{'':28} shipped  fitted")
        for name, *weights in zip(Features._fields, *both, strict=True):
            print(f"{'Weight of ' + name:28}{weights[0]:8.1f}{weights[1]:8.1f}")
        show(f"Loss on {sum(map(len, held_out))} past tasks", [loss(np.array(own), held_out)[0] for own in both])
        scores = []
        for memory, tasks in learned:
            scores.append([test_score(memory, tasks, weights) for weights in both])
            show(f"{tasks.name}, {len(tasks.test)} tests", scores[-1])
        show("Mean", [fmean(column) for column in zip(*scores, strict=True)])


def show(label: str, values: Sequence[float]) -> None:
    print(f"{label:28}" + "".join(f"{value:8.3f}" for value in values), flush=True)


if __name__ == "__main__":
    main()
