"""Types that track and limit the cost of model calls."""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

_TOKENS_PER_PRICE = 1_000_000


class Usage(NamedTuple):
    """The number of model calls, with their tokens and cost."""

    calls: int = 0
    cached: int = 0
    """Additional calls that were answered from the cache, at no cost."""
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cost: float = 0
    """The cost as the endpoint reports it, or else computed from the prices in the settings."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens


def priced(prompt_tokens: int, reply_tokens: int, prompt_price: float, reply_price: float) -> Usage:
    """Return the usage of one call, given prices per million tokens."""
    cost = (prompt_tokens * prompt_price + reply_tokens * reply_price) / _TOKENS_PER_PRICE
    return Usage(calls=1, prompt_tokens=prompt_tokens, reply_tokens=reply_tokens, cost=cost)


def total(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*usages, strict=True)))


class Spending(NamedTuple):
    """One day's usage for a user, project, model and purpose."""

    day: date
    """In UTC."""
    user: str
    project: str
    model: str
    purpose: str
    usage: Usage


class Limit(NamedTuple):
    """A limit on tokens and on cost. None means no limit."""

    tokens: int | None = None
    cost: float | None = None

    def allows(self, usage: Usage) -> bool:
        return (self.tokens is None or usage.tokens <= self.tokens) and (self.cost is None or usage.cost <= self.cost)
