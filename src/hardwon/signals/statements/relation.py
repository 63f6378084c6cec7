"""How a new statement bears on an old one.

An embedding cannot tell "use pnpm, not npm" from its opposite, so the words decide, and the embedding only
vouches for a rewording. Either verdict costs a note if it is wrong, so each needs every difference explained.
"""

from collections.abc import Sequence
from enum import auto

from hardwon.core.choice import Choice
from hardwon.signals.statements import vocabulary
from hardwon.signals.statements.claim import Claim, Word, claim
from hardwon.signals.statements.lexicon import concepts, stem

_LIGHT = concepts(vocabulary.LIGHT)
_ATTRIBUTES = concepts(vocabulary.ATTRIBUTES)
_PLURALITIES = concepts(vocabulary.PLURALITIES)
_FAMILIES = {stem(word): line for line in vocabulary.RIVALS.splitlines() for word in line.split()}
_LIMITERS = concepts("only without except production staging min max")
_CONDITIONS = ("when", "for", "before", "after")
# Parallel facts score up to about here, when they differ in more than one word.
_PARAPHRASE_COSINE = 0.85


class Relation(Choice):
    SAME = auto()
    CONTRADICTS = auto()
    UNRELATED = auto()


def relate(old: str, new: str, cosine: float | None = None) -> Relation:
    """`cosine` is the likeness of their embeddings, where a model can read both."""
    if old.casefold().split() == new.casefold().split():
        return Relation.SAME
    before, after = claim(old), claim(new)
    if not before.words or not after.words:
        return Relation.UNRELATED
    if _turns_down(before, after) or _turns_down(after, before):
        return Relation.CONTRADICTS
    lost, gained = _beyond(before, after), _beyond(after, before)
    if not lost and not gained:
        return _relate_alike(before, after)
    if before.is_denial != after.is_denial:
        is_reworded = _is_rewording(before, after, cosine) and not (lost and gained)
        return Relation.CONTRADICTS if is_reworded else Relation.UNRELATED
    if _is_another_value(before, after):
        return Relation.CONTRADICTS
    is_same = _is_rewording(before, after, cosine) and _relate_alike(before, after) is Relation.SAME
    return Relation.SAME if is_same else Relation.UNRELATED


def _beyond(one: Claim, other: Claim) -> list[Word]:
    """The words of one claim that the other lacks."""
    known = other.concepts | _LIGHT
    return [word for word in one.words if word.concept not in known]


def _relate_alike(old: Claim, new: Claim) -> Relation:
    """For claims in the same words, which leaves their signs and their order."""
    is_reversed, is_denied = _is_reversed(old, new), old.is_denial != new.is_denial
    if is_reversed:
        return Relation.UNRELATED if is_denied or old.is_denial else Relation.CONTRADICTS
    if _is_rearranged(old, new) or _differs_in_action(old, new):
        return Relation.UNRELATED
    if is_denied:
        return Relation.CONTRADICTS
    adds_content = new.reason - old.reason - old.concepts - _LIGHT or (old.rejected and new.rejected - old.rejected)
    return Relation.UNRELATED if adds_content else Relation.SAME


def _differs_in_action(old: Claim, new: Claim) -> bool:
    """A light word may be left out, but "run the tests" is not "write the tests"."""
    actions = concepts("run write change add")
    return bool((old.concepts - new.concepts) & actions and (new.concepts - old.concepts) & actions)


def _is_reversed(old: Claim, new: Claim) -> bool:
    """The same things happen in the opposite order, or two choices have changed places."""
    (first, then), (other_first, other_then) = _sequence(old), _sequence(new)
    if first & other_then and then & other_first:
        return True
    moved = [(one, other) for one, other in zip(old.words, new.words, strict=False) if one.concept != other.concept]
    return len(moved) == 2 and _are_rivals(*moved[0]) and _is_rearranged(old, new)


def _sequence(one: Claim) -> tuple[frozenset[str], frozenset[str]]:
    """What comes first, and what comes then."""
    later, earlier = one.linked("before") - _LIGHT, one.linked("after") - _LIGHT
    rest = one.concepts - later - earlier - _LIGHT
    return (rest, later) if later else (earlier, rest) if earlier else (frozenset(), frozenset())


