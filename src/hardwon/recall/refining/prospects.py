"""The artifacts that a task may need, each with what experience has to say for it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hardwon.core.artifact import State, Use
from hardwon.core.record import Kind, Record
from hardwon.core.refinement import Relevance
from hardwon.recall import lookup
from hardwon.recall.finder import Finder
from hardwon.recall.likeness import Likeness, Meaning
from hardwon.store.index import DESCRIPTIONS, TASKS, Cue

# How far down the lists by words and by meaning the best experiences overall are taken from.
_NEAREST_TASKS, _NEAREST_DESCRIPTIONS = 40, 15
# Keeps a handful of near-equal tasks from being played off against each other.
_RIDGE = 0.15


@dataclass
class Prospect:
    artifact: str
    rank: int | None = None
    """Its place in the search's results, from 0."""
    records: list[Record] = field(default_factory=list)
    """Its own; more than one if it was renamed."""
    vote: float = 0
    """How much of the task is accounted for by past tasks that used it."""
    likeness: float = 0
    """To the nearest of those, less if that only read it."""
    similar_task: str = ""
    in_vain: float = 0
    """The likeness to the nearest past task for which it lacked what was needed."""
    description: float = 0
    """The likeness to its own text, or to what it contributed."""
    search: float = -math.inf
    experience: float = -math.inf
    """These two are its scores; see `scoring`."""
    relevance: Relevance = Relevance.INCONCLUSIVE
    pair: Record | None = None
    """What ties it to another relevant artifact."""

    @property
    def has_helped(self) -> bool:
        """More is known of it than that a search returned it, or that it lacked something."""
        return any(state.use.rank >= Use.READ.rank for record in self.records for state in State.read(record.metadata))

    @property
    def is_relevant(self) -> bool:
        return self.relevance is Relevance.RELEVANT

    @property
    def score(self) -> float:
        return max(self.search, self.experience) if self.is_relevant else self.search


def gather(finder: Finder, meaning: Meaning | None) -> list[Prospect]:
    """The search's results, the best experiences overall, and the files that the task names."""
    project, results = finder.query.project, finder.query.artifacts
    given = [record for record in finder.about(results) if record.kind is Kind.ARTIFACT]
    tasks, descriptions = (
        Likeness(finder.store, project, finder.query.task, meaning, shelf) for shelf in (TASKS, DESCRIPTIONS)
    )
    index = finder.store.index

    near_tasks = [passage for passage, rank in tasks.ranks.items() if rank < _NEAREST_TASKS]
    near_tasks += _best_of_each(index.cues_to(project, (record.id for record in given), TASKS), tasks.ranks)
    near_descriptions = [passage for passage, rank in descriptions.ranks.items() if rank < _NEAREST_DESCRIPTIONS]
    task_cues = index.cues(near_tasks)
    found = finder.records({cue.record for cue in (*task_cues, *index.cues(near_descriptions))})
    records = {record.id: record for record in (*given, *found, *lookup.by_file_name(finder))}

    prospects = {artifact: Prospect(artifact, rank) for rank, artifact in enumerate(results)}
    of_record = {}
    for record in records.values():
        if record.kind is Kind.ARTIFACT:
            artifact = record.artifacts[0]
            of_record[record.id] = prospects.setdefault(artifact, Prospect(artifact))
            of_record[record.id].records.append(record)
    _weigh_tasks(finder, tasks, [cue for cue in task_cues if cue.record in of_record], of_record)
    _weigh_descriptions(descriptions, index.cues_to(project, of_record, DESCRIPTIONS), of_record)
    return list(prospects.values())


def _best_of_each(cues: Iterable[Cue], ranks: dict[int, int]) -> list[int]:
    near = sorted((cue for cue in cues if cue.passage in ranks), key=lambda cue: -ranks[cue.passage])
    return list({cue.record: cue.passage for cue in near}.values())


def _weigh_tasks(finder: Finder, tasks: Likeness, cues: Sequence[Cue], of_record: dict[str, Prospect]) -> None:
    """Writes the task as a mixture of past ones, by kernel ridge regression, and lets each vote by its share.

    Under plain votes, ten past tasks that match one half of a question drown the one that matches the other half.
    In a mixture they divide their half between them.
    """
    passages = sorted({cue.passage for cue in cues})
    table = tasks.table(passages)
    # Squared, so that the faint likeness of any two texts counts for next to nothing.
    kernel = table**2
    mixture = np.linalg.solve(kernel[1:, 1:] + _RIDGE * np.eye(len(passages)), kernel[0, 1:])
    shares, likeness = (dict(zip(passages, row.tolist(), strict=True)) for row in (mixture, table[0, 1:]))
    texts = finder.store.index.texts(passages)
    for cue in cues:
        prospect, near = of_record[cue.record], likeness[cue.passage]
        prospect.vote += shares[cue.passage] * cue.weight
        if cue.weight < 0:
            prospect.in_vain = max(prospect.in_vain, near)
        elif (weighed := near * cue.weight**0.5) > prospect.likeness:
            prospect.likeness, prospect.similar_task = weighed, texts[cue.passage]


def _weigh_descriptions(descriptions: Likeness, cues: Sequence[Cue], of_record: dict[str, Prospect]) -> None:
    passages = sorted({cue.passage for cue in cues})
    likeness = dict(zip(passages, descriptions.table(passages)[0, 1:].tolist(), strict=True))
    for cue in cues:
        prospect = of_record[cue.record]
        prospect.description = max(prospect.description, likeness[cue.passage])
