"""Text to tokens, in which English and Chinese words of one meaning are one concept."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from hardwon.signals.statements import vocabulary


class TokenKind(Enum):
    WORD = auto()
    ANTONYM = auto()
    """Denies its concept."""
    LINK = auto()
    NEGATION = auto()
    CONTRAST = auto()
    BREAK = auto()
    FILLER = auto()


class WordToken(NamedTuple):
    part: TokenKind
    concept: str = ""
    shape: str = ""
    """For a word that stands for one exact thing: "number", "path" or "name"."""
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
_REMEMBERED_WORDS = 8192


@lru_cache(_REMEMBERED_WORDS)
def stem(word: str) -> str:
    if not word.isalpha():
        return word
    root = _ENDING.sub("", word)
    return root[:-1] if root[-1] == root[-2:-1] != "s" else root


def concepts(table: str) -> frozenset[str]:
    return frozenset(map(stem, table.split()))


def tokens(text: str) -> Iterator[WordToken]:
    """Chinese words that the tables lack come a character at a time, which serves to compare them."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text.replace("’", "'"))
    for number, span in enumerate(re.split(r"`([^`\n]+)`", text)):
        yield from _code(span) if number % 2 else _prose(span, opens=number == 0)


def _code(span: str) -> Iterator[WordToken]:
    """Each word of it is a name, even `not` or `just`, under the concept that it would have in prose."""
    for piece in _PIECE.findall(span):
        for token in _prose(piece, opens=False):
            if token.part is TokenKind.WORD:
                yield token._replace(shape=token.shape or "name")
            elif token.part is not TokenKind.BREAK:
                yield WordToken(TokenKind.WORD, piece.lower(), "name")


def _prose(span: str, *, opens: bool) -> Iterator[WordToken]:
    pieces = _PIECE.findall(span)
    at = 0
    while at < len(pieces):
        size, token = _phrase(pieces[at : at + _LONGEST_PHRASE])
        for each in [token] if token else _unlisted(pieces[at], is_first=opens and at == 0):
            is_participle = each.part is TokenKind.WORD and not each.shape and pieces[at].endswith("ed")
            yield each if each.is_participle == is_participle else each._replace(is_participle=is_participle)
        at += size


def _phrase(pieces: list[str]) -> tuple[int, WordToken | None]:
    exact, inflected = _entries()
    may_go_on = not pieces[0].isascii() or stem(pieces[0].lower().partition("_")[0]) in _openers()
    for size in range(len(pieces) if may_go_on else 1, 0, -1):
        phrase = ("_" if pieces[0].isascii() else "").join(pieces[:size]).lower()
        if token := exact.get(phrase) or inflected.get("_".join(map(stem, phrase.split("_")))):
            return size, token
    return 1, None


def _unlisted(piece: str, *, is_first: bool) -> Iterator[WordToken]:
    word = piece.lower().removesuffix("'s")
    if not re.search(r"\w", word):
        yield WordToken(TokenKind.BREAK)
    elif number := _NUMBER.fullmatch(word):
        yield WordToken(TokenKind.WORD, number[1], "number")
        if unit := number[2]:
            yield WordToken(TokenKind.WORD, stem(_UNITS.get(unit, unit)))
    elif re.search(r"\w\.\w|/", word):
        yield WordToken(TokenKind.WORD, word.removeprefix("./").rstrip("/"), "path")
    elif re.fullmatch(r"(?:[a-z]+|\d)(?:-[a-z]+)+", word) and word not in vocabulary.RIVALS:
        yield from _prose(word.replace("-", " "), opens=False)
    else:
        is_name = not word.isalpha() or any(map(str.isupper, piece[is_first:]))
        yield WordToken(TokenKind.WORD, stem(word), "name" if is_name else "")


@cache
def _openers() -> frozenset[str]:
    """The stems with which an entry of several words can begin."""
    exact, inflected = ({key.partition("_")[0] for key in table if "_" in key} for table in _entries())
    return frozenset({*map(stem, exact), *inflected})


@cache
def _entries() -> tuple[dict[str, WordToken], dict[str, WordToken]]:
    """Grammar words are looked up as they stand, and the others by their stems."""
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
