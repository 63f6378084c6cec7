"""Render the prompt templates in this folder, shortening the texts that they quote to fit a token limit."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from hardwon.core.errors import ModelError
from hardwon.providers.chat import RETRY_TOKENS, Answer, ChatModel, ask, retry_with_shorter_prompt
from hardwon.signals.token_count import count_tokens

if TYPE_CHECKING:
    from jinja2 import Environment

# Limits on the characters of each quoted text, tried in order. A text shorter than the last would be useless.
_TEXT_LIMITS = (1000, 600, 300, 150, 60)


class TooLongError(ModelError):
    """A prompt exceeds the token limit even with its quoted texts at their shortest."""

    def __init__(self, tokens: int) -> None:
        super().__init__(f"The prompt does not fit in {tokens} tokens. Raise HARDWON_LLM_CONTEXT_TOKENS.")


def ask_within(
    model: ChatModel, name: str, tokens: int, variables: Callable[[int], Mapping[str, object]], shape: type[Answer]
) -> Answer:
    """Send the longest rendering of a template that fits in `tokens`, and a shorter one if the model rejects it."""
    return retry_with_shorter_prompt(tokens, lambda fewer: ask(model, render_within(name, fewer, variables), shape))


def render_within(name: str, tokens: int, variables: Callable[[int], Mapping[str, object]]) -> str:
    """Return the longest rendering of a template that fits in `tokens`.

    `variables` takes the most characters allowed for each quoted text, and returns the template's variables.
    """
    for limit in _TEXT_LIMITS:
        if count_tokens(prompt := render_prompt(name, **variables(limit))) + RETRY_TOKENS <= tokens:
            return prompt
    raise TooLongError(tokens)


def render_prompt(name: str, /, **variables: object) -> str:
    return _templates().get_template(f"{name}.jinja").render(variables).strip()


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader(__name__, ".")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
