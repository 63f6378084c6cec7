"""Find habits that are a clause which a user keeps adding to requests, such as "and update the docs"."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from hardwon.learn.habits import paraphrase_groups
from hardwon.learn.habits.agent_actions import EDIT, risk_of
from hardwon.learn.habits.clause_splitting import Clause, words
from hardwon.learn.habits.request_history import WITNESSES, Habit, PastRequest, Phrase, RequestHistory, witnesses

# Of the conversations that contain all a clause's words, this share must contain the clause itself. Otherwise the words
# are just a topic of work.
_MIN_FIXED_PHRASE_SHARE = 0.5
# Of the conversations that have the clause, this share must add it to another. Otherwise it is a chore of its own.
_MIN_ADDED_SHARE = 0.5
# An action belongs to a clause if this share of its requests have it, and twice the share of other requests.
_MIN_TYPICAL_SHARE = 0.5
# A clause must be this substantial, unless it names something that the agent then ran or changed.
_MIN_WEIGHT, _MIN_CONTENT_WORDS = 2.25, 2
# The steps of opening a pull request. That is the commonest occasion for a habit, and not a risk of the habit itself.
_OPENS_PULL_REQUEST = ("gh pr create", "git push")


def habits(history: RequestHistory) -> Iterator[Habit]:
    """Yield the habits of adding a clause."""
    for group in paraphrase_groups.groups(history):
        if habit := _habit(history, group):
            yield habit


def _habit(history: RequestHistory, group: Sequence[Phrase]) -> Habit | None:
    """Return the habit that a group of paraphrases shows, or None if they are too rare or not an addition."""
    clause = group[0].clause
    asking = {phrase.request for phrase in group}
    added = asking if _is_preface(group) else {phrase.request for phrase in group if phrase.position}
    if witnesses(added) < max(WITNESSES - 1, _MIN_ADDED_SHARE * witnesses(asking)):
        return None
    containing = history.containing_all(clause.content if len(clause.content) >= _MIN_CONTENT_WORDS else clause.keys)
    if witnesses(asking) < _MIN_FIXED_PHRASE_SHARE * witnesses(containing):
        return None
    actions = actions_for(history, asking, _requests_without_clause(history, group, asking))
    is_done = any(word.key in clause.content for action in actions for word in words(" ".join(action)))
    if not (is_done or _says_enough(clause)) or (not actions and witnesses(added) < WITNESSES):
        return None
    return Habit(
        # Name it by the words that every wording has, so that the name does not change with the commonest wording.
        name=" ".join(sorted(clause.content.intersection(*(other.clause.keys for other in group)) or clause.content)),
        phrases=group,
        rider=clause.keys,
        # Sent as a message of its own, the clause is a follow-up to the previous request.
        occasions=added | {other.previous for other in asking - added if other.previous and len(other.phrases) == 1},
        risk=next(filter(None, (risk_of(*action) for action in actions)), ""),
    )


def _is_preface(group: Sequence[Phrase]) -> bool:
    """Return whether a clause never comes alone, and opens conversations on otherwise unrelated tasks.

    Any other clause that comes first is the request itself.
    """
    rests = [
        frozenset().union(*(other.clause.content for other in phrase.request.phrases if other != phrase))
        for phrase in group
    ]
    shared = Counter(key for rest in rests for key in rest)
    opens = witnesses(phrase.request for phrase in group if not (phrase.position or phrase.request.previous))
    is_varied = all(len(rest) >= _MIN_CONTENT_WORDS for rest in rests) and 2 * max(shared.values()) <= len(rests)
    return opens >= WITNESSES and is_varied and _says_enough(group[0].clause)


def _says_enough(clause: Clause) -> bool:
    return clause.weight >= _MIN_WEIGHT and len(clause.content) >= _MIN_CONTENT_WORDS


def _requests_without_clause(
    history: RequestHistory, group: Sequence[Phrase], asking: set[PastRequest]
) -> set[PastRequest]:
    """Return the requests for the same chores as those of a group, but without its clause."""
    chores = {phrase.request.phrases[0].clause.keys for phrase in group if phrase.position}
    return {request for keys in chores for request in history.containing_all(keys) if request.actions} - asking


def actions_for(
    history: RequestHistory, asking: Collection[PastRequest], plain: Collection[PastRequest]
) -> list[tuple[str, str]]:
    """Return the actions and options that the agent typically adds when a clause is present.

    `asking` are the requests with the clause, and `plain` those for the same chores without it.
    """
    acted = [request for request in asking if request.actions]
    others = plain or [request for request in history.requests if request.actions and request not in asking]
    counts = Counter(action for request in acted for action in _actions_and_options(request))
    typical = sorted(action for action, count in counts.items() if count >= _MIN_TYPICAL_SHARE * len(acted))
    if not plain and (_OPENS_PULL_REQUEST[0], "") in typical:
        typical = [(action, option) for action, option in typical if option or action not in _OPENS_PULL_REQUEST]
    return [
        (action, option)
        for action, option in typical
        if (action, option) != (EDIT, "")
        and counts[action, option] * len(others) >= 2 * len(acted) * sum(other.did(action, option) for other in others)
    ]


def _actions_and_options(request: PastRequest) -> Iterator[tuple[str, str]]:
    return ((action, option) for action, options in request.actions.items() for option in ("", *options))
