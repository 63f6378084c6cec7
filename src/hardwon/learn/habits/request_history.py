"""One user's requests, indexed by their words and by what the agent did for them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

from hardwon.core.evidence import Evidence
from hardwon.learn.habits.clause_splitting import Clause, ClauseWord, clauses

WITNESSES = 3
"""How many conversations are needed to make a habit."""

# Nobody types this many identical words twice, so a request that opens with the same ones was copied.
_COPIED_WORDS = 12
# The same short request within this time was resent, such as after a crash or to a second agent.
_RESENT_WITHIN = timedelta(minutes=10)


class Phrase(NamedTuple):
    """One occurrence of a clause in a request."""

    request: "PastRequest"
    sentence: str
    clause: Clause
    position: int
    """Its index among the clauses of its request."""

    @property
    def is_tail(self) -> bool:
        """Whether it is only the ending of the clause at its position."""
        return self.clause.words != self.request.phrases[self.position].clause.words


@dataclass(eq=False)
class PastRequest:
    """One message of the user's, with what the agent did for it."""

    evidence: Evidence
    number: int
    """Its index in the history."""
    previous: "PastRequest | None" = field(repr=False)
    """The request before it in its conversation."""

    @property
    def witness(self) -> str:
        return self.evidence.witness

    @property
    def actions(self) -> Mapping[str, Sequence[str]]:
        actions: Mapping[str, Sequence[str]] = self.evidence.detail["actions"]
        return actions

    def did(self, action: str, option: str = "") -> bool:
        """Return whether the agent took an action for this request, with the option if one is given."""
        return action in self.actions and (not option or option in self.actions[action])

    @cached_property
    def phrases(self) -> list[Phrase]:
        said = ((sentence, clause) for sentence in self.evidence.detail["sentences"] for clause in clauses(sentence))
        return [Phrase(self, sentence, clause, position) for position, (sentence, clause) in enumerate(said)]

    @cached_property
    def words(self) -> dict[str, ClauseWord]:
        return {word.key: word for phrase in self.phrases for word in phrase.clause.words}


class Habit(NamedTuple):
    """Something that a user keeps adding to requests, with the evidence for it."""

    name: str
    """Distinguishes it from the user's other habits, and stays the same as evidence grows."""
    phrases: Sequence[Phrase]
    """The clauses in which it was asked for."""
    rider: frozenset[str]
    """The keys of the words that ask for it."""
    occasions: Collection[PastRequest]
    """The requests to which it applies, whether or not they mention it."""
    action: str = ""
    """The program or tool of which it is an option, if it is one."""
    risk: str = ""

    @property
    def requests(self) -> set[PastRequest]:
        return {phrase.request for phrase in self.phrases}

    def repeats(self, other: "Habit") -> bool:
        """Return whether most of its clauses also belong to another habit."""
        places = {(phrase.request, phrase.position) for phrase in other.phrases}
        return 2 * sum((phrase.request, phrase.position) in places for phrase in self.phrases) > len(self.phrases)


class RequestHistory:
    """One user's requests without copies, indexed by word (`by_word`) and by the agent's action (`by_action`)."""

    def __init__(self, evidence: Iterable[Evidence]) -> None:
        self.requests = list(_without_copies(evidence))
        self.by_word: dict[str, set[PastRequest]] = defaultdict(set)
        self.by_action: dict[str, set[PastRequest]] = defaultdict(set)
        for request in self.requests:
            for key in request.words:
                self.by_word[key].add(request)
            for action in request.actions:
                self.by_action[action].add(request)
        self.phrases = [phrase for request in self.requests for phrase in request.phrases]
        wordings = {phrase.clause.keys for phrase in self.phrases}
        self._wordings = len(wordings)
        self._wordings_with: dict[str, int] = defaultdict(int)
        for key in (key for keys in wordings for key in keys):
            self._wordings_with[key] += 1

    def weight(self, word: ClauseWord) -> float:
        """Return how informative a word is: less if it is short, or occurs in many different clauses."""
        return word.weight * math.log(1 + self._wordings / self._wordings_with[word.key])

    def containing_all(self, keys: Iterable[str]) -> set[PastRequest]:
        """Return the requests that contain all these words."""
        return set.intersection(*sorted((self.by_word[key] for key in keys), key=len))


def witnesses(requests: Iterable[PastRequest]) -> int:
    """Return the number of independent witnesses among some requests."""
    return len({request.witness for request in requests})


def since(requests: Iterable[PastRequest], first: Iterable[PastRequest]) -> set[PastRequest]:
    """Return the requests from the earliest of `first` onwards. The time before a habit began does not count."""
    start = min(request.number for request in first)
    return {request for request in requests if request.number >= start}


def during(requests: Iterable[PastRequest], asking: Collection[PastRequest]) -> set[PastRequest]:
    """Return the requests from the first to the last of `asking`. After that, the agent may know the habit already."""
    end = max(request.number for request in asking)
    return {request for request in since(requests, asking) if request.number <= end}


def _without_copies(evidence: Iterable[Evidence]) -> Iterator[PastRequest]:
    latest: dict[str, PastRequest] = {}
    originals: dict[tuple[str, ...], Evidence] = {}
    for number, item in enumerate(evidence):
        request = PastRequest(item, number, latest.get(item.witness))
        opening = tuple(word.text for phrase in request.phrases for word in phrase.clause.words)
        is_long = sum(word.weight for word in request.words.values()) >= _COPIED_WORDS
        wording = opening[:_COPIED_WORDS] if is_long else tuple(item.detail["sentences"])
        original = originals.get(wording)
        is_recent = original and original.time and item.time and item.time - original.time < _RESENT_WITHIN
        # A user who works in several conversations at once types the same follow-up into each, so that is no copy.
        if not (original and (is_long or (is_recent and not request.previous))):
            originals[wording] = item
            latest[item.witness] = request
            yield request
