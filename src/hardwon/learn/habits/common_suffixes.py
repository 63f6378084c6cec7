"""Find habits that are the same ending of different clauses, with no comma or conjunction: "fix it with a test".

A recurring ending may just be a topic ("on the checkout page"). It counts only if it opens with a word of manner, or if
the user has also added it as a clause of its own.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from hardwon.learn.habits.added_clauses import actions_for
from hardwon.learn.habits.agent_actions import risk_of
from hardwon.learn.habits.clause_splitting import clauses, words
from hardwon.learn.habits.paraphrase_groups import may_be_rider
from hardwon.learn.habits.request_history import WITNESSES, Habit, PastRequest, Phrase, RequestHistory, witnesses
from hardwon.signals.search_terms import terms

# "With" and "as" count only before an indefinite article: "with the warehouse API" names a thing, while "with a test"
# says how to do the work.
_MANNER = re.compile(
    r"(?:without|ohne|sin|sans|senza|sem|zonder|bez|без|als|como|comme|jako|(?:with|as) an?|mit(?! de[mnr]\b)"
    r"|(?:con|avec|com) u[nm][aeo]?|(?:reply|respond|answer)(?:ing)? (?:with|in)|antworte|responde|réponds) ",
    re.IGNORECASE,
)
# "With an error" and "without success" report what happened, and "as usual" asks for nothing.
_NO_REQUEST = re.compile(
    r"\b(?:\w*(?:err(?:o|eu)|exce[pç]|fehler|ausnahme|timeout|crash|warn)|fail|fall[oa]|succe?[eè]?s|luck|erfolg|éxito"
    r"|result|reason|nächstes|erstes|antes|siempre)",
    re.IGNORECASE,
)
_WORD_START = re.compile(r"(?<!\S)\w")
# A longer ending describes the task.
_MAX_WORDS = 6
# A word is part of the rider if this share of its wordings have it.
_MIN_COMMON_SHARE = 0.6
# Of the conversations that have the rider's words, this share must end a clause with them. Otherwise they are a topic.
_MIN_FIXED_PHRASE_SHARE = 0.5


def habits(history: RequestHistory) -> Iterator[Habit]:
    """Yield the habits of ending a clause in the same way."""
    candidates = list(filter(may_be_rider, history.phrases))
    openings = {own.clause.words[0].key for own in candidates if own.position and own.clause.words[0].is_content}
    tails_by_key: dict[tuple[str, str], list[Phrase]] = defaultdict(list)
    for phrase in candidates:
        for opening, tail in _tails(phrase, openings):
            for key in tail.clause.keys - {opening} if opening else tail.clause.content:
                tails_by_key[opening, key].append(tail)
    for (opening, key), tails in sorted(tails_by_key.items(), key=lambda entry: (-len(entry[1]), entry[0])):
        if witnesses(tail.request for tail in tails) > 1 and (habit := _habit(history, opening, key, tails)):
            yield habit


def _tails(phrase: Phrase, openings: set[str]) -> Iterator[tuple[str, Phrase]]:
    """Yield the endings of a clause that could be riders, each with its first word's key ("" for a word of manner)."""
    sentence, whole = phrase.sentence, phrase.clause
    for match in list(_WORD_START.finditer(sentence, whole.start, whole.end))[-_MAX_WORDS:]:
        at = match.start()
        text = sentence[at : whole.end]
        manner = _MANNER.match(text)
        opening = "" if manner else next((word.key for word in words(text.split()[0])), None)
        if (manner or opening in openings) and not _NO_REQUEST.search(text):
            before = words(sentence[whole.start : at])
            # An instruction that opens a request is the request itself, whatever small words come before it.
            is_added = phrase.position or any(word.is_content for word in before) or (manner and before)
            for clause in clauses(text)[:1] if is_added else ():
                content = _asked_for(text[manner.end() :]) if manner else clause.content
                yield opening or "", phrase._replace(clause=clause._replace(start=at, end=whole.end, content=content))


def _asked_for(text: str) -> frozenset[str]:
    """Return the content words after a word of manner. The last counts however short it is, as in "with the sha"."""
    found = words(text)
    return frozenset(word.key for word in found if word.is_content or (word is found[-1] and terms(word.text)))


def _habit(history: RequestHistory, opening: str, key: str, tails: Sequence[Phrase]) -> Habit | None:
    counts = Counter(key for tail in tails for key in tail.clause.keys)
    rider = frozenset(own for own, count in counts.items() if count >= _MIN_COMMON_SHARE * len(tails))
    group = [
        tail
        for tail in tails
        if 2 * len(tail.clause.content & rider) >= len(tail.clause.content)
        and 2 * len(tail.clause.keys & rider) > len(rider)
    ]
    inner = [tail for tail in group if tail.is_tail]
    if not inner or (opening and not _is_clause(key, group, rider)):
        return None
    asking = {tail.request for tail in group}
    if witnesses(asking) < _MIN_FIXED_PHRASE_SHARE * witnesses(history.containing_all(rider)):
        return None
    group += _other_wordings(history, key, asking)
    if witnesses(tail.request for tail in group) < WITNESSES:
        return None
    return Habit(
        name=" ".join(sorted(rider & frozenset().union(*(tail.clause.content for tail in inner)) or rider)),
        phrases=sorted(group, key=lambda tail: tail.request.number),
        rider=rider,
        occasions={tail.request for tail in group},
        risk=next(filter(None, (risk_of(*action) for action in actions_for(history, asking, ()))), ""),
    )


def _other_wordings(history: RequestHistory, key: str, asking: set[PastRequest]) -> list[Phrase]:
    """Return other clauses with the rider's word that led to the same flags: "un PR borrador", "como borrador"."""
    given = [{(action, own) for action, options in each.actions.items() for own in options} for each in asking]
    flags = [(action, option) for action, option in set.intersection(*given) if option.startswith("--")]
    if not flags or witnesses(asking) < _MIN_FIXED_PHRASE_SHARE * witnesses(history.by_word[key]):
        return []
    others = (request for request in history.by_word[key] - asking if all(request.did(*flag) for flag in flags))
    return [phrase for request in others for phrase in request.phrases if key in phrase.clause.keys]


def _is_clause(key: str, group: Sequence[Phrase], rider: frozenset[str]) -> bool:
    """Return whether an ending is a clause without its comma: it has also stood alone, and follows varied words."""
    before = {tuple(own.sentence[: own.clause.start].lower().split()[-1:]) for own in group if own.is_tail}
    is_content = any(word.key == key and word.is_content for tail in group for word in tail.clause.words)
    return is_content and len(rider) > 2 and len(before) > 1 and not all(tail.is_tail for tail in group)
