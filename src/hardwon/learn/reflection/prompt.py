"""The prompt for one part of a conversation, within a model's context."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hardwon.core.record import Record
from hardwon.learn.reflection import digest, related, reply
from hardwon.learn.reflection.digest import Exchange
from hardwon.learn.reflection.related import Related
from hardwon.providers.chat import RETRY_TOKENS, Request
from hardwon.providers.prompts import TooLongError, filled
from hardwon.signals.tokens import count_tokens

# In a smaller context the full instructions would leave no room, and its model could not follow them.
_LEAST_FOR_FULL_INSTRUCTIONS = 5000
# About twenty records and fifteen rules; in a small context, this share of what the instructions leave.
_RECORD_TOKENS, _RECORD_SHARE = 1200, 0.2
_RULE_TOKENS, _RULE_SHARE = 500, 0.08
# Real tokenizers find about a fifth more tokens in a log than `count_tokens` expects.
_DENSITY = 0.8
# With less room than this, not even a request can be shown.
_LEAST_TOKENS = 200


class Question(NamedTuple):
    request: Request
    part: Sequence[Exchange]
    related: Mapping[str, Related]
    """By their handles."""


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
        chosen = related.choose(records, newer, part, self._record_room)
        prompt = self._filled(
            rules=related.rules_extract(self.rules, part, self._rule_room),
            records=related.listed(chosen),
            digest=digest.render(part, self.digest_room),
            has_newer=any(each.is_newer for each in chosen.values()),
            has_fired=any(each.fired for each in chosen.values()),
            has_unsure=False,
        )
        return Question(reply.request(prompt, is_brief=self._is_brief), part, chosen)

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
