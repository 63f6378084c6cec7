"""Parse a statement into a claim: a normal form that does not depend on its wording."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from hardwon.signals.statements.tokeniser import TokenKind, WordToken, tokens

_OWNS = r"owns|maintains|(?:is|are) (?:responsible for|in charge of)"
# Excludes the habitual present, as in "are moved from the inbox to the archive", which reports no change.
_MOVED = (
    r"(?<!\bis )(?<!\bare )(?<!\bbe )(?<!\bget )(?<!\bgets )"
    r"\b(?:(?:has|have|was|were) (?:been )?)?(?:migrated|moved|switched|changed|ported|upgraded)"
)
_REPLACED = r"\b(?:we|i|team)(?:'ve| have| has)? replaced"
_VALUE = r"([^\s,;]+?(?: [^\s,;]+?){0,2}?)(?=[.,;]?(?:$| (?:for|in|on|because)\b)|[,;])"

# A report of a change is rewritten as the resulting choice: "the API uses FastAPI, not Flask".
_CHANGES = tuple(
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (rf"{_MOVED} ([^,;]{{0,60}}?)\bfrom ([^,;]{{1,40}}?) to {_VALUE}", r"\1 use \3, not \2,"),
        (rf"{_REPLACED} ([^,;]{{1,40}}?) with {_VALUE}", r"use \2, not \1,"),
        (r"^(\S+) (?:has )?replaced (\S+?)\.?$", r"use \1, not \2"),
        (r"已?经?从([^，。；]{1,30}?)(?:迁移|切换|升级|换|改)[到成为]了?([^，。；]+)", r" use \2, not \1"),
    )
)
# Rewrites of other constructions into plain English word order. For example, Chinese says "X before" for "before X".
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
        # Many things can maintain "a pool" or "its cache", but a specific thing has one owner.
        (rf"^([^,;]{{1,40}}?) (?:{_OWNS}) (?!(?:an?|its|their|\w+ own) )([^,;]+?)\.?$", r"\2 is owned by \1"),
        (r"^([^,;]{1,40}?) leads (the [^,;]+?)\.?$", r"\2 lead is \1"),
        (r"^([^，。；]+)由([^，。；]{1,20}?)来?(?:负责|维护)。?$", r"\1 负责人是 \2"),
        (r"^([^，。；由]{1,20})负责(?!人)([^，。；]+)。?$", r"\2 负责人是 \1"),
    )
)
_NON_EXCLUSIVE = re.compile(r"\b(?:can|may|also|too|as well|sometimes)\b|可以|也|还会", re.IGNORECASE)
_BECAUSE, _FOR = WordToken(TokenKind.LINK, "because"), WordToken(TokenKind.LINK, "for")
_SIGNIFICANT_LINKS = ("before", "after", "from", "when")


class ClaimWord(NamedTuple):
    """One content word of a claim."""

    concept: str
    shape: str
    link: str
    """The word's relation to those before it: a key of `vocabulary.LINKS`, or "" at the start of a clause."""
    is_participle: bool = False


@dataclass(frozen=True)
class Claim:
    """What a statement asserts or denies, as a sequence of concepts."""

    words: tuple[ClaimWord, ...]
    is_denial: bool
    rejected: frozenset[str]
    """The alternatives that the statement rejects: npm in "use pnpm, not npm"."""
    reason: frozenset[str]
    """The concepts that follow "because"."""
    is_change: bool
    """Whether the statement says that the rejected alternative has been replaced."""
    is_non_exclusive: bool
    """Whether the statement allows other values too, as in "logs also go to S3"."""

    @cached_property
    def concepts(self) -> frozenset[str]:
        return frozenset(word.concept for word in self.words)

    @property
    def frame(self) -> list[str]:
        """The link of each word, in order: the sentence's structure without its content."""
        return [word.link for word in self.words]

    def linked(self, *links: str) -> frozenset[str]:
        """Return the concepts of the words that have one of these links."""
        return frozenset(word.concept for word in self.words if word.link in links)


@dataclass(slots=True)
class _Clause:
    words: list[ClaimWord] = field(default_factory=list)
    link: str = ""
    is_denial: bool = False

    @property
    def is_condition(self) -> bool:
        """Whether the clause only says where or when the rest holds, as in "On Windows, ..."."""
        return self.words[0].link in ("when", "for", "before", "after") and not self.is_denial

    def add(self, token: WordToken) -> None:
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


# Cached, because a new statement is compared with many stored ones.
@lru_cache(maxsize=4096)
def claim(text: str) -> Claim:
    choice = _rephrased(text, _CHANGES)
    clauses, reason = _clauses(_rephrased(choice, _REPHRASINGS))
    affirmed = [clause for clause in clauses if not clause.is_denial]
    is_denial = all(clause.is_condition for clause in affirmed) and len(affirmed) < len(clauses)
    words = tuple(word for clause in (clauses if is_denial else affirmed) for word in clause.words)
    mentioned = {word.concept for clause in clauses for word in clause.words}
    rejected = frozenset(mentioned - {word.concept for word in words})
    is_non_exclusive = bool(_NON_EXCLUSIVE.search(text))
    return Claim(words, is_denial, rejected, reason, is_change=choice != text, is_non_exclusive=is_non_exclusive)


def gist(text: str) -> str:
    """Return a key shared by statements that differ only in case, inflection, politeness and listed synonyms."""
    stated = claim(text)
    words = (
        f"{word.link}:{word.concept}" if word.link in _SIGNIFICANT_LINKS else word.concept for word in stated.words
    )
    return " ".join(["-" if stated.is_denial else "+", *words, "-", *sorted(stated.rejected)])


def _rephrased(text: str, rephrasings: Iterable[tuple[re.Pattern[str], str]]) -> str:
    for pattern, replacement in rephrasings:
        text = pattern.sub(replacement, text)
    return text


def _clauses(text: str) -> tuple[list[_Clause], frozenset[str]]:
    """Split a text into clauses up to its "because", and return them with the concepts of the reason."""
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
            clause.add(token)
    reason = frozenset(token.concept for token in stream if token.part in (TokenKind.WORD, TokenKind.ANTONYM))
    return [clause for clause in clauses if clause.words], reason


def _opens_alternative(token: WordToken, clause: _Clause) -> bool:
    has_choice = bool(clause.words) and clause.words[-1].link == "use" and not clause.is_denial
    return token.part is TokenKind.CONTRAST or (
        has_choice and token in (WordToken(TokenKind.NEGATION), WordToken(TokenKind.LINK, "over"))
    )
