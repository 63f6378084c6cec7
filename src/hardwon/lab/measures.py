"""How well rankings hold the artifacts that their tasks needed."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from statistics import fmean

DEPTH = 10


@dataclass(frozen=True, slots=True)
class Scores:
    recall_at_5: float
    """The share of a task's gold artifacts in the top five, averaged over tasks."""
    recall_at_10: float
    all_gold_at_10: float
    """The share of tasks with every gold artifact in the top ten."""
    mean: float
    """Of those three."""
    unseen_recall_at_10: float | None
    """Of the gold artifacts that no past task used, counted together; None if there are none."""


def score(rankings: Sequence[Sequence[str]], golds: Sequence[Set[str]], seen: Set[str]) -> Scores:
    tasks = list(zip(rankings, golds, strict=True))
    at_5, at_10 = ([len(gold & set(ranking[:k])) / len(gold) for ranking, gold in tasks] for k in (5, DEPTH))
    measures = fmean(at_5), fmean(at_10), fmean(share == 1 for share in at_10)
    unseen = [artifact in ranking[:DEPTH] for ranking, gold in tasks for artifact in gold - seen]
    return Scores(*measures, mean=fmean(measures), unseen_recall_at_10=fmean(unseen) if unseen else None)