def _is_rearranged(old: Claim, new: Claim) -> bool:
    """Words have swapped roles in one frame: "the API calls billing", "billing calls the API"."""
    if [word.link for word in old.words] != [word.link for word in new.words]:
        return False
    one, other = ([word.concept for word in each.words] for each in (old, new))
    moved = [at for at, concept in enumerate(one) if concept != other[at]]
    if sorted(one) != sorted(other) or not moved:
        return False
    has_pivot = len(moved) <= moved[-1] - moved[0]
    return has_pivot or len({old.words[at].link for at in moved}) > 1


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


def _is_another_value(old: Claim, new: Claim) -> bool:
    lost, gained = _beyond(old, new), _beyond(new, old)
    shared = old.concepts & new.concepts
    if not lost or not gained or old.is_denial or shared & _PLURALITIES:
        return False
    if _is_subject(lost, old) or _is_subject(gained, new):
        return False
    if all(any(_are_rivals(word, other) for other in gained) for word in lost) and all(
        any(_are_rivals(word, other) for other in lost) for word in gained
    ):
        return len(lost) == len(gained) == 1 or _is_one_slot(lost, old) or _is_one_slot(gained, new)
    return bool(shared) and _fills_slot(lost, old, shared) and _fills_slot(gained, new, shared)


def _is_subject(words: Sequence[Word], one: Claim) -> bool:
    """Whether they say what the claim is about, or when it holds, rather than what it says of that."""
    has_verb = bool(one.linked("is", "use", "at")) or bool(one.concepts & concepts("need has"))
    return any(
        word.link in _CONDITIONS and not (word.shape == "number" and word.link != "when") for word in words
    ) or any(not word.link and (word == one.words[0] or (has_verb and _precedes_verb(word, one))) for word in words)


def _precedes_verb(word: Word, one: Claim) -> bool:
    later = one.words[one.words.index(word) + 1 :]
    return any(other.link in ("is", "use", "at") or other.concept in ("need", "has") for other in later)


def _are_rivals(one: Word, other: Word) -> bool:
    if one.shape == other.shape == "number":
        return True
    return one.concept in _FAMILIES and _FAMILIES[one.concept] == _FAMILIES.get(other.concept)


def _is_one_slot(words: Sequence[Word], one: Claim) -> bool:
    places = [one.words.index(word) for word in words]
    return len({word.link for word in words}) == 1 and places[-1] - places[0] < len(places)


def _fills_slot(words: Sequence[Word], one: Claim, shared: frozenset[str]) -> bool:
    """Whether they are the value of something that can have only one, for values that no table lists."""
    if not _is_one_slot(words, one):
        return False
    is_exact = any(word.shape or word.concept in _FAMILIES for word in words)
    subject = [word.concept for word in one.words if not word.link]
    match words[0].link:
        case "is":
            return bool(subject) and (subject[-1] in _ATTRIBUTES or words[0].shape in ("path", "number"))
        case "at":
            return is_exact
        case "use":
            return len(words) == 1 and (bool(one.linked("for") & shared) or (is_exact and len(shared - _LIGHT) > 1))
        case "in" | "to":
            return all(word.shape == "path" for word in words) and bool(shared & concepts("store write"))
    return False


def _is_rewording(old: Claim, new: Claim, cosine: float | None) -> bool:
    lost, gained = _beyond(old, new), _beyond(new, old)
    if any(word.shape or word.concept in _FAMILIES or word.concept in _LIMITERS for word in (*lost, *gained)):
        return False
    if cosine is None or cosine < _PARAPHRASE_COSINE or len(gained) > len(lost) + 1:
        return False
    if any(bool(old.linked(link)) != bool(new.linked(link)) for link in ("when",)):
        return False
    # One word changed in an unchanged frame is how parallel facts look; a paraphrase changes the frame too.
    is_minimal_pair = lost and gained and [word.link for word in old.words] == [word.link for word in new.words]
    return not is_minimal_pair and len(lost) + len(gained) <= 3
