"""Gather the artifacts that a task may need, each with the evidence from past tasks for or against it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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

# How many of the nearest tasks and descriptions are considered, both by keywords and by embeddings.
_NEAREST_TASKS, _NEAREST_DESCRIPTIONS = 40, 15
# A briefing names a handful of artifacts, and these are nearly always among so many with the most votes.
_MAX_VOTED = 20
# The ridge penalty. Without it, nearly identical past tasks get large weights of opposite signs.
_RIDGE = 0.15


@dataclass
class ArtifactCandidate:
    """An artifact that a task may need, with its evidence and scores."""

    artifact: str
    rank: int | None = None
    """Its position in the search's results, from 0. None if the search did not return it."""
    former: str = ""
    """The id that the search gave, if the artifact has since been renamed."""
    record: Record | None = None
    """The artifact's record, if it has one."""
    vote: float = 0
    """How much of the task is explained by past tasks that used the artifact."""
    similarity: float = 0
    """The similarity to the nearest of those tasks, discounted if that task only read the artifact."""
    similar_task: str = ""
    """A note that quotes that task."""
    in_vain: float = 0
    """The similarity to the nearest past task that consulted the artifact and did not find what it needed."""
    description: float = 0
    """The task's similarity to the artifact's text, or to what it contributed to past tasks."""
    search: float = -math.inf
    """The score from its position in the search's results; see `scoring`."""
    experience: float = -math.inf
    """The score from past tasks; see `scoring`."""
    relevance: Relevance = Relevance.INCONCLUSIVE
    pair: Record | None = None
    """The pair record that links it to another relevant artifact."""

    @property
    def has_helped(self) -> bool:
        """Whether a past task read, used or changed the artifact, rather than only listing it or finding it lacking."""
        uses = (Use.READ, Use.USED, Use.CHANGED)
        return self.record is not None and any(self.record.metadata.get(use) for use in uses)

    @property
    def is_relevant(self) -> bool:
        return self.relevance is Relevance.RELEVANT

    @property
    def score(self) -> float:
        return max(self.search, self.experience) if self.is_relevant else self.search


class _Vote(NamedTuple):
    """A past task's vote for an artifact that it used, or against one that lacked what it needed."""

    link: PassageLink
    share: float
    """How much of the current task is explained by that past task."""
    similarity: float


def gather(finder: Finder, query_embedding: QueryEmbedding | None) -> list[ArtifactCandidate]:
    """Return the search's results, the artifacts that similar tasks needed, and the files that the task names."""
    results = finder.results()
    given = [record for record in finder.about(results) if _is_artifact(record)]
    tasks = Similarity(finder, query_embedding, TASKS)
    links = _links_of_nearest(finder, tasks, given)
    voted = [record for record in finder.records(link.record for link in links) if _is_artifact(record)]
    ids = {record.id for record in voted}
    votes = _votes(tasks, [link for link in links if link.record in ids])
    return _candidates(finder, query_embedding, results, [*given, *voted], votes)


def gather_best(finder: Finder, query_embedding: QueryEmbedding | None, min_vote: float) -> list[ArtifactCandidate]:
    """Return the few candidates that a briefing could name, or none if no vote reaches `min_vote`.

    Similar tasks touch hundreds of artifacts. Unlike `gather`, this counts their votes before it loads any record.
    """
    tasks = Similarity(finder, query_embedding, TASKS)
    votes = _votes(tasks, _links_of_nearest(finder, tasks, ()))
    totals: dict[str, float] = defaultdict(float)
    for vote in votes:
        totals[vote.link.record] += max(vote.share * vote.link.weight, 0)
    best = sorted(totals, key=lambda record: (-totals[record], record))[:_MAX_VOTED]
    # A renamed artifact's vote is split between its two names.
    if min_vote and not (best and 2 * totals[best[0]] >= min_vote):
        return []
    return _candidates(finder, query_embedding, {}, finder.records(best), votes)


