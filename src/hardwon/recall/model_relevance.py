"""A chat model's judgement of which artifacts bear on a task."""

from collections.abc import Sequence
from dataclasses import make_dataclass
from typing import Annotated, Any

import msgspec

from hardwon.core.refined_results import Relevance
from hardwon.providers.chat import ChatModel
from hardwon.providers.prompts import ask_within
from hardwon.signals.text_cleaning import shorten


def judge(model: ChatModel, task: str, notes: Sequence[str], context_tokens: int) -> list[Relevance]:
    """One for each note. What the model passes over, or calls both, is inconclusive."""

    def variables(room: int) -> dict[str, object]:
        return {"task": shorten(task, 4 * room), "notes": [shorten(note, room) for note in notes]}

    # Left unbounded, a small model counts on for ever, or into the negative.
    number = Annotated[int, msgspec.Meta(ge=1, le=len(notes))]
    numbers = Annotated[list[number], msgspec.Meta(max_length=len(notes))]
    shape = make_dataclass("Judgement", [("relevant", numbers), ("irrelevant", numbers)])
    answer: Any = ask_within(model, "judge", context_tokens, variables, shape)
    verdicts = {(True, False): Relevance.RELEVANT, (False, True): Relevance.IRRELEVANT}
    return [
        verdicts.get((at in answer.relevant, at in answer.irrelevant), Relevance.INCONCLUSIVE)
        for at in range(1, len(notes) + 1)
    ]
