"""A search's results, re-ranked and completed: gather prospects, judge them, add their partners, and cut the list.

It needs numpy, so only a flow that refines imports it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hardwon.core.briefing import Freshness
from hardwon.core.record import Kind
from hardwon.core.refinement import Hit, Hits, Relevance
from hardwon.recall.finder import Finder, Match, Meaning
from hardwon.recall.partners import partners
from hardwon.recall.priorities import Priority
from hardwon.recall.refining import scoring
from hardwon.recall.refining.prospects import Prospect, gather, place
from hardwon.recall.rendering import render

__all__ = ["Prospect", "hits", "prospects", "rejudged", "with_partners"]

# Partners of less than the best are mostly noise.
_PAIRED = 3
_ADDED_WITHOUT_LIMIT = 5


def prospects(finder: Finder, meaning: Meaning | None) -> list[Prospect]:
    """Judged by their scores, best first."""
    found = gather(finder, meaning)
    scoring.score(found, finder.query.task, *finder.store.index.repetition(finder.query.project))
    return _ranked(found)


def with_partners(finder: Finder, judged: list[Prospect]) -> list[Prospect]:
    found = list(judged)
    best = [prospect for prospect in _ranked(judged) if prospect.is_relevant][:_PAIRED]
    offered = partners(finder, (prospect.record for prospect in best if prospect.record))
    placed = place(finder, found, (record for partner in offered for record in (partner.of, partner.record)))
    for partner in offered:
        if (prospect := placed[partner.record.id]).pair is None:
            scoring.score_partner(prospect, partner, placed[partner.of.id])
    return _ranked(found)


def hits(finder: Finder, judged: list[Prospect], limit: int | None) -> Hits:
    """With no limit, all the results that are not irrelevant and a few more."""
    kept = _kept(judged, limit)
    matches = {prospect.artifact: [*map(finder.checked, _matches(prospect))] for prospect in kept}
    distinct = {match.record.id: match for own in matches.values() for match in own}
    return Hits(
        (_hit(prospect, matches[prospect.artifact], finder.query.budget) for prospect in kept),
        text=render(list(distinct.values()), finder.query.budget).text,
        removed=[each.artifact for each in judged if each.rank is not None and each.relevance is Relevance.IRRELEVANT],
    )


def rejudged(finder: Finder, meaning: Meaning | None, found: Sequence[Match]) -> list[Match]:
    """A briefing's matches, with the notes on artifacts as refining the query's own artifacts would have them."""
    kinds = finder.query.kinds
    if kinds and Kind.ARTIFACT not in kinds:
        return list(found)
    kept = _kept(with_partners(finder, prospects(finder, meaning)), None)
    relevant = (match for prospect in kept for match in _matches(prospect))
    return [
        *(match for match in found if match.record.kind not in (Kind.ARTIFACT, Kind.PAIR)),
        *(replace(match, score=Priority.ARTIFACT - Priority.STEP * at) for at, match in enumerate(relevant)),
        *(Match(each.record, Priority.INCONCLUSIVE) for each in kept if each.record and not each.is_relevant),
    ]


def _kept(judged: list[Prospect], limit: int | None) -> list[Prospect]:
    left = [each for each in judged if each.rank is not None and each.relevance is not Relevance.IRRELEVANT]
    added = [prospect for prospect in _ranked(judged) if prospect.rank is None and prospect.is_relevant]
    return _ranked([*left, *added[: _ADDED_WITHOUT_LIMIT if limit is None else limit]])[:limit]


def _ranked(found: Iterable[Prospect]) -> list[Prospect]:
    return sorted(found, key=lambda prospect: (-prospect.score, -prospect.experience, prospect.artifact))


def _matches(prospect: Prospect) -> list[Match]:
    if not (prospect.is_relevant and prospect.record):
        return []
    own = Match(prospect.record, prospect.score, prospect.similar_task)
    return [own, *([Match(prospect.pair, prospect.score)] if prospect.pair else [])]


def _hit(prospect: Prospect, matches: list[Match], budget: int) -> Hit:
    return Hit(
        artifact=prospect.artifact,
        score=round(prospect.score, 3),
        relevance=prospect.relevance,
        is_added=prospect.rank is None,
        former=prospect.former,
        text=render(matches, budget).text,
        records=tuple(match.record for match in matches),
        snippets=tuple(matches[0].snippets) if matches else (),
        freshness=matches[0].freshness if matches else Freshness.UNCHECKED,
    )
