"""The steps of the published methods that use a chat model: plan, rerank, rewrite and refine."""

from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass, replace
from typing import Annotated, Any

import msgspec

from hardwon.core.advice.lessons import heading_and_body
from hardwon.providers.chat import Answer, ChatModel
from hardwon.providers.prompts import ask_within
from hardwon.recall.lessons.published_rankings import TOP
from hardwon.recall.record_finder import Match
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.signals.text_cleaning import head_and_tail, shorten

# If the provider enforces the schema, the length limit stops a small model from rambling.
_Prose = Annotated[str, msgspec.Meta(min_length=1, extra_json_schema={"maxLength": 1200})]


@dataclass(frozen=True)
class _Plan:
    plan: _Prose


@dataclass(frozen=True)
class _Rewrite:
    lesson: _Prose


@dataclass(frozen=True)
class _Refinement:
    guidance: _Prose


@dataclass(frozen=True)
class Assistant:
    """A chat model that adapts lessons to one task."""

    model: ChatModel
    context_tokens: int
    task: str

    def plan(self) -> str:
        """Return the model's plan for the task."""
        return self._ask("plan", [], _Plan).plan

    def rerank(self, matches: Sequence[Match]) -> list[Match]:
        """Return the model's top matches. If it picks too few, fill up with the others in their original order."""
        if len(matches) <= 1:
            return list(matches)
        number = Annotated[int, msgspec.Meta(ge=1, le=len(matches))]
        numbers = Annotated[list[number], msgspec.Meta(min_length=1, extra_json_schema={"maxItems": TOP})]
        answer: Any = self._ask("rerank", matches, make_dataclass("Rerank", [("best", numbers)]))
        return [matches[position - 1] for position in dict.fromkeys((*answer.best, *range(1, len(matches) + 1)))][:TOP]

    def rewrite(self, match: Match) -> Match:
        """Adapt a lesson to the task. Its heading, which says how its run ended, is kept as it is."""
        lesson = self._ask("rewrite", [match], _Rewrite).lesson
        heading, _ = heading_and_body(match.record)
        return replace(match, record=replace(match.record, content=f"{heading}, adapted: {_redact(lesson)}"))

    def refine(self, matches: Sequence[Match]) -> str:
        """Combine the lessons into one piece of guidance for the task."""
        return _redact(self._ask("refine_lessons", matches, _Refinement).guidance)

    def _ask(self, name: str, matches: Sequence[Match], shape: type[Answer]) -> Answer:
        def variables(room: int) -> dict[str, object]:
            length = room if len(matches) > TOP else 4 * room
            lessons = [" ".join(head_and_tail(match.record.content, length).split()) for match in matches]
            return {"task": shorten(self.task, 6 * room), "lessons": lessons, "most": TOP}

        return ask_within(self.model, name, self.context_tokens, variables, shape)


def _redact(text: str) -> str:
    return sanitise_and_redact(text).strip()
