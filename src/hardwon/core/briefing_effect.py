"""What came of a run's briefings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import auto

from hardwon.core.enum_base import Choice


class Effect(Choice):
    """What a run did with a record that it was given."""

    UNKNOWN = auto()
    """Steps cannot show it, as for a note or a lesson."""
    NO_BEARING = auto()
    """Its error never arose, its kind of command was never run, or its artifact was never consulted."""
    UNHEEDED = auto()
    FOLLOWED = auto()
    """And nothing shows how that went."""
    FAILED = auto()
    WORKED = auto()

    @property
    def was_followed(self) -> bool:
        return self.rank >= Effect.FOLLOWED.rank


@dataclass(frozen=True, slots=True, kw_only=True)
class RunMeasure:
    """A run for which hardwon was asked. It holds only numbers and the ids of records."""

    steps: int
    failures: int
    searches: int
    tokens: int | None
    """The agent's own, where its log gives them."""
    offered: int
    """How many of the artifacts that served it were named to it before it came to them."""
    missed: tuple[str, ...]
    """The records on the others."""
    effects: Mapping[str, Effect] = field(default_factory=dict)
    """For each record that it was given."""
