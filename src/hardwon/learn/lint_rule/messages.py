"""Generalise a lint rule's messages to the text that they share."""

import re
from collections import Counter
from collections.abc import Sequence

from hardwon.signals.text_cleaning import shorten

GAP = "…"
_WORD = re.compile(r"""`[^`]*`|(?<!\w)'[^']*'(?!\w)|"[^"]*"|[\w@][\w./-]*\w(?:\(\))?|\w""")
_CODE = re.compile(r"""^[`'"]|\d|\w[._/]\w|[a-z][A-Z]|\(\)""")
# Two messages of one rule are the same if they share this fraction of their plain words.
_SAME_SHARE = 0.6
# With more gaps or fewer words, a reader cannot tell what the rule wants.
_MAX_GAPS = 2
_MIN_WORDS = 2
# A clause of this many words makes sense without the details that follow it.
_CLAUSE_WORDS = 4
_LENGTH = 170
_BAN = re.compile(r"forbidden|restricted|disallowed|banned|deprecated|is not allowed from|must not be called")


def plain_words(message: str) -> frozenset[str]:
    """Return a message's words, without names, numbers and quoted code."""
    return frozenset(word for word in _WORD.findall(message) if word.isalpha() and not _CODE.search(word))


def is_same_message(one: frozenset[str], other: frozenset[str]) -> bool:
    """Return whether two messages, given as their plain words, mostly overlap."""
    return len(one & other) >= _SAME_SHARE * min(len(one), len(other))


def code_words(message: str) -> list[str]:
    """Return the names and quoted code in a message."""
    return [word for word in _WORD.findall(message) if _CODE.search(word)]


def banned(message: str) -> str:
    """Return the name that a message forbids, or "". Each name on a project's ban list is treated as its own rule."""
    names = code_words(message) if _BAN.search(message) else []
    return names[0].strip("`'\"") if names else ""


def generalise(messages: Sequence[str], *, local: frozenset[str] = frozenset()) -> str:
    """Return the most typical message, with a gap for `local` words and those that vary; "" if too little is left."""
    words = {message: set(_WORD.findall(message)) for message in messages}
    counts = Counter(word for message in messages for word in words[message])

    def is_usual(word: str) -> bool:
        # A name must be in nearly all messages, or a project's commonest mistake would be taken for the rule.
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
    # The violation's location is not part of the rule.
    return re.sub(rf"^{GAP} ?[-:] | in {GAP}\W*$", "", text).rstrip(".:, ")
