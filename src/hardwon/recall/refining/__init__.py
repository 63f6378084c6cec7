"""A search's results, re-ranked and completed: gather candidates, judge them, add their partners, and cut the list.

It needs numpy, so only a flow that refines imports it.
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
from hardwon.recall.refining.candidates import ArtifactCandidate, gather, place
from hardwon.recall.rendering import render

__all__ = ["ArtifactCandidate", "hits", "rank_candidates", "rejudged", "with_partners"]

# Partners of less than the best are mostly noise.
_PAIRED = 3
_ADDED_WITHOUT_LIMIT = 5


def rank_candidates(
    finder: Finder, query_embedding: QueryEmbedding | None, least_vote: float = 0
) -> list[ArtifactCandidate]:
    """Judged by their scores, best first. For `least_vote`, see `gather`."""
    if not (found := gather(finder, query_embedding, least_vote)):
        return []
    scoring.score(found, finder.query.task, *finder.store.index.repetition(finder.query.project))
    return _ranked(found)


def with_partners(finder: Finder, judged: list[ArtifactCandidate]) -> list[ArtifactCandidate]:
    found = list(judged)
    best = [candidate for candidate in _ranked(judged) if candidate.is_relevant][:_PAIRED]
    offered = partners(finder, (candidate.record for candidate in best if candidate.record))
    placed = place(finder, found, (record for partner in offered for record in (partner.of, partner.record)))
    for partner in offered:
        if (candidate := placed[partner.record.id]).pair is None:
            scoring.score_partner(candidate, partner, placed[partner.of.id])
    return _ranked(found)


def hits(finder: Finder, judged: list[ArtifactCandidate], limit: int | None) -> Hits:
    """With no limit, all the results that are not irrelevant and a few more."""
    kept = _kept(judged, limit)
    matches = {candidate.artifact: [*map(finder.checked, _matches(candidate))] for candidate in kept}
    distinct = {match.record.id: match for own in matches.values() for match in own}
    return Hits(
        (_hit(candidate, matches[candidate.artifact], finder.query.budget) for candidate in kept),
        text=render(list(distinct.values()), finder.query.budget).text,
        removed=[each.artifact for each in judged if each.rank is not None and each.relevance is Relevance.IRRELEVANT],
    )


def rejudged(finder: Finder, query_embedding: QueryEmbedding | None, found: Sequence[Match]) -> list[Match]:
    """A briefing's matches, with the notes on artifacts as refining the query's own artifacts would have them."""
    kinds = finder.query.kinds
    if kinds and Kind.ARTIFACT not in kinds:
        return list(found)
    kept = _kept(with_partners(finder, rank_candidates(finder, query_embedding)), None)
    relevant = (match for candidate in kept for match in _matches(candidate))
    return [
        *(match for match in found if match.record.kind not in (Kind.ARTIFACT, Kind.PAIR)),
        *(replace(match, score=Priority.ARTIFACT - Priority.STEP * at) for at, match in enumerate(relevant)),
        *(Match(each.record, Priority.INCONCLUSIVE) for each in kept if each.record and not each.is_relevant),
    ]


def _kept(judged: list[ArtifactCandidate], limit: int | None) -> list[ArtifactCandidate]:
    left = [each for each in judged if each.rank is not None and each.relevance is not Relevance.IRRELEVANT]
    added = [candidate for candidate in _ranked(judged) if candidate.rank is None and candidate.is_relevant]
    return _ranked([*left, *added[: _ADDED_WITHOUT_LIMIT if limit is None else limit]])[:limit]


def _ranked(found: Iterable[ArtifactCandidate]) -> list[ArtifactCandidate]:
    return sorted(found, key=lambda candidate: (-candidate.score, -candidate.experience, candidate.artifact))


def _matches(candidate: ArtifactCandidate) -> list[Match]:
    if not (candidate.is_relevant and candidate.record):
        return []
    own = Match(candidate.record, candidate.score, candidate.similar_task)
    return [own, *([Match(candidate.pair, candidate.score)] if candidate.pair else [])]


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
