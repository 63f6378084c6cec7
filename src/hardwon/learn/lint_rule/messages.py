"""A rule's message in general form: what it says wherever it fires."""

import re
from collections import Counter
from collections.abc import Sequence

from hardwon.signals.text_cleaning import shorten

GAP = "…"
_WORD = re.compile(r"""`[^`]*`|(?<!\w)'[^']*'(?!\w)|"[^"]*"|[\w@][\w./-]*\w(?:\(\))?|\w""")
_CODE = re.compile(r"""^[`'"]|\d|\w[._/]\w|[a-z][A-Z]|\(\)""")
# Two messages of one rule say the same if they share this much of their plain words.
_SAME_SHARE = 0.6
# With more gaps or fewer words, a reader cannot tell what the rule wants.
_MAX_GAPS = 2
_MIN_WORDS = 2
# A clause of this many words can stand without the particulars that follow it.
_CLAUSE_WORDS = 4
_LENGTH = 170
_BAN = re.compile(r"forbidden|restricted|disallowed|banned|deprecated|is not allowed from|must not be called")


def plain_words(message: str) -> frozenset[str]:
    """Its words, without names, numbers and quoted code."""
    return frozenset(word for word in _WORD.findall(message) if word.isalpha() and not _CODE.search(word))


def says_the_same(one: frozenset[str], other: frozenset[str]) -> bool:
    return len(one & other) >= _SAME_SHARE * min(len(one), len(other))


def code_words(message: str) -> list[str]:
    """The names and the quoted code in it."""
    return [word for word in _WORD.findall(message) if _CODE.search(word)]


def banned(message: str) -> str:
    """The name that a message forbids, if it does. Each name on a project's list is a rule of its own."""
    names = code_words(message) if _BAN.search(message) else []
    return names[0].strip("`'\"") if names else ""


def generalise(messages: Sequence[str], *, local: frozenset[str] = frozenset()) -> str:
    """The most typical message, with a gap for what varies and for the `local` words. Empty if too little is left."""
    words = {message: set(_WORD.findall(message)) for message in messages}
    counts = Counter(word for message in messages for word in words[message])

    def is_usual(word: str) -> bool:
        # A name must be in nearly all of them, or a project's commonest mistake would pass for the rule.
        share = 0.8 if _CODE.search(word) else 0.5
        return word not in local and counts[word] > share * len(messages)

    typical = min(words, key=lambda text: (-sum(map(is_usual, words[text])), len(text), text))
    text = _tidy(_WORD.sub(lambda word: word[0] if is_usual(word[0]) else GAP, typical))
    gaps = text.count(GAP)
    return shorten(text, _LENGTH) if gaps <= _MAX_GAPS and len(text.split()) - gaps >= _MIN_WORDS else ""


def _tidy(text: str) -> str:
    text = re.sub(rf"{GAP}(?:[\s,:*()\[\]-]*{GAP})+", GAP, text)
    text = re.sub(rf" ?[(\[][^()\[\]\d]*{GAP}[^()\[\]\d]*[)\]]", "", text)
    head, colon, rest = text.partition(": ")
    if colon and GAP in rest and len(head.split()) >= _CLAUSE_WORDS:
        text = head
    # Where the finding was is no part of the rule.
    return re.sub(rf"^{GAP} ?[-:] | in {GAP}\W*$", "", text).rstrip(".:, ")
