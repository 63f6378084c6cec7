"""Measure how task-specific an insight is, by how closely a model can guess the task from it."""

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
    """Return the cosine similarity of the guessed and the real task, by insight id.

    Guesses are cached, so a second call costs nothing.
    """
    insights = [lesson for lesson in lessons if lesson.record.kind is Kind.INSIGHT]
    model, guesses = workspace.chat(workspace.config.agent, project), {}
    for done, lesson in enumerate(insights):
        progress("Guessing tasks", done, len(insights))
        try:
            guesses[done] = ask(model, render_prompt("guess_task", lesson=lesson.words), _Guess).task
        except AnswerError as error:
            logger.warning("%s The insight %s gets no specificity.", error, lesson.record.id)
    guessed = embed_texts(workspace, guesses.values(), project)
    real = embed_texts(workspace, (insights[index].task_text for index in guesses), project)
    return {
        insights[index].record.id: float(guess @ task)
        for index, guess, task in zip(guesses, guessed, real, strict=True)
        if guess is not None and task is not None
    }


def embed_texts(workspace: Workspace, texts: Iterable[str], project: str) -> list[NDArray[np.float32] | None]:
    """Return the embedding of each text, or None for a text that the model cannot embed."""
    settings = workspace.settings(None)
    embedding = Embedding(workspace.store(CALLS), settings)
    queries = (embedding.require_query_embedding(settings.caller, project, text) for text in texts)
    return [None if query is None else query.vector for query in queries]
