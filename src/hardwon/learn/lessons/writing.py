"""Asking a model how a run ended, and what it teaches."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, make_dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import msgspec

from hardwon.core.lesson import WRITTEN_KINDS, Recipe
from hardwon.core.record import Kind
from hardwon.core.run import Outcome
from hardwon.learn.lessons.specifics import project_detail, reason_to_hold, without_ids
from hardwon.learn.lessons.transcript import Subject, transcript
from hardwon.providers.answers import also
from hardwon.providers.chat import RETRY_TOKENS, AnswerError, ChatModel, ask
from hardwon.providers.prompts import TooLongError, filled
from hardwon.signals.redaction import harmless
from hardwon.signals.text import shorten, title
from hardwon.signals.tokens import count_tokens

Words = Mapping[str, Any]
"""A lesson's fields, as its form names them."""

# Sized so that three usual insights fit a briefing of the default budget.
_LINE, _PARAGRAPH = 160, 400
_MAX_ACTIONS = 6
_INSIGHTS_IN_A_BANK = 3
# With less room than this, not even a task and its last step can be shown.
_LEAST_TOKENS = 80
# Real tokenizers find about a fifth more tokens in a log than `count_tokens` expects.
_DENSITY = 0.8
_NUMBERING = re.compile(r"^\s*(?:(?:step )?\d+[.):]|[-*])\s+", re.IGNORECASE)
# The prompts put a run between these tags, and nothing in it may close them.
_LOG_TAG = re.compile(r"<(?=\s*/?\s*log\s*>)", re.IGNORECASE)
_MASK = "[detail]"


def _limited(**limits: int) -> msgspec.Meta:
    """Where the schema is enforced this stops a small model from running on. Elsewhere the excess is cut off."""
    return msgspec.Meta(min_length=1, extra_json_schema=dict(limits))


_Line = Annotated[str, _limited(maxLength=_LINE)]
_Paragraph = Annotated[str, _limited(maxLength=_PARAGRAPH)]
_Optional = Annotated[str, msgspec.Meta(extra_json_schema={"maxLength": _LINE})]


@dataclass(frozen=True, kw_only=True)
class _Verdict:
    evidence: _Optional = ""
    succeeded: Annotated[bool, also("success", "passed", "outcome", "verdict")]


@dataclass(frozen=True)
class _Workflow:
    goal: _Line
    actions: Annotated[list[_Line], _limited(maxItems=_MAX_ACTIONS), also("key_actions", "steps", "workflow")]


@dataclass(frozen=True)
class _Summary:
    task_summary: Annotated[_Paragraph, also("task", "summary")]
    explanation: Annotated[
        _Paragraph, also("experience_summary", "experience", "why", "analysis", "reason", "summary", "content")
    ]


@dataclass(frozen=True, kw_only=True)
class _Insight:
    # A model that has not first said what happened gives advice that has nothing to do with it.
    observation: _Optional = ""
    title: _Line
    description: _Line
    content: _Paragraph


@dataclass(frozen=True)
class _Insights:
    insights: Annotated[list[_Insight], _limited(maxItems=_INSIGHTS_IN_A_BANK)]


_FORMS: dict[Kind, type] = {Kind.WORKFLOW: _Workflow, Kind.SUMMARY: _Summary, Kind.INSIGHT: _Insight}
_PARAGRAPHS = ("task_summary", "explanation", "content")
_CONDITIONS = {
    "applies_when": Annotated[_Optional, also("when_to_apply", "when_to_use", "applies", "when")],
    "not_when": Annotated[_Optional, also("does_not_apply_when", "does_not_apply", "not_applies_when", "when_not")],
}
# The published recipes do without them.
_CONDITIONAL_FORMS = {
    kind: make_dataclass(form.__name__, [(*field, "") for field in _CONDITIONS.items()], bases=(form,), frozen=True)
    for kind, form in _FORMS.items()
}


class Lesson(NamedTuple):
    words: Words
    travels: bool = False
    """It is an insight, and free of project detail."""
    hold: str = ""


