"""Which version of the rules made an organization's records, and what a rebuild has yet to do."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from hardwon.core.evidence import RULES_VERSION, Place
from hardwon.core.kinds import KINDS
from hardwon.store.index import IndexedPassage
from hardwon.store.transaction_part import EACH, TransactionPart, each

_OUR_RUNS = "stale_runs JOIN runs ON runs.id = run WHERE organization = ?"
_OUR_RECORDS = "stale_records JOIN records ON records.id = record WHERE organization = ?"
_OUR_PASSAGES = "stale_passages JOIN passages ON passages.id = passage WHERE organization IN (?, '')"


class FormerSupport(NamedTuple):
    """A run on which a record rested when the rebuild began."""

    run: str
    places: tuple[Place, ...]


class RebuildProgress(TransactionPart):
    """Its tables hold only ids, which go with their runs and records."""

    def version(self) -> int | None:
        """None until something has been derived."""
        query = "SELECT version FROM rules WHERE organization = ?"
        row = self._db.execute(query, (self._caller.organization,)).fetchone()
        return row and int(row[0])

    def _set_version(self) -> None:
        self._require_organization_lock()
        self._db.execute(
            "INSERT INTO rules VALUES (?, ?) ON CONFLICT (organization) DO UPDATE SET version = excluded.version",
            (self._caller.organization, RULES_VERSION),
        )

    def organizations(self) -> list[str]:
        """All that have had something derived."""
        return [name for (name,) in self._db.execute("SELECT organization FROM rules ORDER BY organization")]

    def is_due(self) -> bool:
        return self._is_outdated() or self.is_under_way or self.passages_left() > 0

    def begin_if_outdated(self) -> None:
        """Called before anything is derived, so that two versions of the rules are never mixed unnoticed."""
        if self.version() is None:
            self._set_version()
        elif self._is_outdated():
            self.begin()

    def begin(self) -> None:
        """Marks every run and record as stale, and notes what each record rests on. One under way starts over."""
        self._require_organization_lock()
        ours = (self._caller.organization,)
        by_rules = each(kind for kind, traits in KINDS.items() if not traits.is_written)
        self._db.execute(
            "INSERT INTO stale_runs SELECT id FROM runs WHERE organization = ? ON CONFLICT DO NOTHING", ours
        )
        self._db.execute(
            "INSERT INTO stale_records SELECT id, FALSE FROM records WHERE organization = ? ON CONFLICT DO NOTHING",
            ours,
        )
        self._db.execute(
            "INSERT INTO former_support SELECT records.id, run, places FROM records JOIN evidence"
            " ON evidence.space = records.space AND evidence.kind = records.kind AND evidence.topic = records.topic"
            " AND substr(evidence.topic, 1, 200) = substr(records.topic, 1, 200)"
            f" WHERE organization = ? AND records.kind IN {EACH}",
            (*ours, by_rules),
        )
        self._db.execute(
            "INSERT INTO former_support SELECT record, run, '[]' FROM testimony JOIN records ON records.id = record"
            " WHERE organization = ? AND agrees AND run IS NOT NULL",
            ours,
        )
        # New rules may split a text or find its terms in another way. The next search fills these again.
        self._db.execute("DELETE FROM run_passages WHERE run IN (SELECT id FROM runs WHERE organization = ?)", ours)
        self._db.execute(
            "DELETE FROM record_terms WHERE record IN (SELECT id FROM records WHERE organization = ?)", ours
        )
        self._set_version()
        self.is_under_way = True

    @cached_property
    def is_under_way(self) -> bool:
        """Read once, since the gate asks for every record."""
        query = f"SELECT EXISTS (SELECT 1 FROM {_OUR_RUNS}) OR EXISTS (SELECT 1 FROM {_OUR_RECORDS})"
        return bool(self._db.execute(query, (self._caller.organization,) * 2).fetchone()[0])

    def runs_left(self) -> int:
        return self._count(_OUR_RUNS) if self.is_under_way else 0

    def records_left(self) -> int:
        return self._count(_OUR_RECORDS) if self.is_under_way else 0

    def next_runs(self, limit: int) -> list[tuple[str, str, int]]:
        """Stale runs in the order of their arrival: each one's id, conversation and size."""
        query = f"SELECT id, conversation, size FROM {_OUR_RUNS} ORDER BY arrival LIMIT ?"
        return [tuple(row) for row in self._db.execute(query, (self._caller.organization, limit))]

    def projects_of(self, ids: Iterable[str]) -> dict[str, str]:
        """The project of each of these runs that is still stale."""
        query = f"SELECT id, project FROM {_OUR_RUNS} AND id IN {EACH}"
        return {row["id"]: row["project"] for row in self._db.execute(query, (self._caller.organization, each(ids)))}

    def finish_runs(self, ids: Iterable[str]) -> None:
        self._db.execute(f"DELETE FROM stale_runs WHERE run IN {EACH}", (each(ids),))

    def is_stale(self, record: str) -> bool:
        query = "SELECT 1 FROM stale_records WHERE record = ?"
        return self.is_under_way and self._db.execute(query, (record,)).fetchone() is not None

    def is_unconfirmed(self, record: str) -> bool:
        query = "SELECT 1 FROM stale_records WHERE record = ? AND NOT is_confirmed"
        return self._db.execute(query, (record,)).fetchone() is not None

    def confirm(self, record: str) -> None:
        """Notes that today's rules support a record too."""
        if self.is_under_way:
            self._require_organization_lock()
            self._db.execute("UPDATE stale_records SET is_confirmed = TRUE WHERE record = ?", (record,))

    def next_records(self, limit: int) -> dict[str, bool]:
        """The ids of stale records, each with whether it was confirmed."""
        query = f"SELECT record, is_confirmed FROM {_OUR_RECORDS} ORDER BY record LIMIT ?"
        rows = self._db.execute(query, (self._caller.organization, limit))
        return {record: bool(is_confirmed) for record, is_confirmed in rows}

    def former_support(self, record: str) -> list[FormerSupport]:
        rows = self._db.execute("SELECT run, places FROM former_support WHERE record = ? ORDER BY run", (record,))
        return [FormerSupport(run, tuple(Place(*place) for place in json.loads(places))) for run, places in rows]

    def finish_records(self, ids: Iterable[str]) -> None:
        self._db.execute(f"DELETE FROM stale_records WHERE record IN {EACH}", (each(ids),))

    def passages_left(self) -> int:
        return self._count(_OUR_PASSAGES)

    def take_passages(self, limit: int) -> list[IndexedPassage]:
        """Some that were indexed by earlier terms. They count as stale no longer."""
        query = f"SELECT passages.* FROM {_OUR_PASSAGES} ORDER BY id LIMIT ?"
        passages = [IndexedPassage(*row) for row in self._db.execute(query, (self._caller.organization, limit))]
        self._db.execute(f"DELETE FROM stale_passages WHERE passage IN {EACH}", (each(own.id for own in passages),))
        return passages

    def _is_outdated(self) -> bool:
        return (self.version() or RULES_VERSION) < RULES_VERSION

    def _count(self, source: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {source}", (self._caller.organization,)).fetchone()[0])
