"""The terms of a text as numbers, in which form passages are indexed and searched."""

from functools import lru_cache
from itertools import chain
from zlib import crc32

from hardwon.core.lazy_regex import regex
from hardwon.signals.search_terms import terms

FIRST_HASH = 16
"""Lower numbers are left free for marking where a passage begins."""

# A dotted number is one word, so that a version is found whole. `terms` parts all else further.
_WORD = regex(r"v?\d+(?:\.\d+)+|\w[\w\u0e00-\u0e7f]*")
_NUMBER = regex(r"v?(\d[\d.]*)")
# A link's target repeats its text, or is a long path that says nothing of the matter.
_LINK_TARGET = regex(r"\]\([^)\s]+\)")
# About the vocabulary of a large project.
_REMEMBERED_WORDS = 65_536


def term_hashes(text: str) -> list[int]:
    """In order and with repeats. Numbers count too: people ask by a pull request, a status code or a version."""
    return list(chain.from_iterable(map(_hashes_of, _WORD.findall(_LINK_TARGET.sub(" ", text)))))


@lru_cache(_REMEMBERED_WORDS)
def _hashes_of(word: str) -> tuple[int, ...]:
    found = [number[1]] if (number := _NUMBER.fullmatch(word)) else terms(word)
    return tuple(max(crc32(term.encode()), FIRST_HASH) for term in found)
