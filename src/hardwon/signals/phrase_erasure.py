"""Erase forgotten phrases from other text."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hardwon.core.lazy_regex import regex

ERASED = "[forgotten]"
# Erasing shorter phrases would garble the remaining text without protecting anybody.
_SHORTEST_PHRASE = 6
_MAX_FRAGMENT_WORDS = 2
# A letter or digit of the scripts that put spaces between words.
_LETTER = "[0-9A-Za-z\u00c0-\u052f]"
_WORD_START = rf"(?:(?<!{_LETTER})|(?<=\\[nt]))"
_CLAUSE_START = rf"(?:(?<!{_LETTER})(?<!{_LETTER} )|(?<=\bplease )|(?<=\balways ))"
_SENTENCE = regex(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
# An agent that repeats an instruction tends to drop these leading words.
_MODAL = regex(r"^(?:always|never|please|from now on,?|don't|do not)\s+(?=(?:\S+\s+){3})", re.IGNORECASE)
# A note may drop the opening words of its sentence, as in "No, ...", so it may start at any of the first few.
_OPENER_WORDS = 4


class Eraser:
    """Replaces given phrases, whatever their case and spacing, in a string or in every string of a JSON value.

    Only whole words match. With `spares_fragments`, a phrase of one or two words must also begin a clause, because "use
    pnpm" means something else in "we cannot use pnpm".
    """

    def __init__(self, phrases: Iterable[str], *, spares_fragments: bool = False) -> None:
        long = {
            phrase.strip() for phrase in phrases if len(_strip_final_punctuation(phrase).encode()) >= _SHORTEST_PHRASE
        }
        self.has_phrases = bool(long)
        self._words = [re.findall(r"\w+", phrase.casefold()) for phrase in long]
        alternatives = (_pattern_of(phrase, spares_fragments) for phrase in sorted(long, key=len, reverse=True))
        self._pattern = regex("|".join(alternatives) or "(?!)", re.IGNORECASE)

    def __call__(self, value: Any) -> Any:
        return rewritten(value, lambda text: self._pattern.sub(ERASED, text) if self.may_find(text) else text)

    def finds(self, value: Any) -> bool:
        """Return whether any string in a JSON value contains one of the phrases."""
        return any(self.may_find(text) and self._pattern.search(text) for text in texts_in(value))

    def may_find(self, text: str) -> bool:
        """Return whether a text has all the words of some phrase. This pre-check is much faster than the pattern."""
        folded = text.casefold()
        return any(all(word in folded for word in words) for words in self._words)


def _strip_final_punctuation(phrase: str) -> str:
    return phrase.strip().rstrip(".!。！… ")


def _pattern_of(phrase: str, spares_fragments: bool) -> str:
    bare = _strip_final_punctuation(phrase)
    words = bare.split()
    is_fragment = spares_fragments and bare.isascii() and len(words) <= _MAX_FRAGMENT_WORDS
    start = _CLAUSE_START if is_fragment else _WORD_START if re.match(_LETTER, bare) else ""
    # A shortened phrase may end within a word.
    end = f"(?!{_LETTER})" if re.match(_LETTER, bare[-1]) and not phrase.endswith("…") else ""
    return start + r"\s+".join(map(re.escape, words)) + end


def texts_in(value: Any) -> Iterator[str]:
    """Yield every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts_in(member)


def rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """Return a copy of a JSON value with `rewrite` applied to each of its strings."""
    if isinstance(value, dict):
        return {name: rewritten(member, rewrite) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [rewritten(member, rewrite) for member in value]
    return rewrite(value) if isinstance(value, str) else value


def with_shortened_forms(statements: Iterable[str]) -> set[str]:
    """Return the statements, each also without leading words such as "always", as an agent might repeat it."""
    phrases = set()
    for statement in statements:
        phrases.add(statement)
        while statement != (statement := _MODAL.sub("", statement)):
            phrases.add(statement)
    return phrases


def possible_statements(message: str) -> Iterator[str]:
    """Yield the parts of a message that a note may have been made from."""
    for sentence in {message, *_SENTENCE.split(message)}:
        yield from (sentence.split(maxsplit=skipped)[-1] for skipped in range(_OPENER_WORDS) if sentence.strip())
