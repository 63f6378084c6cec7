"""A statement reduced to what it claims, so that its wording no longer matters."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from hardwon.signals.statements.lexicon import Part, Token, tokens

# Each brings another way of putting things into the order of plain English. Chinese says "X before", not "before X".
_REPHRASINGS = tuple(
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"(?<![^，。；,;])([^，。；,;]+?)(?:之前|以前|(?<![目当提])前(?![端缀台]))", r"， before \1，"),
        (r"(?<![^，。；,;])([^，。；,;]+?)(?:之后|(?<![以今然最先])后(?![端台缀]))", r"， after \1，"),
        (r"(?<![^，。；,;])([^，。；,;]+?)(?:的时候|(?<![超小同临])时(?![间区长]))", r"， when \1，"),
        (r"先([^，。；,;]+)[，,]?(?:然后再?|再)", r"\1， before "),
        (r"^(?!if\b|when\b)([^,]+?),? (?:and )?then ", r"\1, before "),
        (r"\b(prefers? [^\s,]+) to ", r"\1 over "),
        (r"^(?:don't|do not|never) ([^,.]+?) without (\w+ing\b.*)", r"\2, before \1"),
    )
)
_TELLING_LINKS = ("before", "after", "from", "when")


class Word(NamedTuple):
    concept: str
    shape: str
    link: str
    """What ties it to the words before: a key of `vocabulary.LINKS`, or "" at the start of a clause."""


@dataclass(frozen=True, slots=True)
class Claim:
    words: tuple[Word, ...]
    is_denial: bool
    rejected: frozenset[str]
    """The alternatives that it turns down: npm in "use pnpm, not npm"."""
    reason: frozenset[str]

    @property
    def concepts(self) -> frozenset[str]:
        return frozenset(word.concept for word in self.words)

    @property
    def frame(self) -> list[str]:
        return [word.link for word in self.words]

    def linked(self, *links: str) -> frozenset[str]:
        return frozenset(word.concept for word in self.words if word.link in links)


@dataclass(slots=True)
class _Clause:
    words: list[Word] = field(default_factory=list)
    link: str = ""
    is_denial: bool = False

    @property
    def is_setting(self) -> bool:
        """It only says where or when the rest holds: "On Windows, ..."."""
        return self.words[0].link in ("when", "for", "before", "after") and not self.is_denial

    def take(self, token: Token) -> None:
        if token.part is Part.LINK:
            opens_with_place = not self.words and not self.link and token.concept in ("in", "to")
            # "When running on Windows" is all one condition.
            if self.link not in ("when", "before", "after") or token.concept not in ("in", "to", "is"):
                self.link = "when" if opens_with_place else token.concept
        elif token.part is Part.NEGATION and self.link == "when":
            self.words.append(Word("not", "name", self.link))
        else:
            self.is_denial ^= token.part is not Part.WORD
            if token.concept:
                self.words.append(Word(token.concept, token.shape, self.link))


# A new statement is compared with many stored ones.
@lru_cache(maxsize=4096)
def claim(text: str) -> Claim:
    for pattern, replacement in _REPHRASINGS:
        text = pattern.sub(replacement, text)
    clauses, reason = _clauses(text)
    affirmed = [clause for clause in clauses if not clause.is_denial]
    is_denial = all(clause.is_setting for clause in affirmed) and len(affirmed) < len(clauses)
    words = tuple(word for clause in (clauses if is_denial else affirmed) for word in clause.words)
    mentioned = {word.concept for clause in clauses for word in clause.words}
    return Claim(words, is_denial, frozenset(mentioned - {word.concept for word in words}), reason)


def gist(text: str) -> str:
    """The same for statements that differ only in case, inflection, politeness and listed synonyms."""
    stated = claim(text)
    words = (f"{word.link}:{word.concept}" if word.link in _TELLING_LINKS else word.concept for word in stated.words)
    return " ".join(["-" if stated.is_denial else "+", *words, "-", *sorted(stated.rejected)])


def _clauses(text: str) -> tuple[list[_Clause], frozenset[str]]:
    clauses = [_Clause()]
    stream = (token for token in tokens(text) if token.part is not Part.FILLER)
    for token in stream:
        clause = clauses[-1]
        if token == Token(Part.LINK, "because") and clauses[0].words:
            break
        if token.part is Part.BREAK:
            clauses.append(_Clause())
        elif _opens_alternative(token, clause):
            clauses.append(_Clause(is_denial=True, link=clause.link))
        elif token == Token(Part.LINK, "for") and clause.is_denial and len(clauses) > 1 and clause.words:
            # In "pnpm, not npm, for installs" the purpose belongs to both.
            clauses.append(_Clause(link="for"))
        else:
            clause.take(token)
    reason = frozenset(token.concept for token in stream if token.part in (Part.WORD, Part.ANTONYM))
    return [clause for clause in clauses if clause.words], reason


def _opens_alternative(token: Token, clause: _Clause) -> bool:
    has_choice = bool(clause.words) and clause.words[-1].link == "use" and not clause.is_denial
    return token.part is Part.CONTRAST or (has_choice and token in (Token(Part.NEGATION), Token(Part.LINK, "over")))
