"""Habits of manner: a word that a person adds to a chore, and for which the agent adds an option to its command.

"Draft" goes with the `--draft` of `gh pr create`, and so does "Entwurf", as the counts show without a dictionary.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from hardwon.learn.habits.agent_actions import EDIT, risk_of
from hardwon.learn.habits.clause_splitting import is_loanword, words
from hardwon.learn.habits.request_history import WITNESSES, Habit, PastRequest, RequestHistory, during, since, witnesses

# Of the conversations that say the word, those in which the option follows. The others use it in another sense.
_FOLLOWED = 0.6
# The same for a word that is not spelled like the option, so that only the counts link them.
_FOLLOWED_UNLIKE = 0.75
# Of the conversations with the action, those that have the option. Below this it is an exception that the person makes.
_USUAL = 0.3
# Of the conversations with the option, those that asked for it. Below this the agent adds it by itself.
_ASKED = 0.5
# In so many conversations the option has to follow the word. In the others the word may be a correction.
_SEEN_TO_FOLLOW = 2
# A word is looked at only if the option follows this share of its uses. That spares the work for common words.
_LIKELY = 0.2
# Two sets of requests order the same chore if they share this much of the commands that are usually run for them.
_SAME_WORK = 0.75


def habits(history: RequestHistory) -> Iterator[Habit]:
    for action, requests in sorted(history.doing.items()):
        given: dict[str, set[PastRequest]] = defaultdict(set)
        for request in requests if action != EDIT else ():
            for option in request.actions[action]:
                given[option].add(request)
        taken: set[str] = set()
        # The longer first: `--label bug` says more than `--label`.
        for option in sorted(given, key=lambda option: (-len(option), option)):
            habit = _habit(history, action, option, given[option])
            if habit and taken.isdisjoint(habit.rider):
                taken |= habit.rider
                yield habit


def _habit(history: RequestHistory, action: str, option: str, given: set[PastRequest]) -> Habit | None:
    chores = history.doing[action]
    written = words(option.replace("=", " ").split(" ", 1)[-1])
    spelled = {word.key for word in written}
    named = {word.key for word in words(action)}
    counts = Counter(key for request in given for key, word in request.words.items() if word.is_content)
    likely = (key for key, count in counts.items() if count >= max(_SEEN_TO_FOLLOW, _LIKELY * len(history.saying[key])))
    candidates = [key for key in likely if key not in named]
    asking = {key: _asking(history.saying[key], given, chores) for key in candidates}
    asking = {key: requests for key, requests in asking.items() if witnesses(requests) >= WITNESSES}
    spelled |= {key for key in asking if any(is_loanword(key, word.text) for word in written)}
    rider = {key for key in asking.keys() & spelled if _is_linked(history.saying[key], asking[key], given, _FOLLOWED)}
    if not rider and option.startswith("--"):
        linked = (key for key in asking if _is_linked(history.saying[key], asking[key], given, _FOLLOWED_UNLIKE))
        rider = {key for key in linked if _makes_the_difference(history.saying[key], given, chores)}
    asked = {request for key in rider for request in asking[key]}
    if not asked or witnesses(given | asked) < _USUAL * witnesses(since(chores, asked)):
        return None
    return Habit(
        name=f"{action} {option}",
        phrases=[own for own in history.phrases if own.request in asked and rider & own.clause.keys],
        rider=frozenset(rider | {word.key for word in words(option)}),
        occasions=chores,
        action=action,
        risk=risk_of(action, option),
    )


def _asking(saying: set[PastRequest], given: set[PastRequest], chores: set[PastRequest]) -> set[PastRequest]:
    """The requests with a word that got the option, and those that came just after the chore was done without it."""
    if witnesses(saying & given) < _SEEN_TO_FOLLOW:
        return set()
    return {own for own in saying if own in given or (own.previous in chores and own.previous not in given)}


def _is_linked(saying: set[PastRequest], asking: set[PastRequest], given: set[PastRequest], share: float) -> bool:
    # Once an agent is told of the habit it gives the option unasked, so later requests do not count against it.
    last = max(request.number for request in asking)
    so_far = (request for request in given if request.number <= last)
    is_followed = witnesses(asking) >= share * witnesses(saying) and 2 * len(asking) >= share * len(saying)
    return is_followed and witnesses(asking) >= _ASKED * witnesses(so_far)


def _makes_the_difference(saying: set[PastRequest], given: set[PastRequest], chores: set[PastRequest]) -> bool:
    """Whether the very same chore has been done without the word, and then lacked the option."""
    plain, asked = chores - saying - given, saying & given
    if len(plain) <= len(during(given - saying, asked)) or len(asked) < _FOLLOWED_UNLIKE * len(saying & chores):
        return False
    one, other = _usual_work(plain), _usual_work(asked)
    return len(one & other) >= _SAME_WORK * len(one | other)


def _usual_work(requests: set[PastRequest]) -> set[str]:
    counts = Counter(action for request in requests for action in request.actions)
    return {action for action, count in counts.items() if 2 * count > len(requests)}
