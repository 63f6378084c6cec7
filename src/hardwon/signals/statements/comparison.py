"""Decide whether a new statement repeats an old one, contradicts it, or is unrelated.

An embedding cannot tell "use pnpm, not npm" from its opposite, so the words decide, and the embedding only confirms a
rewording. A wrong SAME or CONTRADICTS loses a note, so both require every difference to be explained.
"""

import re
from collections.abc import Sequence
from enum import auto

from hardwon.core.enum_base import Choice
from hardwon.signals.statements import vocabulary
from hardwon.signals.statements.claim import Claim, ClaimWord, claim
from hardwon.signals.statements.tokeniser import concepts, stem, tokens

_LIGHT_WORDS = concepts(vocabulary.LIGHT)
_ATTRIBUTES = concepts(vocabulary.ATTRIBUTES)
_MULTI_VALUED_VERBS = concepts(vocabulary.MULTI_VALUED_VERBS)
_FAMILIES = {stem(word): line for line in vocabulary.ALTERNATIVES.splitlines() for word in line.split()}
_CONVENTIONS = concepts(vocabulary.CONVENTIONS)
_VAGUE = concepts(vocabulary.VAGUE)
_PROJECT_TASKS = concepts(vocabulary.PROJECT_TASKS)
_ASYMMETRIC_RELATIONS = concepts(vocabulary.ASYMMETRIC_RELATIONS)
_DIRECTIONS = [tuple(map(concepts, pair.split("/"))) for pair in vocabulary.DIRECTIONS.split()]
_NUMBERED = concepts("build error issue ticket bug pr job step rule")
_ACTIONS = concepts("run write change add")
_PLACEMENT_VERBS = concepts(vocabulary.PLACEMENT_VERBS)
_STORAGE_VERBS = concepts("store send track host")
_ROLES = concepts("owner lead")
_LIMITERS = concepts("only without except production staging min max")
_CONDITIONS = ("when", "for", "before", "after")
# Distinct but parallel facts that differ in more than one word score up to about this.
_PARAPHRASE_COSINE = 0.85
# A lower threshold for when the words explain every difference, and the embedding is only a second check.
_EXPLAINED_COSINE = 0.7
# Suffixes that derive another part of speech from a stem: "monetary", "validation".
_DERIVATION = re.compile(r"t?ar|(?:at)?ion|ment")
# With more unexplained words than this, a high similarity only shows a shared subject.
_MAX_REWORDED = 4
_ALLOWING, _NEEDING = concepts("allow"), concepts("need")


class StatementRelation(Choice):
    SAME = auto()
    CONTRADICTS = auto()
    UNRELATED = auto()


def relate(old: str, new: str, cosine: float | None = None) -> StatementRelation:
    """Return how `new` relates to `old`. `cosine` is the similarity of their embeddings, if it is known."""
    if old.casefold().split() == new.casefold().split():
        return StatementRelation.SAME
    before, after = claim(old), claim(new)
    if not before.words or not after.words:
        return StatementRelation.UNRELATED
    if _rejects_choice_of(before, after) or _rejects_choice_of(after, before) or _replaces(after, before):
        return StatementRelation.CONTRADICTS
    removed, added = _extra_words(before, after), _extra_words(after, before)
    if not removed and not added:
        return _relate_same_words(before, after)
    if before.is_denial != after.is_denial:
        is_reworded = not (removed and added) and _is_rewording(before, after, cosine)
        return StatementRelation.CONTRADICTS if is_reworded else StatementRelation.UNRELATED
    if _is_another_value(before, after):
        return StatementRelation.CONTRADICTS
    is_same = _is_rewording(before, after, cosine) and _relate_same_words(before, after) is StatementRelation.SAME
    return StatementRelation.SAME if is_same else StatementRelation.UNRELATED


