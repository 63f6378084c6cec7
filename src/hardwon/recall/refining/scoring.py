"""Score each candidate artifact and judge its relevance.

An artifact's score comes from its position in the search or from experience, whichever is higher. So experience can
promote an artifact, and an unknown one keeps the rank that the search gave it. Scores are on the scale of
-ln(1 + position): 0 ties with the first result, and -2.3 with the tenth.
"""

import math
import operator
from collections.abc import Collection
from typing import NamedTuple

from hardwon.core.refined_results import Relevance
from hardwon.recall.paired_artifacts import Partner
from hardwon.recall.refining.candidates import ArtifactCandidate
from hardwon.signals.file_mentions import Mentions
from hardwon.signals.search_terms import terms
from hardwon.signals.source_and_test_files import is_test


class Features(NamedTuple):
    """The inputs of the linear model that scores a candidate. `WEIGHTS` holds the coefficients in the same form."""

    known: float
    vote: float
    description: float
    """Its description's similarity to the task, relative to the best among the candidates."""
    reuse: float
    """The logarithm of how often this project's tasks need an artifact again."""
    test: float
    """Whether it is a test file. Many runs touch those, and few tasks are about them."""
    id_words: float
    """The share of its id's words that the task has."""
    named: float
    """Whether the task mentions its path."""


# Fitted together on past tasks alone, for all corpora at once. benchmarks/fit_weights.py fits them again.
WEIGHTS = Features(known=-3.5, vote=7.1, description=1.4, reuse=2.0, test=-3.4, id_words=2.2, named=1.8)
# A bonus for a result without a record. For one with a record, a low score from experience is evidence against it.
_UNKNOWN_WEIGHT = 0.7
# A high power, since only the few descriptions closest to the task are informative.
_DESCRIPTION_POWER = 4
_PARTNER_WEIGHT = 0.6
# How far below an artifact its partner scores if it always goes with it, and has no evidence of its own.
_PARTNER_GAP = 3.0
# With fewer uses than this, a project's rate of reuse is unreliable. The missing uses are counted as repeats.
_MIN_USES = 12
_MIN_REUSE = 1e-6
# A margin that keeps an added artifact from winning a tie with one of the search's results.
_TIE_MARGIN = 0.01

# Texts on different subjects stay below this similarity.
_RELATED = 0.18
# A related artifact that scores this far below the best is almost never one that the task needs.
_MAX_GAP_TO_BEST = 5.0
# Two wordings of one task reach this similarity. Anything less does not justify removing a result.
_SAME_TASK = 0.5
# A partner that a smaller share of the artifact's tasks needed gets no boost.
_STRONG_PARTNER = 0.25


def score(candidates: Collection[ArtifactCandidate], task: str, uses: int, repeats: int) -> None:
    """Set each candidate's scores and relevance. `uses` and `repeats` come from `RecordIndex.repetition`."""
    features = features_of(candidates, task, uses, repeats)
    for candidate in candidates:
        candidate.experience = math.fsum(map(operator.mul, WEIGHTS, features[candidate.artifact]))
    _set_relevance(candidates, named={artifact for artifact, values in features.items() if values.named})

    # If no artifact is ever reused, or no candidate is relevant, the search's order is kept exactly.
    influence = repeats / max(uses, 1) if any(candidate.is_relevant for candidate in candidates) else 0
    for candidate in candidates:
        if candidate.rank is not None:
            values = features[candidate.artifact]
            bonus = (
                WEIGHTS.id_words * values.id_words + WEIGHTS.named * values.named + _UNKNOWN_WEIGHT * (1 - values.known)
            )
            candidate.search = influence * bonus - math.log(1 + candidate.rank)
    if not repeats:
        _put_behind_results(candidates)


def score_partner(candidate: ArtifactCandidate, partner: Partner, of: ArtifactCandidate) -> None:
    """Boost a candidate that is a strong partner of the candidate `of`, and mark it as relevant."""
    if candidate.relevance is Relevance.IRRELEVANT or partner.strength < _STRONG_PARTNER:
        return
    from_pair = of.experience + math.log(partner.strength) - _PARTNER_GAP
    candidate.experience = max(candidate.experience + _PARTNER_WEIGHT * partner.strength, from_pair)
    candidate.pair, candidate.relevance = partner.pair, Relevance.RELEVANT


def _put_behind_results(candidates: Collection[ArtifactCandidate]) -> None:
    """Lower the scores from experience until all are below the search's last result.

    Until some artifact has been needed twice, experience may extend the list but not displace a result.
    """
    last = min((candidate.search for candidate in candidates if candidate.rank is not None), default=math.inf)
    # Leave room for the boost that `score_partner` may still add.
    best = max((candidate.experience for candidate in candidates), default=0) + _PARTNER_WEIGHT
    for candidate in candidates:
        candidate.experience -= max(best - last, 0) + _TIE_MARGIN


def features_of(candidates: Collection[ArtifactCandidate], task: str, uses: int, repeats: int) -> dict[str, Features]:
    """Return each candidate's features, by its artifact id."""
    prior_uses = max(_MIN_USES - uses, 0)
    reuse = max((repeats + prior_uses) / (uses + prior_uses), _MIN_REUSE)
    features = {}
    best_description = max((candidate.description for candidate in candidates), default=0) or 1
    words, mentions = set(terms(task)), Mentions(task)
    for candidate in candidates:
        id_words = terms(candidate.artifact)
        features[candidate.artifact] = Features(
            known=candidate.record is not None,
            vote=math.sqrt(max(candidate.vote, 0)),
            description=(candidate.description / best_description) ** _DESCRIPTION_POWER,
            reuse=math.log(reuse),
            test=is_test(candidate.artifact),
            id_words=len(words.intersection(id_words)) / max(len(id_words), 1),
            named=mentions.names(candidate.artifact),
        )
    return features


def is_related(candidate: ArtifactCandidate, *, is_named: bool) -> bool:
    """Return whether an artifact has helped before, and the task names it or resembles what it was used for."""
    return (is_named or max(candidate.similarity, candidate.description) >= _RELATED) and candidate.has_helped


def _set_relevance(candidates: Collection[ArtifactCandidate], named: Collection[str]) -> None:
    related = []
    for candidate in candidates:
        is_named = candidate.artifact in named
        if not is_named and candidate.in_vain >= _SAME_TASK and candidate.in_vain > candidate.similarity:
            candidate.relevance = Relevance.IRRELEVANT
        elif is_related(candidate, is_named=is_named):
            related.append(candidate)
    best = max((candidate.experience for candidate in related), default=0)
    for candidate in related:
        if candidate.experience >= best - _MAX_GAP_TO_BEST:
            candidate.relevance = Relevance.RELEVANT
