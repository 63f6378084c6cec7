"""How a new statement bears on an old one.

An embedding cannot tell "use pnpm, not npm" from its opposite, so the words decide, and the embedding only
vouches for a rewording. Either verdict costs a note if it is wrong, so each needs every difference explained.
"""

import re
from collections.abc import Sequence
from enum import auto

from hardwon.core.enum_base import Choice
from hardwon.signals.statements import vocabulary
from hardwon.signals.statements.claim import Claim, ClaimWord, claim
from hardwon.signals.statements.tokeniser import concepts, stem, tokens

_LIGHT = concepts(vocabulary.LIGHT)
_ATTRIBUTES = concepts(vocabulary.ATTRIBUTES)
_PLURALITIES = concepts(vocabulary.PLURALITIES)
_FAMILIES = {stem(word): line for line in vocabulary.RIVALS.splitlines() for word in line.split()}
_FORMS = concepts(vocabulary.FORMS)
_VAGUE = concepts(vocabulary.VAGUE)
_CHORES = concepts(vocabulary.CHORES)
_RANKINGS = concepts(vocabulary.RANKINGS)
_DIRECTIONS = [tuple(map(concepts, pair.split("/"))) for pair in vocabulary.DIRECTIONS.split()]
_NUMBERED = concepts("build error issue ticket bug pr job step rule")
_ACTIONS = concepts("run write change add")
_PLACINGS = concepts(vocabulary.PLACINGS)
_KEEPINGS = concepts("store send track host")
_OFFICES = concepts("owner lead")
_LIMITERS = concepts("only without except production staging min max")
_CONDITIONS = ("when", "for", "before", "after")
# Parallel facts score up to about here, when they differ in more than one word.
_PARAPHRASE_COSINE = 0.85
# Enough where the words explain every difference, and the embedding is only a second opinion.
_EXPLAINED_COSINE = 0.7
# What makes another part of speech of a stem: "monetary", "validation".
_DERIVATION = re.compile(r"t?ar|(?:at)?ion|ment")
# With more unexplained words than this, similarity shows a shared subject and no more.
_MAX_REWORDED = 4
_ALLOWING, _NEEDING = concepts("allow"), concepts("need")


class StatementRelation(Choice):
    SAME = auto()
    CONTRADICTS = auto()
    UNRELATED = auto()


def relate(old: str, new: str, cosine: float | None = None) -> StatementRelation:
    """`cosine` is the similarity of their embeddings, where a model can read both."""
    if old.casefold().split() == new.casefold().split():
        return StatementRelation.SAME
    before, after = claim(old), claim(new)
    if not before.words or not after.words:
        return StatementRelation.UNRELATED
    if _turns_down(before, after) or _turns_down(after, before) or _replaces(after, before):
        return StatementRelation.CONTRADICTS
    lost, gained = _beyond(before, after), _beyond(after, before)
    if not lost and not gained:
        return _relate_alike(before, after)
    if before.is_denial != after.is_denial:
        is_reworded = not (lost and gained) and _is_rewording(before, after, cosine)
        return StatementRelation.CONTRADICTS if is_reworded else StatementRelation.UNRELATED
    if _is_another_value(before, after):
        return StatementRelation.CONTRADICTS
    is_same = _is_rewording(before, after, cosine) and _relate_alike(before, after) is StatementRelation.SAME
    return StatementRelation.SAME if is_same else StatementRelation.UNRELATED


def _beyond(one: Claim, other: Claim) -> list[ClaimWord]:
    """The words of one claim that the other lacks."""
    # "X is required" says no more than "do X", and "X is not allowed" no more than "never X".
    known = other.concepts | (_ALLOWING if one.is_denial else _NEEDING)
    return [word for word in one.words if word.concept not in known and (word.shape or word.concept not in _LIGHT)]


def _relate_alike(old: Claim, new: Claim) -> StatementRelation:
    """For claims in the same words, which leaves their signs and their order."""
    is_reversed, is_denied = _is_reversed(old, new), old.is_denial != new.is_denial
    if is_reversed:
        return StatementRelation.UNRELATED if is_denied or old.is_denial else StatementRelation.CONTRADICTS
    if _is_rearranged(old, new) or _differs_in_action(old, new):
        return StatementRelation.UNRELATED
    if is_denied:
        return StatementRelation.CONTRADICTS
    adds_content = new.reason - old.reason - old.concepts - _LIGHT or (old.rejected and new.rejected - old.rejected)
    return (
        StatementRelation.UNRELATED if adds_content or (new.is_change and not old.rejected) else StatementRelation.SAME
    )


def _differs_in_action(old: Claim, new: Claim) -> bool:
    """A light word may be left out, but "run the tests" is not "write the tests"."""
    lost, gained = ((one.concepts - other.concepts) & _ACTIONS for one, other in ((old, new), (new, old)))
    return bool(lost and gained) and len(old.words) == len(new.words) and old.frame == new.frame


