"""Split a sentence of any language into clauses and words, without a grammar."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from hardwon.signals.search_terms import terms

# Conjunctions split clauses as commas do. A language that is missing here is still split by its punctuation.
_CONJUNCTIONS = """
    and then also but plus und dann danach aber außerdem y luego pero además et puis mais ensuite e poi depois
    och og oraz potem ve sonra dan lalu và rồi и потом затем но і та και और 그리고
"""
_UNSPACED_CONJUNCTIONS = "并且 并(?![发行])(?<!合并) 然后 而且 另外 顺便 同时 そして それから แล้ว และ"
# Courtesies are ignored, because users repeat them more than anything else.
_COURTESIES = frozenset(
    """
    please pls thanks thank thx okay yeah yes yep sorry bitte danke dank vielen favor gracias muchas vale merci plaît
    beaucoup grazie favore obrigado obrigada bedankt tack proszę dzięki lütfen пожалуйста спасибо
    """.split()  # noqa: SIM905
)
_UNSPACED_COURTESY = re.compile("请(?!求)|谢谢|多谢|麻烦|帮我|一下|好的|辛苦|お願い|下さい")
_CLAUSE_BOUNDARY = re.compile(
    r"[,;:](?!\S)|[，；、()（）]|\s[-–—+&]\s|\.{3}|…"
    r"|(?<=[しっいえけ]て)(?=[\u30a0-\u30ff\u3400-\u9fffA-Za-z])"  # Japanese joins clauses by a form of the verb.
    rf"|(?<!\S)(?:{'|'.join(_CONJUNCTIONS.split())})(?![^\s,])|{'|'.join(_UNSPACED_CONJUNCTIONS.split())}",
    re.IGNORECASE,
)
# Links, paths and ids differ between requests, and say nothing about how the work is to be done.
TASK_SPECIFIC = re.compile(r"\[[^\]]*\]\([^)]*\)|\w+://[!-~]+|(?<!\S)[@~]?/[!-~]+|#\d+|\b[A-Z]+-\d+\b|\d{3,}", re.ASCII)

_HAN, _THAI, _HIRAGANA, _KATAKANA = "\u3400-\u9fff", "\u0e00-\u0e7f", "\u3040-\u309f", "\u30a0-\u30ff"
_HANGUL, _INDIC = "\uac00-\ud7af", "\u0900-\u0963\u0970-\u0dff"
_WORD = re.compile(
    rf"(?P<unspaced>[{_HAN}]+|[{_THAI}]+)|(?P<ending>[{_HIRAGANA}]+)|(?P<hangul>[{_HANGUL}]{{1,2}})[{_HANGUL}]*"
    rf"|[{_KATAKANA}]+|(?:[^\W\d_{_HAN}{_THAI}{_HIRAGANA}{_KATAKANA}{_HANGUL}]|[{_INDIC}])+"
)
# Most languages inflect at the end of a word, so words with the same first letters are treated as one.
_STEM_LETTERS = 6
# In most languages articles, pronouns and prepositions are shorter than this.
_FULL_WORD_LETTERS = 4
# Unspaced scripts are split into overlapping pairs of characters, so each pair counts as less than a word.
_PAIR_WEIGHT = 0.75
_ENDING_WEIGHT = 0.1
# Drops vowels, and merges the consonants that Japanese does not distinguish.
_CONSONANTS = str.maketrans("lvcqf", "rbkkh", "aeiouyw")


class ClauseWord(NamedTuple):
    """A word of a clause, normalised for comparison."""

    key: str
    """The stem, which its inflections share."""
    text: str
    weight: float
    """How much it counts towards its clause, from 0 to 1, regardless of how common it is."""
    is_content: bool


class Clause(NamedTuple):
    """A clause of a sentence, with its words."""

    start: int
    end: int
    """The clause's start and end offsets in the sentence."""
    words: tuple[ClauseWord, ...]
    keys: frozenset[str]
    content: frozenset[str]
    """The keys of its content words."""

    @property
    def weight(self) -> float:
        return sum(word.weight for word in self.words)


@lru_cache(maxsize=8192)
def clauses(sentence: str) -> tuple[Clause, ...]:
    """Split a sentence at punctuation and conjunctions, dropping the parts with less than one full word."""
    plain = _UNSPACED_COURTESY.sub(_blank, TASK_SPECIFIC.sub(_blank, sentence))
    edges = [0, *(edge for boundary in _CLAUSE_BOUNDARY.finditer(plain) for edge in boundary.span()), len(plain)]
    found = (_clause(start, end, words(plain[start:end])) for start, end in zip(edges[::2], edges[1::2], strict=True))
    return tuple(clause for clause in found if clause.weight >= 1)


def _clause(start: int, end: int, found: tuple[ClauseWord, ...]) -> Clause:
    content = frozenset(word.key for word in found if word.is_content)
    return Clause(start, end, found, frozenset(word.key for word in found), content)


def words(text: str) -> tuple[ClauseWord, ...]:
    """Split text into words, without courtesies. Unspaced scripts are split into pairs of characters."""
    found: list[ClauseWord] = []
    for match in _WORD.finditer(text):
        if run := match["unspaced"]:
            pairs = (run[at : at + 2] for at in range(max(len(run) - 1, 1)))
            weight = _PAIR_WEIGHT if run[2:] else len(run) / 2
            found += (ClauseWord(pair, pair, weight, is_content=len(pair) > 1) for pair in pairs)
        elif match["ending"]:
            found.append(ClauseWord(match[0], match[0], _ENDING_WEIGHT, is_content=False))
        elif stem := match["hangul"]:
            found.append(ClauseWord(stem, stem, len(stem) / 2, is_content=len(stem) > 1))
        elif len(match[0]) > 1 and match[0].casefold() not in _COURTESIES:
            found.append(_alphabetic_word(match[0]))
    return tuple(found)


@lru_cache(maxsize=8192)
def _alphabetic_word(word: str) -> ClauseWord:
    """Return a word of a script that spells words out.

    An abbreviation counts as a full word. A stop word must be long to count as content.
    """
    text = word.lower()
    if re.match(f"[{_KATAKANA}]", word):
        return ClauseWord(word, word, 1, is_content=True)
    stems = terms(text)
    letters = _FULL_WORD_LETTERS if word.isupper() and stems else len(word)
    is_content = letters >= (_FULL_WORD_LETTERS if stems else _STEM_LETTERS)
    return ClauseWord(
        (stems[0] if stems else text)[:_STEM_LETTERS], text, min(letters / _FULL_WORD_LETTERS, 1), is_content
    )


def is_loanword(word: str, english: str) -> bool:
    """Return whether a katakana word has the consonants of an English one, as ドラフト has those of "draft"."""
    if not re.fullmatch(f"[{_KATAKANA}]{{3,}}", word):
        return False
    names = (unicodedata.name(letter, "").split() for letter in word)
    syllables = "".join(name[2] for name in names if name[1:2] == ["LETTER"] and name[2] != "SMALL")
    return syllables.lower().translate(_CONSONANTS) == english.translate(_CONSONANTS)


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
