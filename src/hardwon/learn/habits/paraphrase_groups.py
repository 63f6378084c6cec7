"""Group the clauses that are paraphrases of each other."""

from collections import defaultdict
from collections.abc import Iterator

from hardwon.learn.habits.request_history import WITNESSES, Phrase, RequestHistory, witnesses

# A clause paraphrases another if their shared words make up these fractions of the other's weight and of its own.
_MIN_LEADER_SHARE, _MIN_OWN_SHARE = 0.7, 0.35
# A clause with one content word is compared by its small words too: "add tests" is not "run the tests".
_MIN_OWN_SHARE_IF_SHORT = 0.65
# A rider opens a request or is among its last clauses. Those in the middle of a long one describe the task.
_LAST_CLAUSES = 3
# A clause with less weight than this, in full words, is a tag such as "right" or "for now".
_MIN_WEIGHT = 1.5


def groups(history: RequestHistory) -> Iterator[list[Phrase]]:
    """Yield groups of paraphrases that enough conversations have, each with its commonest wording first."""
    by_wording: dict[frozenset[str], list[Phrase]] = defaultdict(list)
    for phrase in filter(may_be_rider, history.phrases):
        by_wording[phrase.clause.keys].append(phrase)
    wordings_with: dict[str, list[frozenset[str]]] = defaultdict(list)
    for keys in by_wording:
        for key in keys:
            wordings_with[key].append(keys)
    ungrouped = set(by_wording)
    for leader in _leaders(by_wording):
        if leader in ungrouped:
            first = by_wording[leader][0]
            near = dict.fromkeys(
                keys for key in _rarest_words(history, first) for keys in wordings_with[key] if keys in ungrouped
            )
            members = [keys for keys in near if keys != leader and _is_paraphrase(history, by_wording[keys][0], first)]
            group = [phrase for keys in (leader, *members) for phrase in by_wording[keys]]
            if witnesses(phrase.request for phrase in group) >= WITNESSES:
                ungrouped -= {leader, *members}
                yield group


def may_be_rider(phrase: Phrase) -> bool:
    """Return whether a clause is near the start or end of its request, and is not part of a question."""
    is_at_an_end = not phrase.position or len(phrase.request.phrases) - phrase.position <= _LAST_CLAUSES
    return is_at_an_end and not phrase.sentence.endswith(("?", "？"))


def _leaders(by_wording: dict[frozenset[str], list[Phrase]]) -> list[frozenset[str]]:
    """Return the wordings whose content words recur exactly. Few do, which avoids comparing every pair of clauses."""
    alike: dict[frozenset[str], set[str]] = defaultdict(set)
    for phrases in by_wording.values():
        alike[phrases[0].clause.content].update(phrase.request.witness for phrase in phrases)
    leaders = (
        keys
        for keys, (first, *_) in by_wording.items()
        if first.clause.content and first.clause.weight >= _MIN_WEIGHT and len(alike[first.clause.content]) > 1
    )
    return sorted(leaders, key=lambda keys: (-witnesses(phrase.request for phrase in by_wording[keys]), len(keys)))


def _rarest_words(history: RequestHistory, phrase: Phrase) -> Iterator[str]:
    """Yield enough of a phrase's rarest words that any paraphrase must contain one of them."""
    weights = _weights(history, phrase, phrase.clause.content)
    rest = total = sum(weights.values())
    for key in sorted(weights, key=lambda key: (-weights[key], key)):
        if rest >= _MIN_LEADER_SHARE * total:
            yield key
        rest -= weights[key]


def _is_paraphrase(history: RequestHistory, phrase: Phrase, leader: Phrase) -> bool:
    is_short = len(leader.clause.content) == 1
    own, leading = (
        _weights(history, each, each.clause.keys if is_short else each.clause.content) for each in (phrase, leader)
    )
    shared = sum(weight for key, weight in leading.items() if key in own)
    least = _MIN_OWN_SHARE_IF_SHORT if is_short else _MIN_OWN_SHARE
    return shared >= _MIN_LEADER_SHARE * sum(leading.values()) and shared >= least * sum(own.values())


def _weights(history: RequestHistory, phrase: Phrase, keys: frozenset[str]) -> dict[str, float]:
    return {word.key: history.weight(word) for word in phrase.clause.words if word.key in keys}
