"""A statement reduced to what it claims, so that its wording no longer matters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from hardwon.signals.statements.tokeniser import TokenKind, WordToken, tokens

_OWNS = r"owns|maintains|(?:is|are) (?:responsible for|in charge of)"
# Not "are moved from the inbox to the archive", which happens every day.
_MOVED = (
    r"(?<!\bis )(?<!\bare )(?<!\bbe )(?<!\bget )(?<!\bgets )"
    r"\b(?:(?:has|have|was|were) (?:been )?)?(?:migrated|moved|switched|changed|ported|upgraded)"
)
_REPLACED = r"\b(?:we|i|team)(?:'ve| have| has)? replaced"
_VALUE = r"([^\s,;]+?(?: [^\s,;]+?){0,2}?)(?=[.,;]?(?:$| (?:for|in|on|because)\b)|[,;])"

# News of a change is read as the choice that it leaves in force: "the API uses FastAPI, not Flask".
_CHANGES = tuple(
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (rf"{_MOVED} ([^,;]{{0,60}}?)\bfrom ([^,;]{{1,40}}?) to {_VALUE}", r"\1 use \3, not \2,"),
        (rf"{_REPLACED} ([^,;]{{1,40}}?) with {_VALUE}", r"use \2, not \1,"),
        (r"^(\S+) (?:has )?replaced (\S+?)\.?$", r"use \1, not \2"),
        (r"已?经?从([^，。；]{1,30}?)(?:迁移|切换|升级|换|改)[到成为]了?([^，。；]+)", r" use \2, not \1"),
    )
)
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
        (r"(?<=\w )(?<!to )(?<!in )(?:go|goes) to\b", "is sent to"),
        # Many can maintain "a pool" or "its cache", but a given thing has one owner.
        (rf"^([^,;]{{1,40}}?) (?:{_OWNS}) (?!(?:an?|its|their|\w+ own) )([^,;]+?)\.?$", r"\2 is owned by \1"),
        (r"^([^,;]{1,40}?) leads (the [^,;]+?)\.?$", r"\2 lead is \1"),
        (r"^([^，。；]+)由([^，。；]{1,20}?)来?(?:负责|维护)。?$", r"\1 负责人是 \2"),
        (r"^([^，。；由]{1,20})负责(?!人)([^，。；]+)。?$", r"\2 负责人是 \1"),
    )
)
_LEAVES_ROOM = re.compile(r"\b(?:can|may|also|too|as well|sometimes)\b|可以|也|还会", re.IGNORECASE)
_BECAUSE, _FOR = WordToken(TokenKind.LINK, "because"), WordToken(TokenKind.LINK, "for")
_TELLING_LINKS = ("before", "after", "from", "when")


class ClaimWord(NamedTuple):
    concept: str
    shape: str
    link: str
    """What ties it to the words before: a key of `vocabulary.LINKS`, or "" at the start of a clause."""
    is_participle: bool = False


@dataclass(frozen=True)
class Claim:
    words: tuple[ClaimWord, ...]
    is_denial: bool
    rejected: frozenset[str]
    """The alternatives that it turns down: npm in "use pnpm, not npm"."""
    reason: frozenset[str]
    is_change: bool
    """It tells that what it rejects has been replaced."""
    leaves_room: bool
    """It names one of several: "logs also go to S3"."""

    @cached_property
    def concepts(self) -> frozenset[str]:
        return frozenset(word.concept for word in self.words)

    @property
    def frame(self) -> list[str]:
        return [word.link for word in self.words]

    def linked(self, *links: str) -> frozenset[str]:
        return frozenset(word.concept for word in self.words if word.link in links)


@dataclass(slots=True)
class _Clause:
    words: list[ClaimWord] = field(default_factory=list)
    link: str = ""
    is_denial: bool = False

    @property
    def is_setting(self) -> bool:
        """It only says where or when the rest holds: "On Windows, ..."."""
        return self.words[0].link in ("when", "for", "before", "after") and not self.is_denial

    def take(self, token: WordToken) -> None:
        if token.part is TokenKind.LINK:
            opens_with_place = not self.words and not self.link and token.concept in ("in", "to")
            # "When running on Windows" is all one condition.
            if self.link not in ("when", "before", "after") or token.concept not in ("in", "to", "is"):
                self.link = "when" if opens_with_place else token.concept
        elif token.part is TokenKind.NEGATION and self.link == "when":
            self.words.append(ClaimWord("not", "name", self.link))
        else:
            self.is_denial ^= token.part is not TokenKind.WORD
            if token.concept:
                self.words.append(ClaimWord(token.concept, token.shape, self.link, token.is_participle))


# A new statement is compared with many stored ones.
@lru_cache(maxsize=4096)
def claim(text: str) -> Claim:
    choice = _rephrased(text, _CHANGES)
    clauses, reason = _clauses(_rephrased(choice, _REPHRASINGS))
    affirmed = [clause for clause in clauses if not clause.is_denial]
    is_denial = all(clause.is_setting for clause in affirmed) and len(affirmed) < len(clauses)
    words = tuple(word for clause in (clauses if is_denial else affirmed) for word in clause.words)
    mentioned = {word.concept for clause in clauses for word in clause.words}
    rejected = frozenset(mentioned - {word.concept for word in words})
    leaves_room = bool(_LEAVES_ROOM.search(text))
    return Claim(words, is_denial, rejected, reason, is_change=choice != text, leaves_room=leaves_room)


def gist(text: str) -> str:
    """The same for statements that differ only in case, inflection, politeness and listed synonyms."""
    stated = claim(text)
    words = (f"{word.link}:{word.concept}" if word.link in _TELLING_LINKS else word.concept for word in stated.words)
    return " ".join(["-" if stated.is_denial else "+", *words, "-", *sorted(stated.rejected)])


def _rephrased(text: str, rephrasings: Iterable[tuple[re.Pattern[str], str]]) -> str:
    for pattern, replacement in rephrasings:
        text = pattern.sub(replacement, text)
    return text


def _clauses(text: str) -> tuple[list[_Clause], frozenset[str]]:
    clauses = [_Clause()]
    stream = (token for token in tokens(text) if token.part is not TokenKind.FILLER)
    for token in stream:
        clause = clauses[-1]
        if token == _BECAUSE and clauses[0].words:
            break
        if token.part is TokenKind.BREAK:
            clauses.append(_Clause())
        elif _opens_alternative(token, clause):
            clauses.append(_Clause(is_denial=True, link=clause.link))
        elif token == _FOR and clause.is_denial and len(clauses) > 1 and clause.words:
            # In "pnpm, not npm, for installs" the purpose belongs to both.
            clauses.append(_Clause(link="for"))
        else:
            clause.take(token)
    reason = frozenset(token.concept for token in stream if token.part in (TokenKind.WORD, TokenKind.ANTONYM))
    return [clause for clause in clauses if clause.words], reason


def _opens_alternative(token: WordToken, clause: _Clause) -> bool:
    has_choice = bool(clause.words) and clause.words[-1].link == "use" and not clause.is_denial
    return token.part is TokenKind.CONTRAST or (
        has_choice and token in (WordToken(TokenKind.NEGATION), WordToken(TokenKind.LINK, "over"))
    )
