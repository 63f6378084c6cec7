"""Choose a habit's cues: the words and commands that mark its occasion, with or without the rider."""

from collections import Counter, defaultdict
from itertools import combinations

from hardwon.core.cue import START, Cue, CueTrigger
from hardwon.learn.habits.agent_actions import EDIT
from hardwon.learn.habits.clause_splitting import ClauseWord, words
from hardwon.learn.habits.request_history import WITNESSES, Habit, PastRequest, RequestHistory, during, since, witnesses

# A word marks the occasion if it is in this share of the conversations that asked for the habit.
_MIN_SHARED = 0.6
# This share of the conversations in which a cue fires must have the occasion.
_MIN_PRECISION = 0.2
# A command is a cue if it is run on this share of the occasions, and they are this share of its uses.
_MIN_COMMAND_SHARE = 0.6
# Users add a rider only when they think of it, so one on this share of unrelated tasks applies to most of them.
_GENERAL_SHARE = 0.2
_MAX_COMMANDS = 2
# These name an occasion, although they are as short as an article.
_SHORT_OCCASIONS = frozenset({"fix", "bug"})


def cues_of(history: RequestHistory, habit: Habit) -> list[Cue]:
    """Return a habit's cues, or [] if its occasion cannot be distinguished from other moments."""
    asking = habit.requests
    occasions = set(habit.occasions)
    hosts = occasions & {*asking, *(request.previous for request in asking)}
    shared = _shared_words(habit, hosts)
    if not shared and not habit.action:
        is_general = witnesses(asking) >= _GENERAL_SHARE * witnesses(since(history.requests, asking))
        return [START] if is_general and witnesses(asking & occasions) >= WITNESSES else []
    cues = [Cue(CueTrigger.COMMAND, habit.action)] if habit.action else []
    if best := _best_words(history, shared, hosts, occasions):
        # A tool's name may offer a second word for its occasion: "an issue", "in Linear".
        named = {word.key for word in words(habit.action) if " " not in habit.action} - {word.key for word in best}
        second = _best_words(history, [own for own in shared if {word.key for word in own} <= named], hosts, occasions)
        cues[:0] = (
            Cue(CueTrigger.REQUEST, " ".join(word.text for word in chosen)) for chosen in (best, second) if chosen
        )
        occasions |= set() if habit.action else history.containing_all(word.key for word in best)
    if cues:
        cues += (Cue(CueTrigger.COMMAND, command) for command in _commands(history, occasions))
    return list(dict.fromkeys(cues))


def _shared_words(habit: Habit, hosts: set[PastRequest]) -> list[tuple[ClauseWord, ...]]:
    """Return the words, and the pairs of words in one clause, that most requests have apart from the rider."""
    # If the rider is inside the main clause, its own words do not mark the occasion.
    ignored = habit.rider if habit.action or any(phrase.is_tail for phrase in habit.phrases) else frozenset()
    added = set() if ignored else {phrase.clause for phrase in habit.phrases}
    named = _command_words(hosts) | _SHORT_OCCASIONS
    by_keys: dict[tuple[str, ...], tuple[ClauseWord, ...]] = {}
    requests_with: dict[tuple[str, ...], set[PastRequest]] = defaultdict(set)
    for host in sorted(hosts, key=lambda host: host.number):
        for clause in (phrase.clause for phrase in host.phrases if phrase.clause not in added):
            usable = {word.key: word for word in clause.words if word.key not in ignored}
            for chosen in (*combinations(usable.values(), 1), *combinations(usable.values(), 2)):
                if any(word.is_content or word.key in named for word in chosen):
                    keys = tuple(sorted(word.key for word in chosen))
                    by_keys.setdefault(keys, chosen)
                    requests_with[keys].add(host)
    enough = max(WITNESSES - bool(habit.action), _MIN_SHARED * witnesses(hosts))
    return [by_keys[keys] for keys in sorted(requests_with) if witnesses(requests_with[keys]) >= enough]


def _command_words(requests: set[PastRequest]) -> set[str]:
    """Return the words in the names of commands. These count however short they are, like "pr" in `gh pr create`."""
    return {word.key for request in requests for action in request.actions.keys() - {EDIT} for word in words(action)}


def _best_words(
    history: RequestHistory, choices: list[tuple[ClauseWord, ...]], hosts: set[PastRequest], occasions: set[PastRequest]
) -> tuple[ClauseWord, ...]:
    """Return the words that best identify the occasions, or () if all of them fire too often."""
    named, wanted = _command_words(hosts), during(occasions, hosts)
    scores = {}
    for chosen in choices:
        firing = during(history.containing_all(word.key for word in chosen), hosts)
        if witnesses(firing & wanted) >= _MIN_PRECISION * witnesses(firing):
            # The F2 score, which favours recall: missing a habit costs more than giving it needlessly.
            score = len(firing & wanted) / (4 * len(wanted) + len(firing))
            scores[chosen] = score, -len(chosen), sum(w.key in named for w in chosen), sum(map(history.weight, chosen))
    return max(scores, key=scores.__getitem__, default=())


def _commands(history: RequestHistory, occasions: set[PastRequest]) -> list[str]:
    """Return the commands that the agent runs on most occasions, and seldom otherwise."""
    counts = Counter(action for request in occasions for action in request.actions if action != EDIT)
    shares = {
        action: count / max(len(history.by_action[action]), len(occasions))
        for action, count in counts.items()
        if "/" not in action
    }
    matching = (action for action, share in shares.items() if share >= _MIN_COMMAND_SHARE)
    return sorted(matching, key=lambda action: (-shares[action], action))[:_MAX_COMMANDS]
