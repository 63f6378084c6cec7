"""Ask a chat model which artifacts are relevant to a task."""

from collections.abc import Sequence
from dataclasses import make_dataclass
from typing import Annotated, Any

import msgspec

from hardwon.core.refined_results import Relevance
from hardwon.providers.chat import ChatModel
from hardwon.providers.prompts import ask_within
from hardwon.signals.text_cleaning import shorten


def judge(model: ChatModel, task: str, notes: Sequence[str], context_tokens: int) -> list[Relevance]:
    """Return the relevance of each note. One that the model omits, or lists as both, is inconclusive."""

    def variables(room: int) -> dict[str, object]:
        return {"task": shorten(task, 4 * room), "notes": [shorten(note, room) for note in notes]}

    # Without these bounds, a small model lists numbers endlessly, or negative ones.
    number = Annotated[int, msgspec.Meta(ge=1, le=len(notes))]
    numbers = Annotated[list[number], msgspec.Meta(max_length=len(notes))]
    shape = make_dataclass("Judgement", [("relevant", numbers), ("irrelevant", numbers)])
    answer: Any = ask_within(model, "judge", context_tokens, variables, shape)
    verdicts = {(True, False): Relevance.RELEVANT, (False, True): Relevance.IRRELEVANT}
    return [
        verdicts.get((position in answer.relevant, position in answer.irrelevant), Relevance.INCONCLUSIVE)
        for position in range(1, len(notes) + 1)
    ]