def _extra_words(one: Claim, other: Claim) -> list[ClaimWord]:
    """Return the significant words of one claim that the other lacks."""
    # "X is required" says no more than "do X", and "X is not allowed" no more than "never X".
    known = other.concepts | (_ALLOWING if one.is_denial else _NEEDING)
    return [
        word for word in one.words if word.concept not in known and (word.shape or word.concept not in _LIGHT_WORDS)
    ]


def _relate_same_words(old: Claim, new: Claim) -> StatementRelation:
    """Compare two claims that have the same words, by their negation and their word order."""
    is_reversed, is_denied = _is_reversed(old, new), old.is_denial != new.is_denial
    if is_reversed:
        return StatementRelation.UNRELATED if is_denied or old.is_denial else StatementRelation.CONTRADICTS
    if _is_rearranged(old, new) or _differs_in_action(old, new):
        return StatementRelation.UNRELATED
    if is_denied:
        return StatementRelation.CONTRADICTS
    adds_content = new.reason - old.reason - old.concepts - _LIGHT_WORDS or (
        old.rejected and new.rejected - old.rejected
    )
    return (
        StatementRelation.UNRELATED if adds_content or (new.is_change and not old.rejected) else StatementRelation.SAME
    )


def _differs_in_action(old: Claim, new: Claim) -> bool:
    """Return whether the claims have different light verbs in one place: "run the tests", "write the tests"."""
    removed, added = ((one.concepts - other.concepts) & _ACTIONS for one, other in ((old, new), (new, old)))
    return bool(removed and added) and len(old.words) == len(new.words) and old.frame == new.frame


def _is_reversed(old: Claim, new: Claim) -> bool:
    """Return whether the same things happen in the opposite order, or two alternatives have swapped places."""
    (first, then), (other_first, other_then) = _sequence(old), _sequence(new)
    if (first & other_then and then & other_first) or _pivots(old, new) & _ASYMMETRIC_RELATIONS:
        return True
    moved = [(one, other) for one, other in zip(old.words, new.words, strict=False) if one.concept != other.concept]
    return len(moved) == 2 and _are_alternatives(*moved[0]) and _is_rearranged(old, new)


def _sequence(one: Claim) -> tuple[frozenset[str], frozenset[str]]:
    """Return the concepts that happen first and those that happen next, going by "before" and "after"."""
    later, earlier = one.linked("before") - _LIGHT_WORDS, one.linked("after") - _LIGHT_WORDS
    rest = one.concepts - later - earlier - _LIGHT_WORDS
    return (rest, later) if later else (earlier, rest) if earlier else (frozenset(), frozenset())


def _is_rearranged(old: Claim, new: Claim) -> bool:
    """Return whether words have swapped roles, as in "from staging to production" and its reverse."""
    if _pivots(old, new):
        return True
    moved = {one.link for one, other in zip(old.words, new.words, strict=False) if one.concept != other.concept}
    # The two sides of "is" can be swapped without changing the meaning.
    return old.frame == new.frame and old.concepts == new.concepts and len(moved) > 1 and moved != {"", "is"}


def _pivots(old: Claim, new: Claim) -> set[str]:
    """Return the words around which others have swapped sides: "the API calls billing", "billing calls the API"."""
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


def _rejects_choice_of(one: Claim, other: Claim) -> bool:
    """Return whether `other` chooses, for the same purpose, what `one` rejects."""
    chosen = (other.concepts & one.rejected) - _LIGHT_WORDS
    if other.is_denial or not chosen:
        return False
    removed, added = _extra_words(one, other), [word for word in _extra_words(other, one) if word.concept not in chosen]
    rest = [word for word in removed if word.concept not in other.rejected]
    if len(rest) < len(removed):
        return not (rest and added)
    return not added and len({word.link for word in rest}) == 1 and len(rest) <= len(chosen)


