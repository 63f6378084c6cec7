"""The one path by which recall gets at records."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.briefing import Query
from hardwon.core.record import Kind, Record
from hardwon.core.settings import Settings
from hardwon.core.times import now
from hardwon.store import Transaction

# Long, and of use only to a caller who asks for them.
_ON_REQUEST = {Kind.TRAJECTORY}


@dataclass(frozen=True, slots=True)
class Match:
    record: Record
    score: float
    note: str = ""
    """Why it came up, where its content does not say."""


@dataclass(frozen=True, slots=True)
class Finder:
    store: Transaction
    query: Query
    settings: Settings

    def records(self, ids: Iterable[str]) -> list[Record]:
        """Those that this caller may be given for this query, the best attested first."""
        kinds = self.query.kinds or set(Kind) - _ON_REQUEST
        found = self.store.records.recallable(self.query.project, ids, threshold=self.settings.threshold, now=now())
        wanted = [record for record in found if record.kind in kinds and not self._is_ignored(record)]
        return sorted(wanted, key=lambda record: (-record.witnesses, -record.confidence, record.id))

    def anchored(self, anchors: Iterable[str]) -> list[Record]:
        return self.records(self.store.index.anchored(self.query.project, anchors))

    def _is_ignored(self, record: Record) -> bool:
        # The path may have become ignored after it was learned.
        return bool(record.artifacts) and all(map(self.settings.ignores, record.artifacts))