def _candidates(
    finder: Finder,
    query_embedding: QueryEmbedding | None,
    results: Mapping[str, str],
    records: Sequence[Record],
    votes: Sequence[_Vote],
) -> list[ArtifactCandidate]:
    """Return a candidate for each result and record, and for each artifact that the task names or describes."""
    index, descriptions = finder.store.index, Similarity(finder, query_embedding, DESCRIPTIONS)
    described = finder.records(link.record for link in index.links(descriptions.ranks(_NEAREST_DESCRIPTIONS)))
    merged = finder.merged_by_artifact(
        [record for record in (*records, *described, *exact_lookup.by_file_name(finder)) if _is_artifact(record)]
    )

    candidates = [
        ArtifactCandidate(artifact, rank, former="" if artifact == as_given else as_given)
        for rank, (artifact, as_given) in enumerate(results.items())
    ]
    of_merged = attach_records(finder, candidates, merged.values())
    of_record = {part: of_merged[record.id] for part, record in merged.items()}
    _add_task_votes(finder, [vote for vote in votes if vote.link.record in of_record], of_record)
    _add_description_similarity(descriptions, index.links_to(finder.query.project, of_record, DESCRIPTIONS), of_record)
    return candidates


def attach_records(
    finder: Finder, candidates: list[ArtifactCandidate], records: Iterable[Record]
) -> dict[str, ArtifactCandidate]:
    """Attach each record to its artifact's candidate, and return the candidates by record id.

    A new candidate is appended to `candidates` for an artifact that has none.
    """
    by_id = {candidate.artifact: candidate for candidate in candidates}
    spellings, by_record = Spellings(by_id, finder.present.plain), {}
    for record in {record.id: record for record in records}.values():
        artifact = record.artifacts[0]
        form = form_in(record.metadata, artifact)
        if found := spellings.of(artifact, form) or spellings.without_schema(artifact, form):
            candidate = by_id[found[0]]
        else:
            candidates.append(candidate := ArtifactCandidate(artifact))
        candidate.record, by_record[record.id] = record, candidate
    return by_record


def _is_artifact(record: Record) -> bool:
    return record.kind is Kind.ARTIFACT


def _best_passage_per_record(links: Iterable[PassageLink], ranks: dict[int, int]) -> list[int]:
    near = sorted((link for link in links if link.passage in ranks), key=lambda link: -ranks[link.passage])
    return list({link.record: link.passage for link in near}.values())


def _links_of_nearest(finder: Finder, tasks: Similarity, given: Sequence[Record]) -> list[PassageLink]:
    """Return the links from the nearest past tasks, and from the nearest task of each `given` record."""
    ranks = tasks.ranks() if given else tasks.ranks(_NEAREST_TASKS)
    of_given = finder.store.index.links_to(finder.query.project, (record.id for record in given), TASKS)
    near = [
        *(passage for passage in ranks if ranks[passage] < _NEAREST_TASKS),
        *_best_passage_per_record(of_given, ranks),
    ]
    return finder.links(near)


def _votes(tasks: Similarity, links: Sequence[PassageLink]) -> list[_Vote]:
    """Express the task as a mixture of past tasks by kernel ridge regression, and let each vote by its share.

    With plain votes, ten past tasks that match one half of a question would outvote the one that matches the other
    half. In a mixture they split their half between them.
    """
    passages = sorted({link.passage for link in links})
    table = tasks.table(passages)
    # Squared, so that the slight similarity between any two texts counts for almost nothing.
    kernel = table**2
    mixture = np.linalg.solve(kernel[1:, 1:] + _RIDGE * np.eye(len(passages)), kernel[0, 1:])
    shares, similarity = (dict(zip(passages, row.tolist(), strict=True)) for row in (mixture, table[0, 1:]))
    return [_Vote(link, shares[link.passage], similarity[link.passage]) for link in links]


def _add_task_votes(finder: Finder, votes: Sequence[_Vote], of_record: dict[str, ArtifactCandidate]) -> None:
    texts = finder.store.index.texts({vote.link.passage for vote in votes})
    for link, share, similarity in votes:
        candidate = of_record[link.record]
        if link.weight < 0 and candidate.record and finder.present.has_outdated_lack(candidate.record):
            continue
        candidate.vote += share * link.weight
        if link.weight < 0:
            candidate.in_vain = max(candidate.in_vain, similarity)
        elif (weighted := similarity * link.weight**0.5) > candidate.similarity:
            candidate.similarity, candidate.similar_task = weighted, finder.similar_task(link, texts[link.passage])


def _add_description_similarity(
    descriptions: Similarity, links: Sequence[PassageLink], of_record: dict[str, ArtifactCandidate]
) -> None:
    passages = sorted({link.passage for link in links})
    similarity = dict(zip(passages, descriptions.table(passages, only_task=True)[0, 1:].tolist(), strict=True))
    for link in links:
        candidate = of_record[link.record]
        candidate.description = max(candidate.description, similarity[link.passage])