def _replaces(new: Claim, old: Claim) -> bool:
    """Return whether `new` reports a move away from what `old` says is in use."""
    left = new.rejected - _LIGHT_WORDS
    if not new.is_change or old.is_denial or not left or not left <= old.linked("use", "at", "in", "to", "through"):
        return False
    added = _extra_words(new, old)
    removed = {word.concept for word in _extra_words(old, new)} - left - _PROJECT_TASKS - _PLACEMENT_VERBS
    # A move that names no subject applies to the whole project: it covers "the API", though not "the legacy API".
    is_general = set(new.frame) == {"use"}
    return {word.link for word in added} == {"use"} and len(removed) <= is_general


def _is_another_value(old: Claim, new: Claim) -> bool:
    """Return whether the claims give different values to something that can have only one."""
    removed, added = _extra_words(old, new), _extra_words(new, old)
    shared = old.concepts & new.concepts
    if not removed or not added or old.is_denial or _is_subject(removed, old) or _is_subject(added, new):
        return False
    if shared & _MULTI_VALUED_VERBS and removed[0].link != "use":
        return False
    if (old.is_non_exclusive or new.is_non_exclusive) and any(word.shape != "number" for word in added):
        return False
    if _all_have_alternatives(removed, added) and _all_have_alternatives(added, removed):
        return _is_one_slot(removed, old) or _is_one_slot(added, new)
    if not shared or not _may_be_same_attribute(removed[0], added[0]):
        return False
    return _fills_slot(removed, old, shared) and _fills_slot(added, new, shared)


def _may_be_same_attribute(one: ClaimWord, other: ClaimWord) -> bool:
    """Return whether two words may be values of the same attribute.

    "English", "Markdown" and "docs/" are not: the docs can be in all three at once.
    """
    if _are_alternatives(one, other):
        return True
    if one.link != "use" and (one.shape == "path") != (other.shape == "path"):
        return False
    return not {one.concept, other.concept} & _CONVENTIONS


def _all_have_alternatives(words: Sequence[ClaimWord], others: Sequence[ClaimWord]) -> bool:
    # When "4 spaces" is compared with "tabs", the number belongs to its noun and needs no counterpart.
    choices = [word for word in words if word.shape != "number"] or words
    has_alternative = [any(_are_alternatives(word, other) for other in others) for word in choices]
    return all(has_alternative)


def _is_subject(words: Sequence[ClaimWord], one: Claim) -> bool:
    """Return whether any of the words gives the claim's subject or condition, rather than its value."""
    for word in words:
        at = one.words.index(word)
        later = one.words[at + 1 :]
        if word.link:
            # The numbers in "for 30 days" and "after 5 tries" are values, not conditions.
            if word.link == "when" or (word.link in _CONDITIONS and word.shape != "number"):
                return True
        elif at == 0 or any(other.link in ("is", "use", "at") or other.concept == "need" for other in later):
            return True
        elif at == 1 and word.shape == "number" and (len(later) > 1 or one.words[0].concept in _NUMBERED):
            return True  # "Error 401 means ..."
    return False


def _are_alternatives(one: ClaimWord, other: ClaimWord) -> bool:
    if one.shape == other.shape == "number":
        return True
    return one.concept in _FAMILIES and _FAMILIES[one.concept] == _FAMILIES.get(other.concept)


def _is_one_slot(words: Sequence[ClaimWord], one: Claim) -> bool:
    """Return whether the words are adjacent in the claim and have the same link."""
    places = [one.words.index(word) for word in words]
    return len({word.link for word in words}) == 1 and places[-1] - places[0] < len(places)


