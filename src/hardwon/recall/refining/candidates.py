"""The artifacts that a task may need, each with what experience has to say for it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hardwon.core.artifact import Use, form_in
from hardwon.core.record import Kind, Record
from hardwon.core.refined_results import Relevance
from hardwon.recall import exact_lookup
from hardwon.recall.artifact_id_spellings import Spellings
from hardwon.recall.record_finder import Finder, QueryEmbedding
from hardwon.recall.similarity import Similarity
from hardwon.store.index import DESCRIPTIONS, TASKS, PassageLink

# How far down the lists by words and by meaning the best experiences overall are taken from.
_NEAREST_TASKS, _NEAREST_DESCRIPTIONS = 40, 15
# Keeps a handful of near-equal tasks from being played off against each other.
_RIDGE = 0.15


@dataclass
class ArtifactCandidate:
    artifact: str
    rank: int | None = None
    """Its place in the search's results, from 0."""
    former: str = ""
    """The id that the search gave, if that is out of date."""
    record: Record | None = None
    """Its own."""
    vote: float = 0
    """How much of the task is accounted for by past tasks that used it."""
    similarity: float = 0
    """To the nearest of those, less if that only read it."""
    similar_task: str = ""
    """That task, as a note quotes it."""
    in_vain: float = 0
    """The similarity to the nearest past task for which it lacked what was needed."""
    description: float = 0
    """The similarity to its own text, or to what it contributed."""
    search: float = -math.inf
    experience: float = -math.inf
    """These two are its scores; see `scoring`."""
    relevance: Relevance = Relevance.INCONCLUSIVE
    pair: Record | None = None
    """What ties it to another relevant artifact."""

    @property
    def has_helped(self) -> bool:
        """More is known of it than that a search returned it, or that it lacked something."""
        uses = (Use.READ, Use.USED, Use.CHANGED)
        return self.record is not None and any(self.record.metadata.get(use) for use in uses)

    @property
    def is_relevant(self) -> bool:
        return self.relevance is Relevance.RELEVANT

    @property
    def score(self) -> float:
        return max(self.search, self.experience) if self.is_relevant else self.search


class _Vote(NamedTuple):
    """A past task's say for an artifact that it used, or against one that it consulted in vain."""

    link: PassageLink
    record: Record
    share: float
    """How much of the task at hand that past task accounts for."""
    similarity: float


def gather(finder: Finder, query_embedding: QueryEmbedding | None, least_vote: float = 0) -> list[ArtifactCandidate]:
    """The search's results, the best experiences overall, and the files that the task names.

    With no results, a caller may want none unless one has `least_vote`. That is seldom, and quick to rule out.
    """
    index, results = finder.store.index, finder.results()
    given = [record for record in finder.about(results) if _is_own(record)]
    votes = _votes(finder, Similarity(finder, query_embedding, TASKS), given)
    if not results and _most_for_one(finder, votes) < least_vote:
        return []

    descriptions = Similarity(finder, query_embedding, DESCRIPTIONS)
    links = (*(vote.link for vote in votes), *index.links(descriptions.ranks(_NEAREST_DESCRIPTIONS)))
    found = finder.records(link.record for link in links)
    whole = finder.merged_by_artifact(
        [record for record in (*given, *found, *exact_lookup.by_file_name(finder)) if _is_own(record)]
    )

    candidates = [
        ArtifactCandidate(artifact, rank, former="" if artifact == as_given else as_given)
        for rank, (artifact, as_given) in enumerate(results.items())
    ]
    of_whole = place(finder, candidates, whole.values())
    of_record = {part: of_whole[record.id] for part, record in whole.items()}
    _weigh_tasks(finder, votes, of_record)
    _weigh_descriptions(descriptions, index.links_to(finder.query.project, of_record, DESCRIPTIONS), of_record)
    return candidates


