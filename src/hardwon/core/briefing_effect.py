"""Types that measure the effect of briefings on a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import auto

from hardwon.core.enum_base import Choice


class Effect(Choice):
    """What a run did with a record that it was given."""

    UNKNOWN = auto()
    """The run's steps cannot show the effect, as with a note or a lesson."""
    NO_BEARING = auto()
    """The record did not apply: its error never arose, its command was never run, or its artifact never consulted."""
    UNHEEDED = auto()
    FOLLOWED = auto()
    """The advice was followed, but nothing shows whether it worked."""
    FAILED = auto()
    WORKED = auto()

    @property
    def was_followed(self) -> bool:
        return self.rank >= Effect.FOLLOWED.rank


@dataclass(frozen=True, slots=True, kw_only=True)
class RunMeasure:
    """Measurements of a run during which hardwon was queried. It holds only numbers and record ids."""

    steps: int
    failures: int
    searches: int
    tokens: int | None
    """The tokens that the agent itself used, if its log gives them."""
    offered: int
    """How many of the artifacts that the run used were named in a briefing before the agent reached them."""
    missed: tuple[str, ...]
    """The ids of the records about the other artifacts that it used."""
    effects: Mapping[str, Effect] = field(default_factory=dict)
    """The effect of each record that the run was given, by record id."""
