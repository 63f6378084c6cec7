"""From scored passages to hits: repeats are dropped, and the later word on a matter comes first."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from hardwon.core.search_results import SearchHit
from hardwon.signals.passage_splitting import Section
from hardwon.signals.term_hashes import term_hashes

# A passage repeats another if fewer than this share of its triples of words are new. One changed value in a sentence
# of twenty words is above it.
_NEW_SHARE = 0.15
# A later passage is on the same matter if it holds this share of what the earlier matched of the question, ...
_SAME_QUESTION = 0.6
# ... enough of the terms of the shorter of the two are in both: a share that rises with its length, up to that of a
# full passage, since long passages of one project share more by chance, ...
_SAME_TERMS_IF_SHORT, _SAME_TERMS_IF_FULL, _FULL_TERMS = 0.2, 0.55, 60
# ... and it has this share of the earlier one's score.
_RIVAL_SCORE = 0.45
# It must also be among the next few, or score nearly as well: a better match is not pushed out for a weak one.
_CLOSE, _CLOSE_SCORE = 3, 0.9
# Each hit from a run lowers the scores of its other passages, since one turn seldom has three answers.
_AGAIN = 0.88
# An error, or a guess on the way, settles nothing.
_UNSETTLED = (Section.ERROR, Section.REMARK)
_WORD = re.compile(r"[a-z0-9_]+|\w")


@dataclass(frozen=True)
class PassageCandidate:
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
        return len(self.triples - other.triples) < _NEW_SHARE * len(self.triples)

    def follows_up(self, earlier: "PassageCandidate") -> bool:
        """Whether this is a later word on the same matter."""
        if self.hit.time <= earlier.hit.time or self.section in _UNSETTLED or self.score < _RIVAL_SCORE * earlier.score:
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
    """The candidates come best first. A lower limit gives the beginning of what a higher one gives."""
    waiting, chosen = list(candidates), list[PassageCandidate]()
    while waiting and len(chosen) < limit:
        told = Counter(candidate.hit.run for candidate in chosen)
        waiting.sort(key=lambda own: -own.score * _AGAIN ** (told[own.hit.run] if own.hit.run else 0))
        best = waiting[0]
        near = (own for place, own in enumerate(waiting) if place < _CLOSE or own.score >= _CLOSE_SCORE * best.score)
        later = [other for other in near if other.follows_up(best)]
        # At most two come before it, so that the best match stays among the first three.
        for candidate in sorted((*later[:2], best), key=lambda own: own.hit.time, reverse=True):
            waiting.remove(candidate)
            if not any(map(candidate.repeats, chosen)):
                chosen.append(candidate)
    return [candidate.hit for candidate in chosen[:limit]]
