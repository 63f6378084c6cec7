"""A chat model's judgement of which artifacts bear on a task."""

from collections.abc import Sequence
from dataclasses import dataclass

from hardwon.core.refinement import Relevance
from hardwon.providers.chat import ChatModel, ask
from hardwon.providers.prompts import fitted
from hardwon.signals.text import shorten


@dataclass(frozen=True, slots=True)
class _Judgement:
    relevant: list[int]
    irrelevant: list[int]


def judge(model: ChatModel, task: str, notes: Sequence[str], context_tokens: int) -> list[Relevance]:
    """One for each note. What the model passes over, or calls both, is inconclusive."""
    prompt = fitted(
        "judge",
        context_tokens,
        lambda room: {"task": shorten(task, 4 * room), "notes": [shorten(note, room) for note in notes]},
    )
    answer = ask(model, prompt, _Judgement)
    verdicts = {(True, False): Relevance.RELEVANT, (False, True): Relevance.IRRELEVANT}
    return [
        verdicts.get((number in answer.relevant, number in answer.irrelevant), Relevance.INCONCLUSIVE)
        for number in range(1, len(notes) + 1)
    ]
