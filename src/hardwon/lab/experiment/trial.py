"""A trial, which is one attempt at one task in one arm, and the seeded sampling of tasks."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from hardwon.core.errors import UsageError
from hardwon.core.hashing import digest
from hardwon.core.model_spending import Usage

Item = TypeVar("Item")


class TrialKey(NamedTuple):
    """Identifies a trial."""

    arm: str
    domain: str
    task: str
    attempt: int

    @property
    def id(self) -> str:
        return digest(*self)

    def seed(self, seed: int) -> int:
        """Derive the trial's sampling seed. It is the same in every arm, so that arms differ only in their memory."""
        return int(digest(seed, self.domain, self.task, self.attempt), 16) % 2**31


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """The result of a finished trial, as its file holds it."""

    key: TrialKey
    passed: bool | None
    """Whether it passed, or None if the task has no known answer."""
    steps: int
    """The number of the agent's replies or, in a search experiment, of search rounds."""
    agent: Usage
    """What the agent's own model calls spent."""
    memory: Usage = field(default_factory=Usage)
    """What recalling from the memory spent. Building the memory is not included."""
    told: Sequence[str] = ()
    """The ids of the records that the agent was given."""
    briefing: str = ""
    pool: int | None = None
    """How many lessons it could have been given."""
    answer_score: float | None = None
    evidence_recall: float | None = None


def shuffled(items: Iterable[Item], seed: object, name: Callable[[Item], object] = str) -> list[Item]:
    """Shuffle items in an order that depends only on the seed and their names.

    A small sample taken from the front is therefore a subset of every larger one.
    """
    return sorted(items, key=lambda item: digest(seed, name(item)))


def sample(ids: Collection[str], size: int | None, seed: int, source: object) -> list[str]:
    """Return a seeded sample of task ids, or all of them if `size` is None. `source` is only named in errors."""
    if size is not None and size > len(ids):
        raise UsageError(f"The experiment asks for {size:,} tasks, and {source} has only {len(ids):,} of that kind.")
    return shuffled(ids, seed)[:size]


def collection_arm(model: str) -> str:
    """Return the pseudo-arm name for a model's runs that are made only to be learned. No real arm can have it."""
    return f"_collected-{model}"
