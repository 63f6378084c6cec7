"""Grouping the clauses that say the same."""

from collections import defaultdict
from collections.abc import Iterator

from hardwon.learn.habits.request_history import WITNESSES, Phrase, RequestHistory, witnesses

# A clause rewords another if it has this much of the other's weight, and that is this much of its own.
_KEPT, _OWN = 0.7, 0.35
# A clause with one content word is known by its small words too: "add tests" is not "run the tests".
_OWN_IF_SLIGHT = 0.65
# A rider opens a request or is among its last clauses. Those in the middle of a long one describe the task.
_LAST_CLAUSES = 3
# Less than this, in full words, is a tag such as "right" or "for now".
_SUBSTANCE = 1.5


def groups(history: RequestHistory) -> Iterator[list[Phrase]]:
    """The clauses that enough conversations have, with their rewordings. The commonest wording leads each group."""
    said: dict[frozenset[str], list[Phrase]] = defaultdict(list)
    for phrase in filter(may_be_rider, history.phrases):
        said[phrase.clause.keys].append(phrase)
    holding: dict[str, list[frozenset[str]]] = defaultdict(list)
    for keys in said:
        for key in keys:
            holding[key].append(keys)
    left = set(said)
    for leader in _leaders(said):
        if leader in left:
            first = said[leader][0]
            near = dict.fromkeys(keys for key in _weightiest(history, first) for keys in holding[key] if keys in left)
            members = [keys for keys in near if keys != leader and _rewords(history, said[keys][0], first)]
            group = [phrase for keys in (leader, *members) for phrase in said[keys]]
            if witnesses(phrase.request for phrase in group) >= WITNESSES:
                left -= {leader, *members}
                yield group


def may_be_rider(phrase: Phrase) -> bool:
    is_at_an_end = not phrase.position or len(phrase.request.phrases) - phrase.position <= _LAST_CLAUSES
    return is_at_an_end and not phrase.sentence.endswith(("?", "？"))


def _leaders(said: dict[frozenset[str], list[Phrase]]) -> list[frozenset[str]]:
    """The wordings whose content words recur exactly. Few do, so clauses are never compared each with each."""
    alike: dict[frozenset[str], set[str]] = defaultdict(set)
    for phrases in said.values():
        alike[phrases[0].clause.content].update(phrase.request.witness for phrase in phrases)
    leaders = (
        keys
        for keys, (first, *_) in said.items()
        if first.clause.content and first.clause.weight >= _SUBSTANCE and len(alike[first.clause.content]) > 1
    )
    return sorted(leaders, key=lambda keys: (-witnesses(phrase.request for phrase in said[keys]), len(keys)))


def _weightiest(history: RequestHistory, phrase: Phrase) -> Iterator[str]:
    """The rarest words, of which any rewording has one."""
    weights = _weights(history, phrase, phrase.clause.content)
    rest = total = sum(weights.values())
    for key in sorted(weights, key=lambda key: (-weights[key], key)):
        if rest >= _KEPT * total:
            yield key
        rest -= weights[key]


def _rewords(history: RequestHistory, phrase: Phrase, leader: Phrase) -> bool:
    is_slight = len(leader.clause.content) == 1
    own, leading = (
        _weights(history, each, each.clause.keys if is_slight else each.clause.content) for each in (phrase, leader)
    )
    shared = sum(weight for key, weight in leading.items() if key in own)
    least = _OWN_IF_SLIGHT if is_slight else _OWN
    return shared >= _KEPT * sum(leading.values()) and shared >= least * sum(own.values())


def _weights(history: RequestHistory, phrase: Phrase, keys: frozenset[str]) -> dict[str, float]:
    return {word.key: history.weight(word) for word in phrase.clause.words if word.key in keys}
