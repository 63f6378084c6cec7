"""The one path by which recall gets at records."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hardwon.core.artifact import Snippet
from hardwon.core.briefing import Freshness, Query
from hardwon.core.record import Kind, Record
from hardwon.core.settings import Settings
from hardwon.core.times import now
from hardwon.recall.freshness import Present
from hardwon.signals import anchors
from hardwon.store import Transaction

# Long, and of use only to a caller who asks for them.
_ON_REQUEST = {Kind.TRAJECTORY}


@dataclass(frozen=True, slots=True)
class Match:
    record: Record
    score: float
    note: str = ""
    """Why it came up, where its content does not say."""
    freshness: Freshness = Freshness.UNCHECKED
    snippets: Sequence[Snippet] = ()


@dataclass(frozen=True, slots=True)
class Finder:
    store: Transaction
    query: Query
    settings: Settings
    present: Present

    def records(self, ids: Iterable[str]) -> list[Record]:
        """Those that this caller may be given for this query, the best attested first."""
        kinds = self.query.kinds or set(Kind) - _ON_REQUEST
        found = self.store.records.recallable(self.query.project, ids, threshold=self.settings.threshold, now=now())
        current = (self.present.follow(record) for record in found if record.kind in kinds and self._is_open(record))
        wanted = [record for record in current if record and self._is_open(record)]
        return sorted(wanted, key=lambda record: (-record.witnesses, -record.confidence, record.id))

    def anchored(self, keys: Iterable[str]) -> list[Record]:
        return self.records(self.store.index.anchored(self.query.project, keys))

    def about(self, artifacts: Iterable[str]) -> list[Record]:
        """The records on some artifacts, also on those that were learned under another name."""
        names = set(artifacts)
        found = self.anchored(map(anchors.artifact, names))
        # Asking git takes time, so it is asked only of a file that seems unknown.
        unknown = names.difference(*(record.artifacts for record in found))
        former = [name for artifact in unknown for name in self.present.former_names(artifact)]
        return self.anchored(map(anchors.artifact, (*names, *former))) if former else found

    def checked(self, match: Match) -> Match:
        """With what the present content of its artifacts says of it."""
        return replace(match, **self.present.check(match.record)._asdict())

    def _is_open(self, record: Record) -> bool:
        # The path may have become ignored after it was learned.
        is_ignored = bool(record.artifacts) and all(map(self.settings.ignores, record.artifacts))
        return not is_ignored and (self.query.allowed is None or all(map(self.query.allowed, record.artifacts)))