@dataclass(frozen=True)
class Author:
    """A model at work on one run. Every prompt begins with the same transcript, which servers can then cache."""

    model: ChatModel
    context_tokens: int
    recipe: Recipe
    subject: Subject
    rival: Subject | None = None
    """A run that passed the task which the subject failed."""

    def judge(self) -> Outcome:
        verdict = ask(self.model, filled("verdict", run=self._transcript), _Verdict)
        return Outcome.SUCCESS if verdict.succeeded else Outcome.FAILURE

    def write(self, kind: Kind, outcome: Outcome) -> list[Lesson]:
        prompt = self._prompt(kind, outcome, self._transcript)
        if self.recipe is Recipe.REASONINGBANK:
            insights = ask(self.model, prompt, _Insights).insights[:_INSIGHTS_IN_A_BANK]
            return [Lesson(_words(insight), travels=True) for insight in insights]
        if self.recipe.is_published:
            return [Lesson(_words(ask(self.model, prompt, _FORMS[kind])), travels=kind is Kind.INSIGHT)]
        words = _words(ask(self.model, prompt, _CONDITIONAL_FORMS[kind]))
        words, travels = self._general(words) if kind is Kind.INSIGHT else (words, False)
        runs = [subject.run for subject in self.subjects]
        words = {
            name: without_ids(value, runs) if isinstance(value, str) else [without_ids(each, runs) for each in value]
            for name, value in words.items()
        }
        return [Lesson(words, travels, reason_to_hold(text_of(words), self.subjects))]

    def _general(self, words: Words) -> tuple[Words, bool]:
        """An insight that names project detail is rewritten once. Also whether it is now free of it."""
        runs = [subject.run for subject in self.subjects]
        if not (detail := project_detail(text_of(words), runs)):
            return words, True
        # A small model copies the very words that it is told to avoid, so it is not shown them.
        named = re.compile("|".join(map(re.escape, sorted(detail, key=len, reverse=True))), re.IGNORECASE)
        prompt = filled("generalise", insight={name: named.sub(_MASK, text) for name, text in words.items()})
        if count_tokens(prompt) + RETRY_TOKENS <= self.context_tokens:
            # What the model first wrote is then kept, in its project.
            with suppress(AnswerError):
                rewritten = _words(ask(self.model, prompt, _CONDITIONAL_FORMS[Kind.INSIGHT]))
                if _MASK not in text_of(rewritten) and not project_detail(text_of(rewritten), runs):
                    return rewritten, True
        return words, False

    @property
    def subjects(self) -> list[Subject]:
        return [self.subject, self.rival] if self.rival else [self.subject]

    @cached_property
    def _transcript(self) -> str:
        outcomes = (Outcome.SUCCESS, Outcome.FAILURE)
        longest = max(count_tokens(self._prompt(kind, outcome, "")) for kind in WRITTEN_KINDS for outcome in outcomes)
        if (room := self.context_tokens - longest - RETRY_TOKENS) < _LEAST_TOKENS:
            raise TooLongError(self.context_tokens)
        return _LOG_TAG.sub("[", transcript(self.subject, int(room * _DENSITY), self.rival))

    def _prompt(self, kind: Kind, outcome: Outcome, run: str) -> str:
        return filled(
            kind,
            run=run,
            task=title(self.subject.run.task),
            succeeded=outcome is Outcome.SUCCESS,
            is_contrast=self.rival is not None,
            has_conditions=not self.recipe.is_published,
            most=_INSIGHTS_IN_A_BANK if self.recipe is Recipe.REASONINGBANK else 1,
        )


def text_of(words: Words) -> str:
    return "\n".join(value if isinstance(value, str) else "\n".join(value) for value in words.values())


def _words(answer: Any) -> Words:
    words: dict[str, Any] = {}
    for name in (field.name for field in fields(answer) if field.name != "observation"):
        value = getattr(answer, name)
        if isinstance(value, list):
            actions = (_tidy(_NUMBERING.sub("", action), _LINE) for action in value)
            words[name] = list(dict.fromkeys(filter(None, actions)))[:_MAX_ACTIONS]
        else:
            words[name] = _tidy(value, _PARAGRAPH if name in _PARAGRAPHS else _LINE)
        if not words[name] and name not in _CONDITIONS:
            raise AnswerError(f"The model's answer cannot be used: its {name} is blank.")
    return words


def _tidy(text: str, length: int) -> str:
    """A text that reached its limit ends with its last whole sentence."""
    line = " ".join(harmless(text).split())
    if len(text) < length:
        return line
    whole = re.match(r".{20,}[.!?。](?= |$)", line[:length])
    return whole[0] if whole else shorten(f"{line[:length].rpartition(' ')[0] or line}…", length)
