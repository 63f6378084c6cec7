"""A score and a judgement for each prospect.

An artifact scores by its place in the search or by experience, whichever is higher. So experience can lift one, and
what it does not know of keeps the standing that the search gave it. The unit is that of -ln(1 + place): a score of 0
draws level with the first result, and one of -2.3 with the tenth.
"""

import math
import posixpath
from collections.abc import Collection
from typing import NamedTuple

from hardwon.core.refinement import Relevance
from hardwon.recall.partners import Partner
from hardwon.recall.refining.prospects import Prospect
from hardwon.signals.terms import terms
from hardwon.signals.testing import is_test


class Signs(NamedTuple):
    known: float
    vote: float
    description: float
    """Next to the best among the prospects."""
    reuse: float
    """The logarithm of how often this project's tasks need an artifact again."""
    test: float
    """It is a test, which many runs touch and few tasks are about."""
    id_words: float
    """The share of its id's words that the task has."""
    named: float
    """The task spells out its path."""


# Fitted together on past tasks alone, for all corpora at once. docs/artifacts.md has the method.
_WEIGHTS = Signs(known=-3.5, vote=7.3, description=1.4, reuse=2.0, test=-3.4, id_words=2.2, named=1.7)
_PARTNER_WEIGHT = 0.6
# How far below an artifact a partner that always goes with it is placed, if nothing else speaks for the partner.
_PARTNER_GAP = 2.0
# Until a project has this many uses, its never having needed an artifact twice says little.
_USES_TO_TELL = 12
_LEAST_REUSE = 1e-6

# Texts on different subjects stay below this likeness.
_RELATED = 0.2
# Further below the best than this, a related artifact is almost never one that the task needs.
_SPREAD = 6.0
_SAME_NEED = 0.5
_STRONG_PARTNER = 0.25


def score(prospects: Collection[Prospect], task: str, uses: int, repeats: int) -> None:
    """`repeats` are those of the project's `uses` of artifacts whose artifact another task used too."""
    doubt = max(_USES_TO_TELL - uses, 0)
    reuse = max((repeats + doubt) / (uses + doubt), _LEAST_REUSE)
    best_description = max((prospect.description for prospect in prospects), default=0) or 1
    words, text = set(terms(task)), task.lower().replace("\\", "/")
    by_experience = {}
    for prospect in prospects:
        id_words = terms(prospect.artifact)
        signs = Signs(
            known=1,
            vote=math.sqrt(max(prospect.vote, 0)),
            description=(prospect.description / best_description) ** 4,
            reuse=math.log(reuse),
            test=is_test(prospect.artifact),
            id_words=len(words.intersection(id_words)) / max(len(id_words), 1),
            named=_is_named(prospect.artifact, text),
        )
        if prospect.rank is not None:
            # Where nothing repeats, the search's order stands exactly.
            mention = (_WEIGHTS.id_words * signs.id_words + _WEIGHTS.named * signs.named) * repeats / max(uses, 1)
            prospect.search = mention - math.log(1 + prospect.rank)
        prospect.experience = sum(weight * sign for weight, sign in zip(_WEIGHTS, signs, strict=True))
        if prospect.records and not signs.named and _has_failed(prospect):
            prospect.relevance = Relevance.IRRELEVANT
        elif (signs.named or max(prospect.likeness, prospect.description) >= _RELATED) and prospect.has_helped:
            by_experience[prospect.artifact] = prospect.experience
    floor = max(by_experience.values(), default=0) - _SPREAD
    for prospect in prospects:
        if by_experience.get(prospect.artifact, -math.inf) >= floor:
            prospect.relevance = Relevance.RELEVANT


def score_partner(prospect: Prospect, partner: Partner, of: Prospect) -> None:
    if prospect.relevance is Relevance.IRRELEVANT or partner.strength < _STRONG_PARTNER:
        return
    beside = of.experience + math.log(partner.strength) - _PARTNER_GAP
    prospect.experience = max(prospect.experience + _PARTNER_WEIGHT * partner.strength, beside)
    prospect.pair, prospect.relevance = partner.pair, Relevance.RELEVANT


def _has_failed(prospect: Prospect) -> bool:
    """It was consulted in vain for much the same task, and served none as like."""
    return prospect.in_vain >= _SAME_NEED and prospect.in_vain > prospect.likeness


def _is_named(artifact: str, task: str) -> bool:
    """By the end of its path, as in a traceback, or as a module."""
    path = artifact.lower()
    module = posixpath.splitext(path)[0].removesuffix("/__init__").removesuffix("/index")
    return "/" in path and (
        "/".join(path.split("/")[-2:]) in task or ("/" in module and module.replace("/", ".") in task)
    )
