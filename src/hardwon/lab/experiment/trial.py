"""One try of one task in one arm, and the choices that a seed makes."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from hardwon.core.errors import UsageError
from hardwon.core.hashing import digest
from hardwon.core.model_spending import Usage

Item = TypeVar("Item")


class TrialKey(NamedTuple):
    arm: str
    domain: str
    task: str
    attempt: int

    @property
    def id(self) -> str:
        return digest(*self)

    def seed(self, seed: int) -> int:
        """The same in every arm, so that arms differ by their memory and not by their luck."""
        return int(digest(seed, self.domain, self.task, self.attempt), 16) % 2**31


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    key: TrialKey
    passed: bool | None
    """None where a task has no known answer."""
    steps: int
    """The agent's replies; in a search, its rounds."""
    agent: Usage
    memory: Usage = field(default_factory=Usage)
    """What it took to use the memory, and not to build it."""
    told: Sequence[str] = ()
    """The ids of the records that the agent was given."""
    briefing: str = ""
    pool: int | None = None
    """How many lessons it could have been given."""
    answer_score: float | None = None
    evidence_recall: float | None = None


def shuffled(items: Iterable[Item], seed: object, name: Callable[[Item], object] = str) -> list[Item]:
    """In an order that only the seed and the names decide, so that a small sample is part of every larger one."""
    return sorted(items, key=lambda item: digest(seed, name(item)))


def sample(ids: Collection[str], size: int | None, seed: int, source: object) -> list[str]:
    """Of the tasks in some source. With no size, all of them."""
    if size is not None and size > len(ids):
        raise UsageError(f"The experiment asks for {size:,} tasks, and {source} has only {len(ids):,} of that kind.")
    return shuffled(ids, seed)[:size]


def collecting(model: str) -> str:
    """In place of an arm, for the runs that are made only to be learned. No arm can have this name."""
    return f"_collected-{model}"
