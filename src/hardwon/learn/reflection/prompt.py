"""Build the reflection prompt for one part of a conversation, within a model's context window."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hardwon.core.record import Record
from hardwon.learn import pitfall
from hardwon.learn.reflection import conversation_digest, related_records, reply_parsing
from hardwon.learn.reflection.conversation_digest import DigestExchange
from hardwon.learn.reflection.related_records import RelatedRecord
from hardwon.providers.chat import RETRY_TOKENS, ChatRequest
from hardwon.providers.prompts import TooLongError, render_prompt
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.token_count import count_tokens

# In a smaller context the full instructions would leave no room, and such a model could not follow them.
_MIN_TOKENS_FOR_FULL_INSTRUCTIONS = 5000
# About thirty records and thirty lines of rules; in a small context, this share of what the instructions leave.
_RECORD_TOKENS, _RECORD_SHARE = 1700, 0.2
_RULE_TOKENS, _RULE_SHARE = 700, 0.08
_MAX_UNSURE, _UNSURE_LENGTH = 4, 240
# Real tokenizers find about a fifth more tokens in a log than `count_tokens` expects.
_DENSITY = 0.8
# With less room than this, not even a request can be shown.
_MIN_TOKENS = 200


class ReflectionPrompt(NamedTuple):
    """A request for a reflection, with the conversation, records and fixes that it shows."""

    request: ChatRequest
    part: Sequence[DigestExchange]
    related: Mapping[str, RelatedRecord]
    unsure: Mapping[str, pitfall.UnconfirmedFix]
    """Both mappings are keyed by the handles that the prompt uses, such as `R1` and `U1`."""


@dataclass(frozen=True)
class PromptBuilder:
    """Builds reflection prompts, dividing a token budget between the digest, the records and the rules files."""

    tokens: int
    """The most tokens that a prompt may have."""
    rules: Sequence[str]
    """The texts of the project's rules files."""
    wants_lessons: bool

    @property
    def digest_room(self) -> int:
        """The number of tokens available for the digest."""
        return self._room - self._record_room - self._rule_room

    def question(
        self, part: Sequence[DigestExchange], records: Sequence[Record], newer: Collection[str]
    ) -> ReflectionPrompt:
        """Return the prompt for one part. `newer` holds the ids of the records that are newer than the conversation."""
        unsure = {} if self._is_brief else _unsure(part)
        doubts = [f"{name} (unsure fix): {shorten(each.text, _UNSURE_LENGTH)}" for name, each in unsure.items()]
        chosen = related_records.choose(records, newer, part, self._record_room - count_tokens("\n".join(doubts)))
        prompt = self._render(
            rules=related_records.rules_extract(self.rules, part, self._rule_room),
            records="\n".join((related_records.listed(chosen), *map(conversation_digest.escape_tags, doubts))).strip(),
            digest=conversation_digest.render(part, self.digest_room),
            has_newer=any(each.is_newer for each in chosen.values()),
            has_fired=any(each.fired for each in chosen.values()),
            has_unsure=bool(unsure),
        )
        return ReflectionPrompt(reply_parsing.request(prompt, is_brief=self._is_brief), part, chosen, unsure)

    @property
    def _is_brief(self) -> bool:
        return self.tokens < _MIN_TOKENS_FOR_FULL_INSTRUCTIONS

    @property
    def _room(self) -> int:
        frame = self._render(rules=".", records=".", digest="", has_newer=True, has_fired=True, has_unsure=True)
        room = int((self.tokens - count_tokens(frame) - RETRY_TOKENS) * _DENSITY)
        if room < _MIN_TOKENS:
            raise TooLongError(self.tokens)
        return room

    @property
    def _record_room(self) -> int:
        return min(_RECORD_TOKENS, int(_RECORD_SHARE * self._room))

    @property
    def _rule_room(self) -> int:
        return min(_RULE_TOKENS, int(_RULE_SHARE * self._room))

    def _render(self, **variables: object) -> str:
        return render_prompt("reflect", is_brief=self._is_brief, wants_lessons=self.wants_lessons, **variables)


def _unsure(part: Sequence[DigestExchange]) -> dict[str, pitfall.UnconfirmedFix]:
    """Return the unconfirmed fixes in this part of the conversation, by handle."""
    steps = {(exchange.run.id, summary.number) for exchange in part for summary in exchange.turns}
    analyses = {id(exchange.analysis): exchange.analysis for exchange in part}.values()
    found = [
        each
        for analysis in analyses
        for each in pitfall.unconfirmed(analysis)
        if not steps.isdisjoint(each.places[-1:])
    ]
    return {f"U{number}": each for number, each in enumerate(found[:_MAX_UNSURE], 1)}
