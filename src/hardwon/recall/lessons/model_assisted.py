"""What a chat model does in the published methods: it plans, reranks, rewrites and refines."""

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

# Where the schema is enforced, this stops a small model from running on.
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
    model: ChatModel
    context_tokens: int
    task: str

    def plan(self) -> str:
        return self._ask("plan", [], _Plan).plan

    def rerank(self, matches: Sequence[Match]) -> list[Match]:
        """The model's choice. If it names too few, the nearest of the others make up the number."""
        if len(matches) <= 1:
            return list(matches)
        number = Annotated[int, msgspec.Meta(ge=1, le=len(matches))]
        numbers = Annotated[list[number], msgspec.Meta(min_length=1, extra_json_schema={"maxItems": TOP})]
        answer: Any = self._ask("rerank", matches, make_dataclass("Rerank", [("best", numbers)]))
        return [matches[at - 1] for at in dict.fromkeys((*answer.best, *range(1, len(matches) + 1)))][:TOP]

    def rewrite(self, match: Match) -> Match:
        """What says how the lesson's run ended is not the model's to change."""
        lesson = self._ask("rewrite", [match], _Rewrite).lesson
        heading, _ = heading_and_body(match.record)
        return replace(match, record=replace(match.record, content=f"{heading}, adapted: {_tidy(lesson)}"))

    def refine(self, matches: Sequence[Match]) -> str:
        return _tidy(self._ask("refine_lessons", matches, _Refinement).guidance)

    def _ask(self, name: str, matches: Sequence[Match], shape: type[Answer]) -> Answer:
        def variables(room: int) -> dict[str, object]:
            length = room if len(matches) > TOP else 4 * room
            lessons = [" ".join(head_and_tail(match.record.content, length).split()) for match in matches]
            return {"task": shorten(self.task, 6 * room), "lessons": lessons, "most": TOP}

        return ask_within(self.model, name, self.context_tokens, variables, shape)


def _tidy(text: str) -> str:
    return sanitise_and_redact(text).strip()
