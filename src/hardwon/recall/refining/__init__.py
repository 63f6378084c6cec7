"""A search's results, re-ranked and completed: gather prospects, judge them, add their partners, and cut the list.

It needs numpy, so only a flow that refines imports it.
"""

from collections.abc import Iterable

from hardwon.core.briefing import Freshness
from hardwon.core.refinement import Hit, Hits, Relevance
from hardwon.recall.finder import Finder, Match
from hardwon.recall.likeness import Meaning
from hardwon.recall.partners import partners
from hardwon.recall.refining import scoring
from hardwon.recall.refining.prospects import Prospect, gather
from hardwon.recall.rendering import render
from hardwon.recall.similar import similar_task

__all__ = ["Prospect", "hits", "prospects", "with_partners"]

# Partners of less than the best are mostly noise.
_PAIRED = 3
_ADDED_WITHOUT_LIMIT = 5


def prospects(finder: Finder, meaning: Meaning | None) -> list[Prospect]:
    """Judged by their scores, best first."""
    found = gather(finder, meaning)
    scoring.score(found, finder.query.task, *finder.store.index.repetition(finder.query.project))
    return _ranked(found)


def with_partners(finder: Finder, judged: list[Prospect]) -> list[Prospect]:
    found = {prospect.artifact: prospect for prospect in judged}
    best = [prospect.artifact for prospect in _ranked(judged) if prospect.is_relevant][:_PAIRED]
    for partner in partners(finder, best):
        artifact = partner.record.artifacts[0]
        prospect = found.setdefault(artifact, Prospect(artifact, records=[partner.record]))
        if prospect.pair is None:
            scoring.score_partner(prospect, partner, found[partner.of])
    return _ranked(found.values())


def hits(finder: Finder, judged: list[Prospect], limit: int | None) -> Hits:
    """With no limit, all the results that are not irrelevant and a few more."""
    given = [prospect for prospect in judged if prospect.rank is not None]
    added = [prospect for prospect in _ranked(judged) if prospect.rank is None and prospect.is_relevant]
    left = [prospect for prospect in given if prospect.relevance is not Relevance.IRRELEVANT]
    kept = _ranked([*left, *added[: _ADDED_WITHOUT_LIMIT if limit is None else limit]])[:limit]
    matches = {prospect.artifact: _matches(finder, prospect) for prospect in kept}
    distinct = {match.record.id: match for own in matches.values() for match in own}
    return Hits(
        (_hit(prospect, matches[prospect.artifact], finder.query.budget) for prospect in kept),
        text=render(list(distinct.values()), finder.query.budget).text,
        removed=[prospect.artifact for prospect in given if prospect.relevance is Relevance.IRRELEVANT],
    )


def _ranked(found: Iterable[Prospect]) -> list[Prospect]:
    return sorted(found, key=lambda prospect: (-prospect.score, -prospect.experience, prospect.artifact))


def _matches(finder: Finder, prospect: Prospect) -> list[Match]:
    if not prospect.is_relevant:
        return []
    own = Match(prospect.records[0], prospect.score, similar_task(prospect.similar_task))
    return [finder.checked(own), *([Match(prospect.pair, prospect.score)] if prospect.pair else [])]


def _hit(prospect: Prospect, matches: list[Match], budget: int) -> Hit:
    return Hit(
        artifact=prospect.artifact,
        score=round(prospect.score, 3),
        relevance=prospect.relevance,
        is_added=prospect.rank is None,
        text=render(matches, budget).text,
        records=tuple(match.record for match in matches),
        snippets=tuple(matches[0].snippets) if matches else (),
        freshness=matches[0].freshness if matches else Freshness.UNCHECKED,
    )
