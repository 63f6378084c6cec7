"""How much of its task an insight gives away: a model guesses the task, and the guess is compared with the real one."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from hardwon.core.progress import Progress
from hardwon.core.record import Kind
from hardwon.flows.models.embedding import Embedding
from hardwon.lab.experiment.lesson_pools import PooledLesson
from hardwon.lab.experiment.workspace import CALLS, Workspace
from hardwon.providers.chat import AnswerError, ask
from hardwon.providers.prompts import render_prompt

logger = logging.getLogger("hardwon")


@dataclass(frozen=True)
class _Guess:
    task: Annotated[str, msgspec.Meta(min_length=1, extra_json_schema={"maxLength": 300})]


def specificity(
    workspace: Workspace, lessons: Sequence[PooledLesson], project: str, progress: Progress
) -> dict[str, float]:
    """The cosine of guess and task, for each insight's id. Guesses are cached, so asking again costs nothing."""
    insights = [lesson for lesson in lessons if lesson.record.kind is Kind.INSIGHT]
    model, guesses = workspace.chat(workspace.config.agent, project), {}
    for done, lesson in enumerate(insights):
        progress("Guessing tasks", done, len(insights))
        try:
            guesses[done] = ask(model, render_prompt("guess_task", lesson=lesson.words), _Guess).task
        except AnswerError as error:
            logger.warning("%s The insight %s gets no specificity.", error, lesson.record.id)
    guessed = vectors(workspace, guesses.values(), project)
    real = vectors(workspace, (insights[at].task_text for at in guesses), project)
    return {
        insights[at].record.id: float(guess @ task)
        for at, guess, task in zip(guesses, guessed, real, strict=True)
        if guess is not None and task is not None
    }


def vectors(workspace: Workspace, texts: Iterable[str], project: str) -> list[NDArray[np.float32] | None]:
    """None for a text that the embedding model cannot read."""
    settings = workspace.settings(None)
    embedding = Embedding(workspace.store(CALLS), settings)
    meanings = (embedding.require_query_embedding(settings.caller, project, text) for text in texts)
    return [None if meaning is None else meaning.vector for meaning in meanings]
