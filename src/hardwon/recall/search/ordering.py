"""Order scored passages into hits: drop duplicates, and put the latest statement on a subject first."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from hardwon.core.search_results import SearchHit
from hardwon.signals.passage_splitting import Section
from hardwon.signals.term_hashes import term_hashes

# A passage duplicates another if less than this share of its word triples are new. Changing one value in a sentence of
# twenty words exceeds it.
_NEW_SHARE = 0.15
# `follows_up` has three thresholds. First, the later passage has this share of the query terms that the earlier has.
_SAME_QUESTION = 0.6
# Second, enough of the shorter passage's terms are in both. The required share rises with length, up to that of a full
# passage, since long passages of one project share more terms by chance.
_SAME_TERMS_IF_SHORT, _SAME_TERMS_IF_FULL, _FULL_TERMS = 0.2, 0.55, 60
# Third, it has this share of the earlier passage's score.
_FOLLOW_UP_SCORE = 0.45
# To move ahead, it must also be among the next few or score nearly as well, so that a weak match displaces no good one.
_CLOSE_RANKS, _CLOSE_SCORE = 3, 0.9
# Each hit from a run multiplies the scores of its other passages by this, since one turn seldom has three answers.
_SAME_RUN_PENALTY = 0.88
# An error or an intermediate guess does not supersede an earlier statement.
_INCONCLUSIVE_SECTIONS = (Section.ERROR, Section.REMARK)
_WORD = re.compile(r"[a-z0-9_]+|\w")


@dataclass(frozen=True)
class PassageCandidate:
    """A possible hit, with what is needed to compare it with the others."""

    hit: SearchHit
    section: Section
    score: float
    matched: frozenset[int]
    conversation: str

    @cached_property
    def terms(self) -> frozenset[int]:
        return frozenset(term_hashes(self.hit.text))

    @cached_property
    def triples(self) -> frozenset[tuple[str, ...]]:
        words = _WORD.findall(self.hit.text.lower())
        return frozenset(zip(words, words[1:], words[2:], strict=False)) or frozenset({tuple(words)})

    def repeats(self, other: "PassageCandidate") -> bool:
        """Return whether this passage adds almost nothing to another."""
        return len(self.triples - other.triples) < _NEW_SHARE * len(self.triples)

    def follows_up(self, earlier: "PassageCandidate") -> bool:
        """Return whether this passage is a later statement on the same subject as an earlier one."""
        if (
            self.hit.time <= earlier.hit.time
            or self.section in _INCONCLUSIVE_SECTIONS
            or self.score < _FOLLOW_UP_SCORE * earlier.score
        ):
            return False
        if len(self.matched & earlier.matched) < _SAME_QUESTION * len(earlier.matched):
            return False
        # Within a conversation, a correction seldom repeats the words that it corrects.
        if self.conversation and self.conversation == earlier.conversation:
            return True
        size = min(len(self.terms), len(earlier.terms))
        share = _SAME_TERMS_IF_SHORT + (_SAME_TERMS_IF_FULL - _SAME_TERMS_IF_SHORT) * min(size / _FULL_TERMS, 1)
        return len(self.terms & earlier.terms) >= share * size


def ordered(candidates: Iterable[PassageCandidate], limit: int) -> list[SearchHit]:
    """Return up to `limit` hits from candidates that are sorted best first.

    The result for a lower limit is a prefix of the result for a higher one.
    """
    remaining, chosen = list(candidates), list[PassageCandidate]()
    while remaining and len(chosen) < limit:
        hits_per_run = Counter(candidate.hit.run for candidate in chosen)
        remaining.sort(
            key=lambda item: -item.score * _SAME_RUN_PENALTY ** (hits_per_run[item.hit.run] if item.hit.run else 0)
        )
        best = remaining[0]
        near = (
            item
            for rank, item in enumerate(remaining)
            if rank < _CLOSE_RANKS or item.score >= _CLOSE_SCORE * best.score
        )
        later = [other for other in near if other.follows_up(best)]
        # At most two follow-ups go ahead, so that the best match stays among the first three.
        for candidate in sorted((*later[:2], best), key=lambda item: item.hit.time, reverse=True):
            remaining.remove(candidate)
            if not any(map(candidate.repeats, chosen)):
                chosen.append(candidate)
    return [candidate.hit for candidate in chosen[:limit]]
