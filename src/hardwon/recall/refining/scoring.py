"""A score and a judgement for each candidate.

An artifact scores by its place in the search or by experience, whichever is higher. So experience can lift one, and
what it does not know of keeps the standing that the search gave it. The unit is that of -ln(1 + place): a score of 0
draws level with the first result, and one of -2.3 with the tenth.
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
    known: float
    vote: float
    description: float
    """Next to the best among the candidates."""
    reuse: float
    """The logarithm of how often this project's tasks need an artifact again."""
    test: float
    """It is a test, which many runs touch and few tasks are about."""
    id_words: float
    """The share of its id's words that the task has."""
    named: float
    """The task spells out its path."""


# Fitted together on past tasks alone, for all corpora at once. benchmarks/fit_weights.py fits them again.
WEIGHTS = Features(known=-3.5, vote=7.1, description=1.4, reuse=2.0, test=-3.4, id_words=2.2, named=1.8)
# A known result that experience does not lift has had its chance, and an unknown one has not.
_UNKNOWN_WEIGHT = 0.7
# Only the few descriptions closest to the task tell anything.
_DESCRIPTION_POWER = 4
_PARTNER_WEIGHT = 0.6
# How far below an artifact a partner that always goes with it is placed, if nothing else speaks for the partner.
_PARTNER_GAP = 3.0
# Until a project has this many uses, how often it has needed an artifact twice says little.
_USES_TO_TELL = 12
_LEAST_REUSE = 1e-6
# Keeps a tie from being broken in favour of what was added.
_BEHIND = 0.01

# Texts on different subjects stay below this similarity.
_RELATED = 0.18
# Further below the best than this, a related artifact is almost never one that the task needs.
_SPREAD = 5.0
# One task reworded reaches this similarity. Nothing less justifies taking a result away.
_SAME_NEED = 0.5
# A partner that fewer of an artifact's tasks needed is left to its own score.
_STRONG_PARTNER = 0.25


def score(candidates: Collection[ArtifactCandidate], task: str, uses: int, repeats: int) -> None:
    """`repeats` are those of the project's `uses` of artifacts whose artifact another task used too."""
    features = features_of(candidates, task, uses, repeats)
    for candidate in candidates:
        candidate.experience = math.fsum(map(operator.mul, WEIGHTS, features[candidate.artifact]))
    _judge(candidates, named={artifact for artifact, own in features.items() if own.named})

    # Where nothing repeats, or nothing known bears on the task, the search's order stands exactly.
    say = repeats / max(uses, 1) if any(candidate.is_relevant for candidate in candidates) else 0
    for candidate in candidates:
        if candidate.rank is not None:
            own = features[candidate.artifact]
            lift = WEIGHTS.id_words * own.id_words + WEIGHTS.named * own.named + _UNKNOWN_WEIGHT * (1 - own.known)
            candidate.search = say * lift - math.log(1 + candidate.rank)
    if not repeats:
        _put_behind_results(candidates)


def score_partner(candidate: ArtifactCandidate, partner: Partner, of: ArtifactCandidate) -> None:
    if candidate.relevance is Relevance.IRRELEVANT or partner.strength < _STRONG_PARTNER:
        return
    beside = of.experience + math.log(partner.strength) - _PARTNER_GAP
    candidate.experience = max(candidate.experience + _PARTNER_WEIGHT * partner.strength, beside)
    candidate.pair, candidate.relevance = partner.pair, Relevance.RELEVANT


def _put_behind_results(candidates: Collection[ArtifactCandidate]) -> None:
    """Until some artifact has been needed twice, experience may fill a list up, but pushes no result down or out."""
    last = min((candidate.search for candidate in candidates if candidate.rank is not None), default=math.inf)
    # A partner may yet gain this much.
    best = max((candidate.experience for candidate in candidates), default=0) + _PARTNER_WEIGHT
    for candidate in candidates:
        candidate.experience -= max(best - last, 0) + _BEHIND


def features_of(candidates: Collection[ArtifactCandidate], task: str, uses: int, repeats: int) -> dict[str, Features]:
    """Return each candidate's features, by its artifact id."""
    doubt = max(_USES_TO_TELL - uses, 0)
    reuse = max((repeats + doubt) / (uses + doubt), _LEAST_REUSE)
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


def _judge(candidates: Collection[ArtifactCandidate], named: Collection[str]) -> None:
    related = []
    for candidate in candidates:
        is_named = candidate.artifact in named
        if not is_named and candidate.in_vain >= _SAME_NEED and candidate.in_vain > candidate.similarity:
            candidate.relevance = Relevance.IRRELEVANT
        elif is_related(candidate, is_named=is_named):
            related.append(candidate)
    best = max((candidate.experience for candidate in related), default=0)
    for candidate in related:
        if candidate.experience >= best - _SPREAD:
            candidate.relevance = Relevance.RELEVANT
