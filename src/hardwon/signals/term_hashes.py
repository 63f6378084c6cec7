"""Hash a text's terms to the integers by which passages are indexed and searched."""

from functools import lru_cache
from itertools import chain
from zlib import crc32

from hardwon.core.lazy_regex import regex
from hardwon.signals.search_terms import terms

FIRST_HASH = 16
"""The lowest hash of a term. Lower numbers are reserved for marking where a passage begins."""

# A dotted number is one word, so that a version is matched whole. `terms` splits all other words further.
_WORD = regex(r"v?\d+(?:\.\d+)+|\w[\w\u0e00-\u0e7f]*")
_NUMBER = regex(r"v?(\d[\d.]*)")
# A Markdown link's target either repeats its text or is a long path that is irrelevant to the topic.
_LINK_TARGET = regex(r"\]\([^)\s]+\)")
# About the vocabulary of a large project.
_CACHE_SIZE = 65_536


def term_hashes(text: str) -> list[int]:
    """Return the hashes of a text's terms, in order and with repeats.

    Numbers are included, because people search by pull request number, status code or version.
    """
    return list(chain.from_iterable(map(_hashes_of, _WORD.findall(_LINK_TARGET.sub(" ", text)))))


@lru_cache(_CACHE_SIZE)
def _hashes_of(word: str) -> tuple[int, ...]:
    found = [number[1]] if (number := _NUMBER.fullmatch(word)) else terms(word)
    return tuple(max(crc32(term.encode()), FIRST_HASH) for term in found)
