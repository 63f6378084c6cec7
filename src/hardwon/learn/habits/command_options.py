"""Find habits that are a word which a user adds to a chore, and for which the agent adds an option to its command.

"Draft" goes with the `--draft` of `gh pr create`, and so does "Entwurf", which the counts show without a dictionary.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from hardwon.learn.habits.agent_actions import EDIT, risk_of
from hardwon.learn.habits.clause_splitting import is_loanword, words
from hardwon.learn.habits.request_history import WITNESSES, Habit, PastRequest, RequestHistory, during, since, witnesses

# The option must follow in this share of the conversations that have the word. The others use it in another sense.
_MIN_FOLLOWED_SHARE = 0.6
# The same for a word that is not spelled like the option, so that only the counts link them.
_MIN_FOLLOWED_SHARE_IF_UNLIKE = 0.75
# This share of the conversations with the action must have the option. Otherwise it is an exception, not a habit.
_MIN_USUAL_SHARE = 0.3
# This share of the conversations with the option must have asked for it. Otherwise the agent adds it by itself.
_MIN_ASKED_SHARE = 0.5
# The option must follow the word in this many conversations. In the others the word may be a correction.
_MIN_TIMES_FOLLOWED = 2
# A word is considered only if the option follows this share of its uses. That saves work on common words.
_MIN_CANDIDATE_SHARE = 0.2
# Two sets of requests are for the same chore if they share this fraction of the commands usually run for them.
_SAME_WORK_SHARE = 0.75


def habits(history: RequestHistory) -> Iterator[Habit]:
    """Yield the habits of asking for an option of a command or tool."""
    for action, requests in sorted(history.by_action.items()):
        with_option: dict[str, set[PastRequest]] = defaultdict(set)
        for request in requests if action != EDIT else ():
            for option in request.actions[action]:
                with_option[option].add(request)
        taken: set[str] = set()
        # Longer options first: `--label bug` is more specific than `--label`.
        for option in sorted(with_option, key=lambda option: (-len(option), option)):
            habit = _habit(history, action, option, with_option[option])
            if habit and taken.isdisjoint(habit.rider):
                taken |= habit.rider
                yield habit


def _habit(history: RequestHistory, action: str, option: str, with_option: set[PastRequest]) -> Habit | None:
    """Return the habit of asking for one option, or None if no word of the requests goes with it."""
    chores = history.by_action[action]
    option_words = words(option.replace("=", " ").split(" ", 1)[-1])
    option_keys = {word.key for word in option_words}
    action_keys = {word.key for word in words(action)}
    counts = Counter(key for request in with_option for key, word in request.words.items() if word.is_content)
    likely = (
        key
        for key, count in counts.items()
        if count >= max(_MIN_TIMES_FOLLOWED, _MIN_CANDIDATE_SHARE * len(history.by_word[key]))
    )
    candidates = [key for key in likely if key not in action_keys]
    asking = {key: _requests_asking(history.by_word[key], with_option, chores) for key in candidates}
    asking = {key: requests for key, requests in asking.items() if witnesses(requests) >= WITNESSES}
    option_keys |= {key for key in asking if any(is_loanword(key, word.text) for word in option_words)}
    rider = {
        key
        for key in asking.keys() & option_keys
        if _is_linked(history.by_word[key], asking[key], with_option, _MIN_FOLLOWED_SHARE)
    }
    if not rider and option.startswith("--"):
        linked = (
            key
            for key in asking
            if _is_linked(history.by_word[key], asking[key], with_option, _MIN_FOLLOWED_SHARE_IF_UNLIKE)
        )
        rider = {key for key in linked if _makes_the_difference(history.by_word[key], with_option, chores)}
    asked = {request for key in rider for request in asking[key]}
    if not asked or witnesses(with_option | asked) < _MIN_USUAL_SHARE * witnesses(since(chores, asked)):
        return None
    return Habit(
        name=f"{action} {option}",
        phrases=[own for own in history.phrases if own.request in asked and rider & own.clause.keys],
        rider=frozenset(rider | {word.key for word in words(option)}),
        occasions=chores,
        action=action,
        risk=risk_of(action, option),
    )


def _requests_asking(
    with_word: set[PastRequest], with_option: set[PastRequest], chores: set[PastRequest]
) -> set[PastRequest]:
    """Return the requests with a word that got the option, or that came just after the chore was done without it."""
    if witnesses(with_word & with_option) < _MIN_TIMES_FOLLOWED:
        return set()
    return {
        own for own in with_word if own in with_option or (own.previous in chores and own.previous not in with_option)
    }


def _is_linked(
    with_word: set[PastRequest], asking: set[PastRequest], with_option: set[PastRequest], share: float
) -> bool:
    """Return whether a word is usually followed by the option, and the option is usually asked for with the word."""
    # Once an agent has been given the habit it adds the option unasked, so later requests do not count against it.
    last = max(request.number for request in asking)
    so_far = (request for request in with_option if request.number <= last)
    is_followed = witnesses(asking) >= share * witnesses(with_word) and 2 * len(asking) >= share * len(with_word)
    return is_followed and witnesses(asking) >= _MIN_ASKED_SHARE * witnesses(so_far)


def _makes_the_difference(with_word: set[PastRequest], with_option: set[PastRequest], chores: set[PastRequest]) -> bool:
    """Return whether the same chore has also been done without the word, and then lacked the option."""
    plain, asked = chores - with_word - with_option, with_word & with_option
    if len(plain) <= len(during(with_option - with_word, asked)) or len(asked) < _MIN_FOLLOWED_SHARE_IF_UNLIKE * len(
        with_word & chores
    ):
        return False
    one, other = _usual_work(plain), _usual_work(asked)
    return len(one & other) >= _SAME_WORK_SHARE * len(one | other)


def _usual_work(requests: set[PastRequest]) -> set[str]:
    counts = Counter(action for request in requests for action in request.actions)
    return {action for action, count in counts.items() if 2 * count > len(requests)}
