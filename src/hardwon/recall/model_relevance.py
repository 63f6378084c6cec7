"""Ask a chat model which artifacts are relevant to a task."""

import logging
from collections.abc import Sequence
from dataclasses import make_dataclass
from typing import Annotated, Any

import msgspec

from hardwon.core.errors import ModelError
from hardwon.core.refined_results import Relevance
from hardwon.providers.chat import ChatModel
from hardwon.providers.prompts import ask_within
from hardwon.signals.text_cleaning import shorten

logger = logging.getLogger("hardwon")


def judge(model: ChatModel, task: str, notes: Sequence[str], context_tokens: int) -> list[Relevance] | None:
    """Return the relevance of each note, or None with a warning if the model fails.

    A note that the model omits, or lists as both, is inconclusive.
    """
    if not notes:
        return []

    def variables(room: int) -> dict[str, object]:
        return {"task": shorten(task, 4 * room), "notes": [shorten(note, room) for note in notes]}

    # Without these bounds, a small model lists numbers endlessly, or negative ones.
    number = Annotated[int, msgspec.Meta(ge=1, le=len(notes))]
    numbers = Annotated[list[number], msgspec.Meta(max_length=len(notes))]
    shape = make_dataclass("Judgement", [("relevant", numbers), ("irrelevant", numbers)])
    try:
        answer: Any = ask_within(model, "judge", context_tokens, variables, shape)
    except ModelError as error:
        logger.warning("%s The scores decide instead.", error)
        return None
    verdicts = {(True, False): Relevance.RELEVANT, (False, True): Relevance.IRRELEVANT}
    return [
        verdicts.get((position in answer.relevant, position in answer.irrelevant), Relevance.INCONCLUSIVE)
        for position in range(1, len(notes) + 1)
    ]
