"""Tokenise and stem text for indexing and search."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from Stemmer import Stemmer

from hardwon.core.lazy_regex import regex

_STOP_WORDS = frozenset(
    """
    a about above after again all also am an and any are as at be because been before being below between both but
    by can could did do does doing down each else few for from further get got had has have having he her here him
    his how i if in into is it its just let like make may me might more most much must my need new no nor not now of
    off on once one only or other our out over own please same see self she should so some such than that the their
    them then there these they this those through to too under until up us use used using very want was way we were
    what when where which while who why will with would you your http https www com
    add bug change code description feature fix implement issue problem update
    """.split()  # noqa: SIM905
)
# Scripts without spaces between words. Patterns with these ranges take milliseconds to compile, so ASCII text avoids
# them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = regex(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+")
_ASCII_GAPS = "".join(char if char.isalnum() or char == "_" else " " for char in map(chr, range(128)))
_IS_UNSPACED = regex(f"[{_UNSPACED}]")
_PART = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# The Snowball stemmer holds the GIL while it works, so threads may share it. `_cached_terms` does the caching.
# one.
_STEMMER = Stemmer("english", 0)
_MAX_WORD = 40
# About the vocabulary of a large project.
_CACHE_SIZE = 32_768


def terms(text: str) -> list[str]:
    """Return a text's distinct stems in order, without stop words.

    An identifier yields both itself and its parts. Scripts without spaces yield bigrams.
    """
    if text.isascii():  # Nearly all text is, and this way is twice as fast.
        found = map(_cached_terms, [word for word in _words(text) if len(word) <= _MAX_WORD])
        return list(dict.fromkeys(chain.from_iterable(found)))
    return list(dict.fromkeys(chain.from_iterable(map(_terms_of, dict.fromkeys(_words(text))))))


def stems(text: str) -> list[str]:
    """Return the stem of every word, including stop words. Scripts without spaces yield bigrams."""
    return [
        stem for word in _words(text.lower()) for stem in (_terms_of(word) if _is_unspaced(word) else [_stem(word)])
    ]


def _words(text: str) -> list[str]:
    return text.translate(_ASCII_GAPS).split() if text.isascii() else _WORD.findall(text)


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_IS_UNSPACED.match(word))


def _stem(word: str) -> str:
    # The stemmer does not handle the plural of an abbreviation, such as "PRs".
    return word[:-1] if re.fullmatch(r"[^aeiouy]{2,3}s", word) else str(_STEMMER.stemWord(word))


def _terms_of(word: str) -> Iterable[str]:
    if _is_unspaced(word):
        return (word[at : at + 2] for at in range(max(len(word) - 1, 1)))
    return _cached_terms(word) if len(word) <= _MAX_WORD else ()


@lru_cache(_CACHE_SIZE)
def _cached_terms(word: str) -> tuple[str, ...]:
    if word.isdigit():
        return ()
    parts = _PART.findall(word) if word.isascii() and not (word.isalpha() and word.islower()) else []
    forms = (word.replace("_", "").lower(), *map(str.lower, parts))
    return tuple(_STEMMER.stemWord(form) for form in forms if len(form) > 1 and form not in _STOP_WORDS)
