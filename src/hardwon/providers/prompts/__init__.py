"""The prompts, as templates beside this file."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from hardwon.core.errors import ModelError
from hardwon.providers.chat import RETRY_TOKENS, Answer, ChatModel, ask, retry_with_shorter_prompt
from hardwon.signals.token_count import count_tokens

if TYPE_CHECKING:
    from jinja2 import Environment

# The characters that each quoted text may have. Less than the last says nothing.
_ROOMS = (1000, 600, 300, 150, 60)


class TooLongError(ModelError):
    def __init__(self, tokens: int) -> None:
        super().__init__(f"The prompt does not fit in {tokens} tokens. Raise HARDWON_LLM_CONTEXT_TOKENS.")


def ask_within(
    model: ChatModel, name: str, tokens: int, variables: Callable[[int], Mapping[str, object]], shape: type[Answer]
) -> Answer:
    """Ask the fullest prompt that fits, and a shorter one if the model finds that too long."""
    return retry_with_shorter_prompt(tokens, lambda fewer: ask(model, render_within(name, fewer, variables), shape))


def render_within(name: str, tokens: int, variables: Callable[[int], Mapping[str, object]]) -> str:
    """The fullest prompt within some tokens. `variables` is told how much room there is for each text."""
    for room in _ROOMS:
        if count_tokens(prompt := render_prompt(name, **variables(room))) + RETRY_TOKENS <= tokens:
            return prompt
    raise TooLongError(tokens)


def render_prompt(name: str, /, **variables: object) -> str:
    return _templates().get_template(f"{name}.jinja").render(variables).strip()


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader(__name__, ".")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
