"""The prompt for one part of a conversation, within a model's context."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hardwon.core.record import Record
from hardwon.learn import pitfall
from hardwon.learn.reflection import digest, related, reply
from hardwon.learn.reflection.digest import Exchange
from hardwon.learn.reflection.related import Related
from hardwon.providers.chat import RETRY_TOKENS, Request
from hardwon.providers.prompts import TooLongError, filled
from hardwon.signals.text import shorten
from hardwon.signals.tokens import count_tokens

# In a smaller context the full instructions would leave no room, and its model could not follow them.
_LEAST_FOR_FULL_INSTRUCTIONS = 5000
# About thirty records and thirty lines of rules; in a small context, this share of what the instructions leave.
_RECORD_TOKENS, _RECORD_SHARE = 1700, 0.2
_RULE_TOKENS, _RULE_SHARE = 700, 0.08
_MAX_UNSURE, _UNSURE_LENGTH = 4, 240
# Real tokenizers find about a fifth more tokens in a log than `count_tokens` expects.
_DENSITY = 0.8
# With less room than this, not even a request can be shown.
_LEAST_TOKENS = 200


class Question(NamedTuple):
    request: Request
    part: Sequence[Exchange]
    related: Mapping[str, Related]
    unsure: Mapping[str, pitfall.Unconfirmed]
    """Both by their handles."""


@dataclass(frozen=True)
class Prompter:
    tokens: int
    """The most in a prompt."""
    rules: Sequence[str]
    """The texts of the project's rules files."""
    wants_lessons: bool

    @property
    def digest_room(self) -> int:
        """The tokens that a digest can count on."""
        return self._room - self._record_room - self._rule_room

    def question(self, part: Sequence[Exchange], records: Sequence[Record], newer: Collection[str]) -> Question:
        unsure = {} if self._is_brief else _unsure(part)
        doubts = [f"{name} (unsure fix): {shorten(each.text, _UNSURE_LENGTH)}" for name, each in unsure.items()]
        chosen = related.choose(records, newer, part, self._record_room - count_tokens("\n".join(doubts)))
        prompt = self._filled(
            rules=related.rules_extract(self.rules, part, self._rule_room),
            records="\n".join((related.listed(chosen), *map(digest.fenced, doubts))).strip(),
            digest=digest.render(part, self.digest_room),
            has_newer=any(each.is_newer for each in chosen.values()),
            has_fired=any(each.fired for each in chosen.values()),
            has_unsure=bool(unsure),
        )
        return Question(reply.request(prompt, is_brief=self._is_brief), part, chosen, unsure)

    @property
    def _is_brief(self) -> bool:
        return self.tokens < _LEAST_FOR_FULL_INSTRUCTIONS

    @property
    def _room(self) -> int:
        frame = self._filled(rules=".", records=".", digest="", has_newer=True, has_fired=True, has_unsure=True)
        room = int((self.tokens - count_tokens(frame) - RETRY_TOKENS) * _DENSITY)
        if room < _LEAST_TOKENS:
            raise TooLongError(self.tokens)
        return room

    @property
    def _record_room(self) -> int:
        return min(_RECORD_TOKENS, int(_RECORD_SHARE * self._room))

    @property
    def _rule_room(self) -> int:
        return min(_RULE_TOKENS, int(_RULE_SHARE * self._room))

    def _filled(self, **variables: object) -> str:
        return filled("reflect", is_brief=self._is_brief, wants_lessons=self.wants_lessons, **variables)


def _unsure(part: Sequence[Exchange]) -> dict[str, pitfall.Unconfirmed]:
    """The fixes in this part that the rules could not tie to their errors."""
    steps = {(exchange.run.id, turn.number) for exchange in part for turn in exchange.turns}
    stories = {id(exchange.story): exchange.story for exchange in part}.values()
    found = [each for story in stories for each in pitfall.unconfirmed(story) if not steps.isdisjoint(each.places[-1:])]
    return {f"U{number}": each for number, each in enumerate(found[:_MAX_UNSURE], 1)}
