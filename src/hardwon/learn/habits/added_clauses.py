"""Habits of addition: a clause that a person keeps adding to the request proper, such as "and update the docs"."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from hardwon.learn.habits import paraphrase_groups
from hardwon.learn.habits.agent_actions import EDIT, risk_of
from hardwon.learn.habits.clause_splitting import Clause, words
from hardwon.learn.habits.request_history import WITNESSES, Habit, PastRequest, Phrase, RequestHistory, witnesses

# Of the conversations that have a clause's words together, those that have the clause. In the rest they are a topic.
_SET_PHRASE = 0.5
# Of the conversations that have the clause, those that add it to another. Below this it is a chore of its own.
_ADDED = 0.5
# An action belongs to a clause if this share of its requests have it, and that is twice the share of the others.
_TYPICAL = 0.5
# A clause has to say this much, unless it names something that the agent then ran or changed.
_FULL_WORDS, _CONTENT_WORDS = 2.25, 2
# The steps of opening a pull request, which is the commonest occasion of a habit and no fault of it.
_OPENS_PULL_REQUEST = ("gh pr create", "git push")


def habits(history: RequestHistory) -> Iterator[Habit]:
    for group in paraphrase_groups.groups(history):
        if habit := _habit(history, group):
            yield habit


def _habit(history: RequestHistory, group: Sequence[Phrase]) -> Habit | None:
    clause = group[0].clause
    asking = {phrase.request for phrase in group}
    added = asking if _is_preface(group) else {phrase.request for phrase in group if phrase.position}
    if witnesses(added) < max(WITNESSES - 1, _ADDED * witnesses(asking)):
        return None
    saying = history.saying_all(clause.content if len(clause.content) >= _CONTENT_WORDS else clause.keys)
    if witnesses(asking) < _SET_PHRASE * witnesses(saying):
        return None
    actions = actions_for(history, asking, _without(history, group, asking))
    is_done = any(word.key in clause.content for action in actions for word in words(" ".join(action)))
    if not (is_done or _says_enough(clause)) or (not actions and witnesses(added) < WITNESSES):
        return None
    return Habit(
        # The words that every wording has, so that the name does not change with the commonest one.
        name=" ".join(sorted(clause.content.intersection(*(own.clause.keys for own in group)) or clause.content)),
        phrases=group,
        rider=clause.keys,
        # Alone, it is what the person had to add to the request before.
        occasions=added | {own.previous for own in asking - added if own.previous and len(own.phrases) == 1},
        risk=next(filter(None, (risk_of(*action) for action in actions)), ""),
    )


def _is_preface(group: Sequence[Phrase]) -> bool:
    """Whether it never comes alone, and opens conversations on tasks that have nothing else in common.

    Any other clause that comes first is the order itself.
    """
    rests = [
        frozenset().union(*(own.clause.content for own in phrase.request.phrases if own != phrase)) for phrase in group
    ]
    shared = Counter(key for rest in rests for key in rest)
    opens = witnesses(phrase.request for phrase in group if not (phrase.position or phrase.request.previous))
    is_varied = all(len(rest) >= _CONTENT_WORDS for rest in rests) and 2 * max(shared.values()) <= len(rests)
    return opens >= WITNESSES and is_varied and _says_enough(group[0].clause)


def _says_enough(clause: Clause) -> bool:
    return clause.weight >= _FULL_WORDS and len(clause.content) >= _CONTENT_WORDS


def _without(history: RequestHistory, group: Sequence[Phrase], asking: set[PastRequest]) -> set[PastRequest]:
    """The requests that order the same chores as those of a group, but do not add its clause."""
    chores = {phrase.request.phrases[0].clause.keys for phrase in group if phrase.position}
    return {request for keys in chores for request in history.saying_all(keys) if request.actions} - asking


def actions_for(
    history: RequestHistory, asking: Collection[PastRequest], plain: Collection[PastRequest]
) -> list[tuple[str, str]]:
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
        and counts[action, option] * len(others) >= 2 * len(acted) * sum(own.did(action, option) for own in others)
    ]


def _each(request: PastRequest) -> Iterator[tuple[str, str]]:
    return ((action, option) for action, options in request.actions.items() for option in ("", *options))
