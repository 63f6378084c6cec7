"""The words by which text is indexed and searched."""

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
# A pattern with these ranges takes milliseconds to compile, so text in ASCII is kept away from them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = regex(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+")
_ASCII_GAPS = "".join(own if own.isalnum() or own == "_" else " " for own in map(chr, range(128)))
_IS_UNSPACED = regex(f"[{_UNSPACED}]")
_PART = regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Snowball's. It holds the GIL while it works, so threads may share it. `_stems` has the cache.
_STEMMER = Stemmer("english", 0)
_MAX_WORD = 40
# About the vocabulary of a large project.
_REMEMBERED_WORDS = 32_768


def terms(text: str) -> list[str]:
    """Distinct stems in order. An identifier gives itself and its parts; scripts without spaces give bigrams."""
    if text.isascii():  # Nearly all text is, and this way is twice as fast.
        found = map(_stems, [word for word in _words(text) if len(word) <= _MAX_WORD])
        return list(dict.fromkeys(chain.from_iterable(found)))
    return list(dict.fromkeys(chain.from_iterable(map(_terms_of, dict.fromkeys(_words(text))))))


def stems(text: str) -> list[str]:
    """The stem of every word, the commonest too. Scripts without spaces give bigrams."""
    return [own for word in _words(text.lower()) for own in (_terms_of(word) if _is_unspaced(word) else [_stem(word)])]


def _words(text: str) -> list[str]:
    return text.translate(_ASCII_GAPS).split() if text.isascii() else _WORD.findall(text)


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_IS_UNSPACED.match(word))


def _stem(word: str) -> str:
    # A stemmer leaves alone the plural of an abbreviation, such as "PRs".
    return word[:-1] if re.fullmatch(r"[^aeiouy]{2,3}s", word) else str(_STEMMER.stemWord(word))


def _terms_of(word: str) -> Iterable[str]:
    if _is_unspaced(word):
        return (word[at : at + 2] for at in range(max(len(word) - 1, 1)))
    return _stems(word) if len(word) <= _MAX_WORD else ()


@lru_cache(_REMEMBERED_WORDS)
def _stems(word: str) -> tuple[str, ...]:
    if word.isdigit():
        return ()
    parts = _PART.findall(word) if word.isascii() and not (word.isalpha() and word.islower()) else []
    forms = (word.replace("_", "").lower(), *map(str.lower, parts))
    return tuple(_STEMMER.stemWord(form) for form in forms if len(form) > 1 and form not in _STOP_WORDS)
