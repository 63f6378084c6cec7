"""A search's results, as experience would have them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import auto

from hardwon.core.artifact import Snippet
from hardwon.core.briefing import Freshness
from hardwon.core.enum_base import Choice
from hardwon.core.record import Record


class Relevance(Choice):
    IRRELEVANT = auto()
    INCONCLUSIVE = auto()
    RELEVANT = auto()


class Judge(Choice):
    SCORES = auto()
    MODEL = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    artifact: str
    score: float
    """Only its order among the others means anything."""
    relevance: Relevance = Relevance.INCONCLUSIVE
    is_added: bool = False
    """The search did not return it."""
    former: str = ""
    """The id that the search returned, if the file has been renamed since."""
    text: str = ""
    """What experience says of a relevant artifact, as an agent is to be given it."""
    records: Sequence[Record] = field(default=(), repr=False)
    """Those behind the text: its own, and the pair that it came with."""
    snippets: Sequence[Snippet] = ()
    freshness: Freshness = Freshness.UNCHECKED


class Hits(list[Hit]):
    """Best first."""

    def __init__(self, hits: Iterable[Hit] = (), text: str = "", removed: Sequence[str] = ()) -> None:
        super().__init__(hits)
        self.text = text
        """All the notes as one briefing, within the budget; empty if there are none."""
        self.removed = removed
        """The results that were judged irrelevant."""
