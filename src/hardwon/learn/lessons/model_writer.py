"""Ask a chat model how a run ended, and what lessons it teaches."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hardwon.core.lesson import WRITTEN_KINDS, Recipe
from hardwon.core.record import Kind
from hardwon.core.run import Outcome
from hardwon.learn.lessons.project_detail_filter import project_detail, reason_to_hold, without_ids
from hardwon.learn.lessons.reply_schemas import (
    INSIGHTS_IN_A_BANK,
    MAX_ACTIONS,
    Verdict,
    Words,
    lesson_schema,
    reasoning_bank_schema,
    text_of,
    words_of,
)
from hardwon.learn.lessons.transcript import VisibleRun, transcript
from hardwon.providers.chat import RETRY_TOKENS, AnswerError, ChatModel, ask, retry_with_shorter_prompt
from hardwon.providers.prompts import TooLongError, render_prompt
from hardwon.signals.token_count import count_tokens

# In a smaller context the instructions for all kinds would crowd out the run, so each kind gets a short prompt.
_TOKENS_FOR_ONE_CALL = 1500
# With fewer tokens than this, not even a task and its last step can be shown.
_MIN_TOKENS = 80
# Real tokenizers find about a fifth more tokens in a log than `count_tokens` expects.
_DENSITY = 0.8
# The prompts put the run between these tags, so text in the run must not be able to close them.
_LOG_TAG = re.compile(r"<(?=\s*/?\s*log\s*>)", re.IGNORECASE)
_MASK = "[detail]"


class WrittenLesson(NamedTuple):
    """A lesson as a model wrote it, with the results of the checks on it."""

    words: Words
    travels: bool = False
    """Whether it may be given in the user's other projects: it is an insight, and free of project detail."""
    hold: str = ""
    """Why a person should review it first, if so."""


@dataclass
class LessonWriter:
    """Asks a model about one run. With the default recipe, one call gives the verdict and every kind of lesson."""

    model: ChatModel
    context_tokens: int
    recipe: Recipe
    subject: VisibleRun
    rival: VisibleRun | None = None
    """A run that passed the task which the subject failed."""
    kinds: Sequence[Kind] = WRITTEN_KINDS
    """The kinds of lesson to write."""
    _answers: dict[tuple[Kind, ...], Any] = field(default_factory=dict, init=False)
    """The cached answer or AnswerError for each set of kinds that was requested together."""

    @property
    def subjects(self) -> list[VisibleRun]:
        return [self.subject, self.rival] if self.rival else [self.subject]

    def judge(self) -> Outcome:
        """Return the model's verdict on whether the run succeeded."""
        if self._is_one_call:
            verdict = self._answer(tuple(self.kinds), Outcome.UNKNOWN)
        else:
            verdict = self._ask(Verdict, lambda run: render_prompt("verdict", run=run))
        return Outcome.SUCCESS if verdict.succeeded else Outcome.FAILURE

    def write(self, kind: Kind, outcome: Outcome) -> list[WrittenLesson]:
        """Return the lessons of one kind, or [] if the model abstains."""
        if self.recipe is Recipe.REASONINGBANK:
            insights = self._ask(reasoning_bank_schema(), lambda run: self._prompt([kind], outcome, run)).insights
            written = (words_of(insight, kind) for insight in insights[:INSIGHTS_IN_A_BANK])
            return [WrittenLesson(words, travels=True) for words in written if words]
        words = words_of(self._answer(tuple(self.kinds) if self._is_one_call else (kind,), outcome), kind)
        if words is None:
            return []
        if self.recipe.is_published:
            return [WrittenLesson(words, travels=kind is Kind.INSIGHT)]
        words, travels = self._generalise(words) if kind is Kind.INSIGHT else (words, False)
        runs = [subject.run for subject in self.subjects]
        words = {
            name: without_ids(value, runs) if isinstance(value, str) else [without_ids(each, runs) for each in value]
            for name, value in words.items()
        }
        return [WrittenLesson(words, travels, reason_to_hold(text_of(words), self.subjects, words.get("actions", ())))]

    @property
    def _is_one_call(self) -> bool:
        return not self.recipe.is_published and self.context_tokens >= _TOKENS_FOR_ONE_CALL

    def _answer(self, kinds: tuple[Kind, ...], outcome: Outcome) -> Any:
        """Return the model's answer, asking only once.

        If one lesson stays incomplete, the others are still returned.
        """

        def check(answer: Any) -> None:
            self._answers[kinds] = answer
            for kind in kinds:
                words_of(answer, kind)

        if kinds not in self._answers:
            shape = lesson_schema(*kinds, is_published=self.recipe.is_published, has_verdict=outcome is Outcome.UNKNOWN)
            try:
                self._ask(shape, lambda run: self._prompt(kinds, outcome, run), check)
            except AnswerError as error:
                self._answers.setdefault(kinds, error)
        if isinstance(answer := self._answers[kinds], AnswerError):
            raise answer
        return answer

    def _ask(self, shape: type, prompt: Callable[[str], str], check: Callable[[Any], None] | None = None) -> Any:
        """Send a prompt that includes as much of the run as fits, and return the parsed answer."""

        def attempt(tokens: int) -> Any:
            if (room := tokens - count_tokens(prompt("")) - RETRY_TOKENS) < _MIN_TOKENS:
                raise TooLongError(tokens)
            run = _LOG_TAG.sub("[", transcript(self.subject, int(room * _DENSITY), self.rival))
            return ask(self.model, prompt(run), shape, check=check, needs_a_field=True)

        return retry_with_shorter_prompt(self.context_tokens, attempt)

    def _prompt(self, kinds: Sequence[Kind], outcome: Outcome, run: str) -> str:
        return render_prompt(
            "lessons",
            run=run,
            kinds=kinds,
            outcome=outcome,
            is_contrast=self.rival is not None,
            is_brief=not self._is_one_call,
            may_abstain=not self.recipe.is_published,
            has_conditions=not self.recipe.is_published,
            most=INSIGHTS_IN_A_BANK if self.recipe is Recipe.REASONINGBANK else 1,
            most_actions=MAX_ACTIONS,
        )

    def _generalise(self, words: Words) -> tuple[Words, bool]:
        """Return an insight and whether it is free of project detail, after at most one request to rewrite it."""
        runs = [subject.run for subject in self.subjects]
        if not (detail := project_detail(text_of(words), runs)):
            return words, True
        # A small model copies the very words that it is told to avoid, so they are masked instead.
        named = re.compile("|".join(map(re.escape, sorted(detail, key=len, reverse=True))), re.IGNORECASE)
        prompt = render_prompt("generalise", insight={name: named.sub(_MASK, text) for name, text in words.items()})
        if count_tokens(prompt) + RETRY_TOKENS <= self.context_tokens:
            # If the rewrite fails, the original is kept and stays in its project.
            with suppress(AnswerError):
                rewritten = words_of(
                    ask(self.model, prompt, lesson_schema(Kind.INSIGHT, is_published=False)), Kind.INSIGHT
                )
                if rewritten and _MASK not in text_of(rewritten) and not project_detail(text_of(rewritten), runs):
                    return rewritten, True
        return words, False
