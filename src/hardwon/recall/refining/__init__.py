"""Refine a search's results: gather candidate artifacts, score them, add their partners, and cut the list.

This package loads numpy, so it is imported only when something is refined.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hardwon.core.briefing import Freshness
from hardwon.core.record import Kind
from hardwon.core.refined_results import Hit, Hits, Relevance
from hardwon.recall.paired_artifacts import partners
from hardwon.recall.priorities import Priority
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.recall.refining import scoring
from hardwon.recall.refining.candidates import ArtifactCandidate, attach_records, gather, gather_best
from hardwon.recall.rendering import render

__all__ = ["ArtifactCandidate", "hits", "rank_candidates", "rejudged", "with_partners"]

# Only this many of the best artifacts bring in their partners. Those of the others are mostly noise.
_MAX_WITH_PARTNERS = 3
_ADDED_WITHOUT_LIMIT = 5


def rank_candidates(
    finder: Finder, query_embedding: QueryEmbedding | None, min_vote: float | None = None
) -> list[ArtifactCandidate]:
    """Gather and score the candidates for a task, and return them best first. For `min_vote`, see `gather_best`."""
    found = gather(finder, query_embedding) if min_vote is None else gather_best(finder, query_embedding, min_vote)
    if found:
        scoring.score(found, finder.query.task, *finder.store.index.repetition(finder.query.project))
    return _ranked(found)


def with_partners(finder: Finder, judged: list[ArtifactCandidate]) -> list[ArtifactCandidate]:
    """Add the partners of the best relevant candidates, and rank them all again."""
    found = list(judged)
    best = [candidate for candidate in _ranked(judged) if candidate.is_relevant][:_MAX_WITH_PARTNERS]
    offered = partners(finder, (candidate.record for candidate in best if candidate.record))
    by_record = attach_records(
        finder, found, (record for partner in offered for record in (partner.of, partner.record))
    )
    for partner in offered:
        if (candidate := by_record[partner.record.id]).pair is None:
            scoring.score_partner(candidate, partner, by_record[partner.of.id])
    return _ranked(found)


def hits(finder: Finder, judged: list[ArtifactCandidate], limit: int | None) -> Hits:
    """Turn scored candidates into at most `limit` hits.

    Without a limit, return all the search's results that are not irrelevant, and a few added artifacts.
    """
    selected = _select(judged, limit)
    matches = {candidate.artifact: [*map(finder.checked, _matches(candidate))] for candidate in selected}
    distinct = {match.record.id: match for group in matches.values() for match in group}
    return Hits(
        (_hit(candidate, matches[candidate.artifact], finder.query.budget) for candidate in selected),
        text=render(list(distinct.values()), finder.query.budget).text,
        removed=[
            candidate.artifact
            for candidate in judged
            if candidate.rank is not None and candidate.relevance is Relevance.IRRELEVANT
        ],
    )


def rejudged(finder: Finder, query_embedding: QueryEmbedding | None, found: Sequence[Match]) -> list[Match]:
    """Replace the artifact and pair matches of a briefing with the result of refining the query's artifacts."""
    kinds = finder.query.kinds
    if kinds and Kind.ARTIFACT not in kinds:
        return list(found)
    selected = _select(with_partners(finder, rank_candidates(finder, query_embedding)), None)
    relevant = (match for candidate in selected for match in _matches(candidate))
    return [
        *(match for match in found if match.record.kind not in (Kind.ARTIFACT, Kind.PAIR)),
        *(replace(match, score=Priority.ARTIFACT - Priority.STEP * rank) for rank, match in enumerate(relevant)),
        *(
            Match(candidate.record, Priority.INCONCLUSIVE)
            for candidate in selected
            if candidate.record and not candidate.is_relevant
        ),
    ]


def _select(judged: list[ArtifactCandidate], limit: int | None) -> list[ArtifactCandidate]:
    results = [
        candidate
        for candidate in judged
        if candidate.rank is not None and candidate.relevance is not Relevance.IRRELEVANT
    ]
    added = [candidate for candidate in _ranked(judged) if candidate.rank is None and candidate.is_relevant]
    return _ranked([*results, *added[: _ADDED_WITHOUT_LIMIT if limit is None else limit]])[:limit]


def _ranked(found: Iterable[ArtifactCandidate]) -> list[ArtifactCandidate]:
    return sorted(found, key=lambda candidate: (-candidate.score, -candidate.experience, candidate.artifact))


def _matches(candidate: ArtifactCandidate) -> list[Match]:
    if not (candidate.is_relevant and candidate.record):
        return []
    match = Match(candidate.record, candidate.score, candidate.similar_task)
    return [match, *([Match(candidate.pair, candidate.score)] if candidate.pair else [])]


def _hit(candidate: ArtifactCandidate, matches: list[Match], budget: int) -> Hit:
    return Hit(
        artifact=candidate.artifact,
        score=round(candidate.score, 3),
        relevance=candidate.relevance,
        is_added=candidate.rank is None,
        former=candidate.former,
        text=render(matches, budget).text,
        records=tuple(match.record for match in matches),
        snippets=tuple(matches[0].snippets) if matches else (),
        freshness=matches[0].freshness if matches else Freshness.UNCHECKED,
    )
