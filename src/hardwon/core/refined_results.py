"""The results of a caller's search, after they are re-ranked and annotated from experience."""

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
    """What decides whether a result is relevant: similarity scores, or the chat model."""

    SCORES = auto()
    MODEL = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """One artifact in the refined results."""

    artifact: str
    score: float
    """A ranking score. It is only meaningful relative to the other hits."""
    relevance: Relevance = Relevance.INCONCLUSIVE
    is_added: bool = False
    """Whether hardwon added it, because the search did not return it."""
    former: str = ""
    """The id that the search returned, if the file has been renamed since."""
    text: str = ""
    """The note on a relevant artifact, ready to be given to an agent."""
    records: Sequence[Record] = field(default=(), repr=False)
    """The records behind the text: the artifact's own, and the pair that brought it in."""
    snippets: Sequence[Snippet] = ()
    freshness: Freshness = Freshness.UNCHECKED


class Hits(list[Hit]):
    """A list of hits, best first, with their notes as one text."""

    def __init__(self, hits: Iterable[Hit] = (), text: str = "", removed: Sequence[str] = ()) -> None:
        super().__init__(hits)
        self.text = text
        """All the notes as one briefing, within the budget; empty if there are none."""
        self.removed = removed
        """The results that were judged irrelevant."""