def _is_reversed(old: Claim, new: Claim) -> bool:
    """The same things happen in the opposite order, or two choices have changed places."""
    (first, then), (other_first, other_then) = _sequence(old), _sequence(new)
    if (first & other_then and then & other_first) or _pivots(old, new) & _RANKINGS:
        return True
    moved = [(one, other) for one, other in zip(old.words, new.words, strict=False) if one.concept != other.concept]
    return len(moved) == 2 and _are_rivals(*moved[0]) and _is_rearranged(old, new)


def _sequence(one: Claim) -> tuple[frozenset[str], frozenset[str]]:
    """What comes first, and what comes then."""
    later, earlier = one.linked("before") - _LIGHT, one.linked("after") - _LIGHT
    rest = one.concepts - later - earlier - _LIGHT
    return (rest, later) if later else (earlier, rest) if earlier else (frozenset(), frozenset())


def _is_rearranged(old: Claim, new: Claim) -> bool:
    """Words have swapped roles in one frame: "from staging to production", or the other way."""
    if _pivots(old, new):
        return True
    moved = {one.link for one, other in zip(old.words, new.words, strict=False) if one.concept != other.concept}
    # What stands on either side of "is" can change places freely.
    return old.frame == new.frame and old.concepts == new.concepts and len(moved) > 1 and moved != {"", "is"}


def _pivots(old: Claim, new: Claim) -> set[str]:
    """The words around which others have changed sides: "the API calls billing", "billing calls the API"."""
    if set(old.frame) != set(new.frame):
        return set()
    one, other = ([word.concept for word in each.words] for each in (old, new))
    shared = (old.concepts & new.concepts) - old.linked(*_CONDITIONS)
    places = ((concept, one.index(concept), other.index(concept)) for concept in shared)
    return {
        concept
        for concept, here, there in places
        if (set(one[:here]) - set(other[:there])) & set(other[there:])
        and (set(other[:there]) - set(one[:here])) & set(one[here:])
    }


def _turns_down(one: Claim, other: Claim) -> bool:
    """Whether `other` chooses, for the same purpose, what `one` rejects."""
    chosen = (other.concepts & one.rejected) - _LIGHT
    if other.is_denial or not chosen:
        return False
    lost, gained = _beyond(one, other), [word for word in _beyond(other, one) if word.concept not in chosen]
    rest = [word for word in lost if word.concept not in other.rejected]
    if len(rest) < len(lost):
        return not (rest and gained)
    return not gained and len({word.link for word in rest}) == 1 and len(rest) <= len(chosen)


def _replaces(new: Claim, old: Claim) -> bool:
    """Whether `new` tells of a move away from what `old` says is in use."""
    left = new.rejected - _LIGHT
    if not new.is_change or old.is_denial or not left or not left <= old.linked("use", "at", "in", "to", "through"):
        return False
    gained = _beyond(new, old)
    lost = {word.concept for word in _beyond(old, new)} - left - _CHORES - _PLACINGS
    # A move that names no subject is the whole project's: it covers "the API", though not "the legacy API".
    is_general = set(new.frame) == {"use"}
    return {word.link for word in gained} == {"use"} and len(lost) <= is_general


def _is_another_value(old: Claim, new: Claim) -> bool:
    lost, gained = _beyond(old, new), _beyond(new, old)
    shared = old.concepts & new.concepts
    if not lost or not gained or old.is_denial or _is_subject(lost, old) or _is_subject(gained, new):
        return False
    if shared & _PLURALITIES and lost[0].link != "use":
        return False
    if (old.leaves_room or new.leaves_room) and any(word.shape != "number" for word in gained):
        return False
    if _all_have_rivals(lost, gained) and _all_have_rivals(gained, lost):
        return _is_one_slot(lost, old) or _is_one_slot(gained, new)
    if not shared or not _may_be_of_a_kind(lost[0], gained[0]):
        return False
    return _fills_slot(lost, old, shared) and _fills_slot(gained, new, shared)


def _may_be_of_a_kind(one: ClaimWord, other: ClaimWord) -> bool:
    """The docs can be in English, in Markdown and in docs/, all at once."""
    if _are_rivals(one, other):
        return True
    if one.link != "use" and (one.shape == "path") != (other.shape == "path"):
        return False
    return not {one.concept, other.concept} & _FORMS


def _all_have_rivals(words: Sequence[ClaimWord], others: Sequence[ClaimWord]) -> bool:
    # In "4 spaces" against "tabs", the number goes with its word.
    choices = [word for word in words if word.shape != "number"] or words
    has_rival = [any(_are_rivals(word, other) for other in others) for word in choices]
    return all(has_rival)


def _is_subject(words: Sequence[ClaimWord], one: Claim) -> bool:
    """Whether they say what the claim is about, or when it holds, rather than what it says of that."""
    for word in words:
        at = one.words.index(word)
        later = one.words[at + 1 :]
        if word.link:
            # "For 30 days" and "after 5 tries" are values all the same.
            if word.link == "when" or (word.link in _CONDITIONS and word.shape != "number"):
                return True
        elif at == 0 or any(other.link in ("is", "use", "at") or other.concept == "need" for other in later):
            return True
        elif at == 1 and word.shape == "number" and (len(later) > 1 or one.words[0].concept in _NUMBERED):
            return True  # "Error 401 means ..."
    return False


