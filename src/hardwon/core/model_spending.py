"""What calls to models cost."""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

_PRICED_TOKENS = 1_000_000


class Usage(NamedTuple):
    calls: int = 0
    cached: int = 0
    """Further calls, which the cache answered for nothing."""
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cost: float = 0
    """As the endpoint reports it, or else by the prices in the settings."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens


def priced(prompt_tokens: int, reply_tokens: int, prompt_price: float, reply_price: float) -> Usage:
    """One call, at prices for a million tokens."""
    cost = (prompt_tokens * prompt_price + reply_tokens * reply_price) / _PRICED_TOKENS
    return Usage(calls=1, prompt_tokens=prompt_tokens, reply_tokens=reply_tokens, cost=cost)


def total(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*usages, strict=True)))


class Spending(NamedTuple):
    """An entry of the ledger."""

    day: date
    """In UTC."""
    user: str
    project: str
    model: str
    purpose: str
    usage: Usage


class Limit(NamedTuple):
    """The most that may be spent. None is no limit."""

    tokens: int | None = None
    cost: float | None = None

    def allows(self, usage: Usage) -> bool:
        return (self.tokens is None or usage.tokens <= self.tokens) and (self.cost is None or usage.cost <= self.cost)
