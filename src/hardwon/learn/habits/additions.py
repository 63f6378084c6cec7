"""Habits of addition: a clause that a person keeps putting after the request proper, such as "and update the docs"."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from hardwon.learn.habits.actions import EDIT, risk_of
from hardwon.learn.habits.clauses import words
from hardwon.learn.habits.history import WITNESSES, Habit, History, Phrase, Request, witnesses

# A clause rewords another if it has this much of the other's weight, and that is this much of its own.
_KEPT, _OWN = 0.7, 0.35
# A clause with one content word is known by its small words too: "add tests" is not "run the tests".
_OWN_IF_SLIGHT = 0.65
# A rider comes among the last clauses of a request. Those in the middle of a long one describe the task.
_LAST_CLAUSES = 3
# Of the conversations that have a clause's words together, those that have the clause. In the rest they are a topic.
_SET_PHRASE = 0.5
# Of the conversations that have the clause, those that add it to another. Below this it is a chore of its own.
_ADDED = 0.5
# An action belongs to a clause if this share of its requests have it, and that is twice the share of the others.
_TYPICAL = 0.5
# Less than this, in full words, is a tag such as "right" or "for now".
_SUBSTANCE = 1.5
# A clause has to say more unless it names something that the agent then ran or changed.
_SUBSTANCE_ALONE, _CONTENT_WORDS_ALONE = 2.25, 2
# The steps of opening a pull request, which is the commonest occasion of a habit and no fault of it.
_OPENS_PULL_REQUEST = ("gh pr create", "git push")


def habits(history: History) -> Iterator[Habit]:
    for group in _rewordings(history):
        if habit := _habit(history, group):
            yield habit


def _rewordings(history: History) -> Iterator[list[Phrase]]:
    """Groups of clauses that say the same, each led by its commonest wording."""
    said: dict[frozenset[str], list[Phrase]] = defaultdict(list)
    for phrase in history.phrases:
        is_late = len(phrase.request.phrases) - phrase.position <= _LAST_CLAUSES
        if is_late and not phrase.sentence.endswith(("?", "？")):
            said[phrase.clause.keys].append(phrase)
    holding: dict[str, list[frozenset[str]]] = defaultdict(list)
    for keys in said:
        for key in keys:
            holding[key].append(keys)
    left = set(said)
    for leader in sorted(said, key=lambda keys: (-witnesses(own.request for own in said[keys]), len(keys))):
        if leader not in left or not _has_substance(said[leader][0], _SUBSTANCE, 1):
            continue
        near = dict.fromkeys(
            keys for key in _telling(history, said[leader][0]) for keys in holding[key] if keys in left
        )
        members = [keys for keys in near if keys != leader and _rewords(history, said[keys][0], said[leader][0])]
        group = [phrase for keys in (leader, *members) for phrase in said[keys]]
        if witnesses(phrase.request for phrase in group) >= WITNESSES:
            left -= {leader, *members}
            yield group


def _telling(history: History, phrase: Phrase) -> Iterator[str]:
    """The weightiest words, of which any rewording has one. They are rare, so few clauses are compared."""
    weights = {word.key: history.weight(word) for word in phrase.clause.words if word.is_content}
    rest = total = sum(weights.values())
    for key in sorted(weights, key=lambda key: (-weights[key], key)):
        if rest >= _KEPT * total:
            yield key
        rest -= weights[key]


def _rewords(history: History, phrase: Phrase, leader: Phrase) -> bool:
    is_slight = sum(word.is_content for word in leader.clause.words) < _CONTENT_WORDS_ALONE
    own, leading = (
        {word.key: history.weight(word) for word in each.clause.words if is_slight or word.is_content}
        for each in (phrase, leader)
    )
    shared = sum(weight for key, weight in leading.items() if key in own)
    least = _OWN_IF_SLIGHT if is_slight else _OWN
    return shared >= _KEPT * sum(leading.values()) and shared >= least * sum(own.values())


def _has_substance(phrase: Phrase, weight: float, content_words: int) -> bool:
    words = phrase.clause.words
    return sum(word.weight for word in words) >= weight and sum(word.is_content for word in words) >= content_words


def _habit(history: History, group: Sequence[Phrase]) -> Habit | None:
    asking = {phrase.request for phrase in group}
    added = {phrase.request for phrase in group if phrase.position}
    if witnesses(added) < max(WITNESSES - 1, _ADDED * witnesses(asking)):
        return None
    telling = [word.key for word in group[0].clause.words if word.is_content]
    keys = telling if len(telling) >= _CONTENT_WORDS_ALONE else group[0].clause.keys
    verbatim = (own.request for own in group if {w.key for w in own.clause.words if w.is_content} == set(telling))
    if witnesses(verbatim) < WITNESSES - 1 or witnesses(asking) < _SET_PHRASE * witnesses(history.saying_all(keys)):
        return None
    # Alone, it is what the person had to add to the request before.
    occasions = added | {own.previous for own in asking - added if own.previous and len(own.phrases) == 1}
    rider = group[0].clause.keys
    actions = _actions_for(history, asking, _without(history, group, asking))
    is_done = any(set(telling) & {word.key for word in words(" ".join(action))} for action in actions)
    if not is_done and not _has_substance(group[0], _SUBSTANCE_ALONE, _CONTENT_WORDS_ALONE):
        return None
    if not actions and witnesses(added) < WITNESSES:
        return None
    # The words that every wording has, so that the name does not change with the commonest one.
    name = " ".join(sorted(set(telling).intersection(*(phrase.clause.keys for phrase in group)) or telling))
    risk = next(filter(None, (risk_of(*action) for action in actions)), "")
    return Habit(name, group, rider, occasions, risk=risk)


def _without(history: History, group: Sequence[Phrase], asking: set[Request]) -> set[Request]:
    """The requests that order the same chores as those of a group, but do not add its clause."""
    chores = {phrase.request.phrases[0].clause.keys for phrase in group if phrase.position}
    return {request for keys in chores for request in history.saying_all(keys) if request.actions} - asking


def _actions_for(history: History, asking: Collection[Request], plain: Collection[Request]) -> list[tuple[str, str]]:
    """The actions and options that the agent typically adds for a clause. `plain` are the same chores without it."""
    acted = [request for request in asking if request.actions]
    others = plain or [request for request in history.requests if request.actions and request not in asking]
    counts = Counter(action for request in acted for action in _each(request))
    typical = sorted(action for action, count in counts.items() if count >= _TYPICAL * len(acted))
    if not plain and (_OPENS_PULL_REQUEST[0], "") in typical:
        typical = [(action, option) for action, option in typical if option or action not in _OPENS_PULL_REQUEST]
    return [
        (action, option)
        for action, option in typical
        if (action, option) != (EDIT, "")
        and counts[action, option] * len(others) >= 2 * len(acted) * sum(_has(own, action, option) for own in others)
    ]


def _each(request: Request) -> Iterator[tuple[str, str]]:
    return ((action, option) for action, options in request.actions.items() for option in ("", *options))


def _has(request: Request, action: str, option: str) -> bool:
    return action in request.actions and (not option or option in request.actions[action])