def place(
    finder: Finder, candidates: list[ArtifactCandidate], records: Iterable[Record]
) -> dict[str, ArtifactCandidate]:
    """Each record's candidate, by the record's id. One is added for an artifact that has none."""
    by_id = {candidate.artifact: candidate for candidate in candidates}
    spellings, placed = Spellings(by_id, finder.present.plain), {}
    for record in {record.id: record for record in records}.values():
        artifact = record.artifacts[0]
        form = form_in(record.metadata, artifact)
        if found := spellings.of(artifact, form) or spellings.without_schema(artifact, form):
            candidate = by_id[found[0]]
        else:
            candidates.append(candidate := ArtifactCandidate(artifact))
        candidate.record, placed[record.id] = record, candidate
    return placed


def _is_own(record: Record) -> bool:
    return record.kind is Kind.ARTIFACT


def _best_of_each(links: Iterable[PassageLink], ranks: dict[int, int]) -> list[int]:
    near = sorted((link for link in links if link.passage in ranks), key=lambda link: -ranks[link.passage])
    return list({link.record: link.passage for link in near}.values())


def _votes(finder: Finder, tasks: Similarity, given: Sequence[Record]) -> list[_Vote]:
    """Writes the task as a mixture of past ones, by kernel ridge regression, and lets each vote by its share.

    Under plain votes, ten past tasks that match one half of a question drown the one that matches the other half.
    In a mixture they divide their half between them.
    """
    ranks = tasks.ranks() if given else tasks.ranks(_NEAREST_TASKS)
    of_given = finder.store.index.links_to(finder.query.project, (record.id for record in given), TASKS)
    near = [*(passage for passage in ranks if ranks[passage] < _NEAREST_TASKS), *_best_of_each(of_given, ranks)]
    links = finder.links(near)
    own = {record.id: record for record in finder.records(link.record for link in links) if _is_own(record)}
    links = [link for link in links if link.record in own]

    passages = sorted({link.passage for link in links})
    table = tasks.table(passages)
    # Squared, so that the faint similarity of any two texts counts for next to nothing.
    kernel = table**2
    mixture = np.linalg.solve(kernel[1:, 1:] + _RIDGE * np.eye(len(passages)), kernel[0, 1:])
    shares, similarity = (dict(zip(passages, row.tolist(), strict=True)) for row in (mixture, table[0, 1:]))
    return [_Vote(link, own[link.record], shares[link.passage], similarity[link.passage]) for link in links]


def _most_for_one(finder: Finder, votes: Iterable[_Vote]) -> float:
    """No artifact's vote is higher than this, under all its names together."""
    sums: dict[str, float] = defaultdict(float)
    for vote in votes:
        sums[finder.key(vote.record)] += max(vote.share * vote.link.weight, 0)
    return max(sums.values(), default=0)


def _weigh_tasks(finder: Finder, votes: Sequence[_Vote], of_record: dict[str, ArtifactCandidate]) -> None:
    texts = finder.store.index.texts({vote.link.passage for vote in votes})
    for link, _, share, similarity in votes:
        candidate = of_record[link.record]
        if link.weight < 0 and candidate.record and finder.present.has_outlived_lack(candidate.record):
            continue
        candidate.vote += share * link.weight
        if link.weight < 0:
            candidate.in_vain = max(candidate.in_vain, similarity)
        elif (weighed := similarity * link.weight**0.5) > candidate.similarity:
            candidate.similarity, candidate.similar_task = weighed, finder.similar_task(link, texts[link.passage])


def _weigh_descriptions(
    descriptions: Similarity, links: Sequence[PassageLink], of_record: dict[str, ArtifactCandidate]
) -> None:
    passages = sorted({link.passage for link in links})
    similarity = dict(zip(passages, descriptions.table(passages, only_task=True)[0, 1:].tolist(), strict=True))
    for link in links:
        candidate = of_record[link.record]
        candidate.description = max(candidate.description, similarity[link.passage])
