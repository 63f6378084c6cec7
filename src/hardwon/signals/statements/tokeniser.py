"""Tokenise statements, mapping English and Chinese words with the same meaning to one concept."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from hardwon.signals.statements import vocabulary


class TokenKind(Enum):
    WORD = auto()
    ANTONYM = auto()
    """A word that negates its concept, as "disable" negates "enable"."""
    LINK = auto()
    NEGATION = auto()
    CONTRAST = auto()
    BREAK = auto()
    FILLER = auto()


class WordToken(NamedTuple):
    part: TokenKind
    concept: str = ""
    shape: str = ""
    """"number", "path" or "name" for a word that denotes one exact thing, or else ""."""
    is_participle: bool = False


_PIECE = re.compile(
    r"[\u3400-\u9fff]|[,;，；。：]|[.:!](?=\s|$)|\s[-–—]\s|\n"
    r"|(?:--?|[./~$]+|#(?=[a-z]))?[^\W\u3400-\u9fff]+(?:(?:[-./'@=]|:/*)[^\W\u3400-\u9fff]+)*[+#]*/?"
)
_NUMBER = re.compile(r"v?(\d[\d.:-]*)([a-z]{0,3})")
_UNITS = {"s": "second", "ms": "millisecond", "m": "minute", "min": "minute", "h": "hour", "d": "day"}
_ENDING = re.compile(r"(?:(?<=\w{3})(?:y?ing|y?ed|ies|ied|es|e|ys?)|(?<=\w\w)(?<![su])s)$")
_LONGEST_PHRASE = 4
# About the vocabulary of a project's notes.
_CACHE_SIZE = 8192


@lru_cache(_CACHE_SIZE)
def stem(word: str) -> str:
    if not word.isalpha():
        return word
    root = _ENDING.sub("", word)
    return root[:-1] if root[-1] == root[-2:-1] != "s" else root


def concepts(table: str) -> frozenset[str]:
    """Return the stems of the words in a vocabulary table."""
    return frozenset(map(stem, table.split()))


def tokens(text: str) -> Iterator[WordToken]:
    """Yield a statement's tokens. Unlisted Chinese words yield a token per character, which is enough to compare."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text.replace("’", "'"))
    for number, span in enumerate(re.split(r"`([^`\n]+)`", text)):
        yield from _code_tokens(span) if number % 2 else _prose_tokens(span, is_start=number == 0)


def _code_tokens(span: str) -> Iterator[WordToken]:
    """Tokenise a code span. Every word, even `not` or `just`, is a name, with the concept that it has in prose."""
    for piece in _PIECE.findall(span):
        for token in _prose_tokens(piece, is_start=False):
            if token.part is TokenKind.WORD:
                yield token._replace(shape=token.shape or "name")
            elif token.part is not TokenKind.BREAK:
                yield WordToken(TokenKind.WORD, piece.lower(), "name")


def _prose_tokens(span: str, *, is_start: bool) -> Iterator[WordToken]:
    pieces = _PIECE.findall(span)
    at = 0
    while at < len(pieces):
        size, token = _phrase(pieces[at : at + _LONGEST_PHRASE])
        for each in [token] if token else _unlisted_tokens(pieces[at], is_first=is_start and at == 0):
            is_participle = each.part is TokenKind.WORD and not each.shape and pieces[at].endswith("ed")
            yield each if each.is_participle == is_participle else each._replace(is_participle=is_participle)
        at += size


def _phrase(pieces: list[str]) -> tuple[int, WordToken | None]:
    """Look up the longest listed phrase at the start of `pieces`, and return its length and its token."""
    exact, inflected = _lookup_tables()
    may_be_phrase = not pieces[0].isascii() or stem(pieces[0].lower().partition("_")[0]) in _phrase_starts()
    for size in range(len(pieces) if may_be_phrase else 1, 0, -1):
        phrase = ("_" if pieces[0].isascii() else "").join(pieces[:size]).lower()
        if token := exact.get(phrase) or inflected.get("_".join(map(stem, phrase.split("_")))):
            return size, token
    return 1, None


def _unlisted_tokens(piece: str, *, is_first: bool) -> Iterator[WordToken]:
    word = piece.lower().removesuffix("'s")
    if not re.search(r"\w", word):
        yield WordToken(TokenKind.BREAK)
    elif number := _NUMBER.fullmatch(word):
        yield WordToken(TokenKind.WORD, number[1], "number")
        if unit := number[2]:
            yield WordToken(TokenKind.WORD, stem(_UNITS.get(unit, unit)))
    elif re.search(r"\w\.\w|/", word):
        yield WordToken(TokenKind.WORD, word.removeprefix("./").rstrip("/"), "path")
    elif re.fullmatch(r"(?:[a-z]+|\d)(?:-[a-z]+)+", word) and word not in vocabulary.ALTERNATIVES:
        yield from _prose_tokens(word.replace("-", " "), is_start=False)
    else:
        is_name = not word.isalpha() or any(map(str.isupper, piece[is_first:]))
        yield WordToken(TokenKind.WORD, stem(word), "name" if is_name else "")


@cache
def _phrase_starts() -> frozenset[str]:
    """Return the stems with which a multi-word vocabulary entry can begin."""
    exact, inflected = ({key.partition("_")[0] for key in table if "_" in key} for table in _lookup_tables())
    return frozenset({*map(stem, exact), *inflected})


@cache
def _lookup_tables() -> tuple[dict[str, WordToken], dict[str, WordToken]]:
    """Build the two lookup tables: grammar words by their exact spelling, and other words by their stems."""
    exact = {word: WordToken(TokenKind.FILLER) for word in vocabulary.FILLER.split()}
    exact |= {word: WordToken(TokenKind.NEGATION) for word in vocabulary.NEGATIONS.split()}
    exact |= {word: WordToken(TokenKind.CONTRAST) for word in vocabulary.CONTRASTS.split()}
    exact |= {
        word: WordToken(TokenKind.LINK, link) for link, words in vocabulary.LINKS.items() for word in words.split()
    }
    exact |= {word: WordToken(TokenKind.WORD, word) for word in vocabulary.COMPOUNDS.split()}
    exact["but"] = exact["但"] = exact["instead"] = WordToken(TokenKind.BREAK)
    inflected: dict[str, WordToken] = {}
    for part, table in ((TokenKind.ANTONYM, vocabulary.ANTONYMS), (TokenKind.WORD, vocabulary.SYNONYMS)):
        for words in map(str.split, table.strip().splitlines()):
            token = WordToken(part, stem(words[0]), "number" if words[0].isdigit() else "")
            inflected |= {"_".join(map(stem, word.split("_"))): token for word in words[part is TokenKind.ANTONYM :]}
    return exact, inflected