def _fills_slot(words: Sequence[ClaimWord], one: Claim, shared: frozenset[str]) -> bool:
    """Return whether the words are the value of a single-valued attribute, for values that no table lists."""
    if not _is_one_slot(words, one):
        return False
    exact = [word for word in words if word.shape or word.concept in _FAMILIES]
    at = one.words.index(words[0])
    previous = one.words[max(at - 1, 0)].concept
    match words[0].link:
        case "is" if words[0].is_participle:
            return False  # "The default branch is protected" does not name it.
        case "is":
            names_role = any(word.concept in _ROLES & shared for word in one.words[:at])
            return names_role or previous in _ATTRIBUTES or words[0].shape in ("path", "number")
        case "at":
            # The place may be named by a modifier and a shared noun: "the north data centre".
            return bool(exact) or any(word.link == "at" for word in one.words[at + len(words) :])
        case "use" if one.linked("for") & shared:
            return len(words) == 1 or exact == words
        case "use":
            # "The API uses X" allows Y as well; "deploy with X" and "the job queue uses X" do not.
            return exact == words and bool(shared & _PROJECT_TASKS or len(shared - _LIGHT_WORDS) > 1)
        case "in" | "to":
            is_placed = previous in _PLACEMENT_VERBS or (
                at == 2 and one.words[0].concept in _STORAGE_VERBS
            )  # "Store keys in X"
            return exact == words and bool(shared & _PLACEMENT_VERBS) and (words[0].shape == "path" or is_placed)
        case "through":
            return exact == words and previous == "send"
    return False


def _is_rewording(old: Claim, new: Claim, cosine: float | None) -> bool:
    """Return whether the claims' differences are minor enough, and their embeddings close enough, for a rewording."""
    if cosine is None or _changes_direction(old, new):
        return False
    removed, added = _unexplained(old, new), _unexplained(new, old)
    if not removed and not added:
        return cosine >= _EXPLAINED_COSINE
    if cosine < _PARAPHRASE_COSINE or len(removed) + len(added) > _MAX_REWORDED:
        return False
    if any(word.shape or word.concept in _FAMILIES or word.concept in _LIMITERS for word in (*removed, *added)):
        return False
    if removed and added:
        # Parallel facts change a word within the same sentence structure. A paraphrase changes the structure too.
        is_in_place = _neighbours(removed[0], old) == _neighbours(added[0], new)
        return old.frame != new.frame and not is_in_place and len(added) <= len(removed) + 1
    return len(added) <= 1 and not any(_narrows(word, old if removed else new) for word in (*removed, *added))


def _changes_direction(old: Claim, new: Claim) -> bool:
    removed, added = old.concepts - new.concepts, new.concepts - old.concepts
    return any((removed & one and added & other) or (removed & other and added & one) for one, other in _DIRECTIONS)


def _unexplained(one: Claim, other: Claim) -> list[ClaimWord]:
    """Return the words that `other` lacks, except those that are vague, derive from its words or repeat its paths."""
    paths = " ".join(word.concept for word in other.words if word.shape == "path" and word.concept in one.concepts)
    spelled = frozenset(token.concept for token in tokens(re.sub(r"[\W_]", " ", paths)))
    # If each claim has a different such word, they do count as a difference: "amounts" and "records".
    ignorable = {each for words in (_VAGUE, spelled) if not words & (other.concepts - one.concepts) for each in words}
    return [
        word
        for word in _extra_words(one, other)
        if word.shape
        or word.concept in _LIMITERS
        or not (word.concept in ignorable or any(_share_root(word.concept, each) for each in other.concepts))
    ]


def _share_root(one: str, other: str) -> bool:
    root, derived = sorted((one, other), key=len)
    return len(root) > 3 and derived.startswith(root) and bool(_DERIVATION.fullmatch(derived[len(root) :]))


def _neighbours(word: ClaimWord, one: Claim) -> list[str]:
    at = one.words.index(word)
    return [other.concept for other in one.words[max(at - 1, 0) : at + 2] if other != word]


def _narrows(word: ClaimWord, one: Claim) -> bool:
    """Return whether a word narrows the claim: "force" in "never force-push", "CI" in "no caching in CI"."""
    following = one.words[one.words.index(word) + 1 :][:1]
    return word.link in ("in", *_CONDITIONS) or any(other.link == word.link for other in following)
