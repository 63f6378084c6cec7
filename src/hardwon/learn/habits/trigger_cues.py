"""When a habit applies: the words and commands of its occasion, which come whether or not the person adds the rider."""

from collections import Counter, defaultdict
from itertools import combinations

from hardwon.core.cue import START, Cue, CueTrigger
from hardwon.learn.habits.agent_actions import EDIT
from hardwon.learn.habits.clause_splitting import ClauseWord, words
from hardwon.learn.habits.request_history import WITNESSES, Habit, PastRequest, RequestHistory, during, since, witnesses

# A word of the occasion is in this share of the conversations that asked for the habit.
_SHARED = 0.6
# Of the conversations in which a cue fires, those that have the occasion.
_APT = 0.2
# A command is a cue if it is run on this share of the occasions, and they are this share of its uses.
_APT_COMMAND = 0.6
# People add a rider only when they think of it, so one on this share of unrelated tasks bears on most of them.
_EVERYWHERE = 0.2
_MAX_COMMANDS = 2
# They name an occasion, though they are as short as an article.
_SHORT_OCCASIONS = frozenset({"fix", "bug"})


def cues_of(history: RequestHistory, habit: Habit) -> list[Cue]:
    """Empty if it has no occasion that can be told from other moments."""
    asking = habit.requests
    occasions = set(habit.occasions)
    hosts = occasions & {*asking, *(request.previous for request in asking)}
    shared = _shared_words(habit, hosts)
    if not shared and not habit.action:
        is_general = witnesses(asking) >= _EVERYWHERE * witnesses(since(history.requests, asking))
        return [START] if is_general and witnesses(asking & occasions) >= WITNESSES else []
    cues = [Cue(CueTrigger.COMMAND, habit.action)] if habit.action else []
    if best := _best(history, shared, hosts, occasions):
        # A tool's name may offer a second word for its occasion: "an issue", "in Linear".
        named = {word.key for word in words(habit.action) if " " not in habit.action} - {word.key for word in best}
        second = _best(history, [own for own in shared if {word.key for word in own} <= named], hosts, occasions)
        cues[:0] = (
            Cue(CueTrigger.REQUEST, " ".join(word.text for word in chosen)) for chosen in (best, second) if chosen
        )
        occasions |= set() if habit.action else history.saying_all(word.key for word in best)
    if cues:
        cues += (Cue(CueTrigger.COMMAND, command) for command in _commands(history, occasions))
    return list(dict.fromkeys(cues))


def _shared_words(habit: Habit, hosts: set[PastRequest]) -> list[tuple[ClauseWord, ...]]:
    """The single words, and the pairs in one clause, that most requests have beside the rider."""
    # Where the rider stands inside the order's clause, its words are no sign of the occasion.
    ignored = habit.rider if habit.action or any(phrase.is_tail for phrase in habit.phrases) else frozenset()
    added = set() if ignored else {phrase.clause for phrase in habit.phrases}
    named = _named(hosts) | _SHORT_OCCASIONS
    spelled: dict[tuple[str, ...], tuple[ClauseWord, ...]] = {}
    said: dict[tuple[str, ...], set[PastRequest]] = defaultdict(set)
    for host in sorted(hosts, key=lambda host: host.number):
        for clause in (phrase.clause for phrase in host.phrases if phrase.clause not in added):
            usable = {word.key: word for word in clause.words if word.key not in ignored}
            for chosen in (*combinations(usable.values(), 1), *combinations(usable.values(), 2)):
                if any(word.is_content or word.key in named for word in chosen):
                    keys = tuple(sorted(word.key for word in chosen))
                    spelled.setdefault(keys, chosen)
                    said[keys].add(host)
    enough = max(WITNESSES - bool(habit.action), _SHARED * witnesses(hosts))
    return [spelled[keys] for keys in sorted(said) if witnesses(said[keys]) >= enough]


def _named(requests: set[PastRequest]) -> set[str]:
    """The words in the names of commands. However short, as the "pr" of `gh pr create`, these say something."""
    return {word.key for request in requests for action in request.actions.keys() - {EDIT} for word in words(action)}


def _best(
    history: RequestHistory, choices: list[tuple[ClauseWord, ...]], hosts: set[PastRequest], occasions: set[PastRequest]
) -> tuple[ClauseWord, ...]:
    """The words that pick out the occasions best, or none if all fire too often."""
    named, wanted = _named(hosts), during(occasions, hosts)
    merits = {}
    for chosen in choices:
        firing = during(history.saying_all(word.key for word in chosen), hosts)
        if witnesses(firing & wanted) >= _APT * witnesses(firing):
            # The F2 score, as a habit that is not told is the greater loss.
            score = len(firing & wanted) / (4 * len(wanted) + len(firing))
            merits[chosen] = score, -len(chosen), sum(w.key in named for w in chosen), sum(map(history.weight, chosen))
    return max(merits, key=merits.__getitem__, default=())


def _commands(history: RequestHistory, occasions: set[PastRequest]) -> list[str]:
    """The commands that the agent runs on most occasions, and seldom otherwise."""
    counts = Counter(action for request in occasions for action in request.actions if action != EDIT)
    shares = {
        action: count / max(len(history.doing[action]), len(occasions))
        for action, count in counts.items()
        if "/" not in action
    }
    apt = (action for action, share in shares.items() if share >= _APT_COMMAND)
    return sorted(apt, key=lambda action: (-shares[action], action))[:_MAX_COMMANDS]