def _are_rivals(one: ClaimWord, other: ClaimWord) -> bool:
    if one.shape == other.shape == "number":
        return True
    return one.concept in _FAMILIES and _FAMILIES[one.concept] == _FAMILIES.get(other.concept)


def _is_one_slot(words: Sequence[ClaimWord], one: Claim) -> bool:
    places = [one.words.index(word) for word in words]
    return len({word.link for word in words}) == 1 and places[-1] - places[0] < len(places)


def _fills_slot(words: Sequence[ClaimWord], one: Claim, shared: frozenset[str]) -> bool:
    """Whether they are the value of something that can have only one, for values that no table lists."""
    if not _is_one_slot(words, one):
        return False
    exact = [word for word in words if word.shape or word.concept in _FAMILIES]
    at = one.words.index(words[0])
    previous = one.words[max(at - 1, 0)].concept
    match words[0].link:
        case "is" if words[0].is_participle:
            return False  # "The default branch is protected" does not name it.
        case "is":
            holds_office = any(word.concept in _OFFICES & shared for word in one.words[:at])
            return holds_office or previous in _ATTRIBUTES or words[0].shape in ("path", "number")
        case "at":
            # What kind of place it is may be said instead: "the north data centre".
            return bool(exact) or any(word.link == "at" for word in one.words[at + len(words) :])
        case "use" if one.linked("for") & shared:
            return len(words) == 1 or exact == words
        case "use":
            # "The API uses X" leaves room for Y; "deploy with X" and "the job queue uses X" do not.
            return exact == words and bool(shared & _CHORES or len(shared - _LIGHT) > 1)
        case "in" | "to":
            is_placed = previous in _PLACINGS or (at == 2 and one.words[0].concept in _KEEPINGS)  # "Store keys in X"
            return exact == words and bool(shared & _PLACINGS) and (words[0].shape == "path" or is_placed)
        case "through":
            return exact == words and previous == "send"
    return False


def _is_rewording(old: Claim, new: Claim, cosine: float | None) -> bool:
    """Whether the embedding may vouch for the words in which they differ."""
    if cosine is None or _changes_direction(old, new):
        return False
    lost, gained = _unexplained(old, new), _unexplained(new, old)
    if not lost and not gained:
        return cosine >= _EXPLAINED_COSINE
    if cosine < _PARAPHRASE_COSINE or len(lost) + len(gained) > _MAX_REWORDED:
        return False
    if any(word.shape or word.concept in _FAMILIES or word.concept in _LIMITERS for word in (*lost, *gained)):
        return False
    if lost and gained:
        # A word changed in an unchanged frame is how parallel facts look; a paraphrase changes the frame too.
        is_in_place = _neighbours(lost[0], old) == _neighbours(gained[0], new)
        return old.frame != new.frame and not is_in_place and len(gained) <= len(lost) + 1
    return len(gained) <= 1 and not any(_narrows(word, old if lost else new) for word in (*lost, *gained))


def _changes_direction(old: Claim, new: Claim) -> bool:
    lost, gained = old.concepts - new.concepts, new.concepts - old.concepts
    return any((lost & one and gained & other) or (lost & other and gained & one) for one, other in _DIRECTIONS)


def _unexplained(one: Claim, other: Claim) -> list[ClaimWord]:
    """The words beyond the other claim, less those that are vague, derive from its words or spell out its paths."""
    paths = " ".join(word.concept for word in other.words if word.shape == "path" and word.concept in one.concepts)
    spelled = frozenset(token.concept for token in tokens(re.sub(r"[\W_]", " ", paths)))
    # Two such words in each other's place are a difference again: "amounts" and "records".
    idle = {each for words in (_VAGUE, spelled) if not words & (other.concepts - one.concepts) for each in words}
    return [
        word
        for word in _beyond(one, other)
        if word.shape
        or word.concept in _LIMITERS
        or not (word.concept in idle or any(_are_akin(word.concept, each) for each in other.concepts))
    ]


def _are_akin(one: str, other: str) -> bool:
    root, derived = sorted((one, other), key=len)
    return len(root) > 3 and derived.startswith(root) and bool(_DERIVATION.fullmatch(derived[len(root) :]))


def _neighbours(word: ClaimWord, one: Claim) -> list[str]:
    at = one.words.index(word)
    return [other.concept for other in one.words[max(at - 1, 0) : at + 2] if other != word]


def _narrows(word: ClaimWord, one: Claim) -> bool:
    """Whether it limits the claim: "force" in "never force-push", "CI" in "no caching in CI"."""
    following = one.words[one.words.index(word) + 1 :][:1]
    return word.link in ("in", *_CONDITIONS) or any(other.link == word.link for other in following)
