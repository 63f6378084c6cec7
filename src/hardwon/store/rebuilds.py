"""Track which version of the rules made an organization's records, and the progress of a rebuild."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from hardwon.core.evidence import RULES_VERSION, Place
from hardwon.core.kinds import KINDS
from hardwon.store.index import IndexedPassage
from hardwon.store.transaction_part import EACH, TransactionPart, each

_STALE_RUNS = "stale_runs JOIN runs ON runs.id = run WHERE organization = ?"
_STALE_RECORDS = "stale_records JOIN records ON records.id = record WHERE organization = ?"
_STALE_PASSAGES = "stale_passages JOIN passages ON passages.id = passage WHERE organization IN (?, '')"


class FormerSupport(NamedTuple):
    """A run that supported a record when the rebuild began."""

    run: str
    places: tuple[Place, ...]


class RebuildProgress(TransactionPart):
    """The runs, records and passages that are stale, which means that a rebuild has yet to process them.

    The tables hold only ids, which are deleted with their runs and records.
    """

    def version(self) -> int | None:
        """Return the version of the rules that made the records, or None if nothing has been derived yet."""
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
        """Return every organization for which something has been derived."""
        return [name for (name,) in self._db.execute("SELECT organization FROM rules ORDER BY organization")]

    def is_due(self) -> bool:
        """Return whether a rebuild needs to be started or finished."""
        return self._is_outdated() or self.is_under_way or self.passages_left() > 0

    def begin_if_outdated(self) -> None:
        """Begin a rebuild if older rules made the records.

        Call this before deriving anything, so that two versions of the rules are never mixed unnoticed.
        """
        if self.version() is None:
            self._set_version()
        elif self._is_outdated():
            self.begin()

    def begin(self) -> None:
        """Mark every run and record as stale, and save each record's support. A rebuild under way starts over."""
        self._require_organization_lock()
        organization = (self._caller.organization,)
        rule_based_kinds = each(kind for kind, traits in KINDS.items() if not traits.is_written)
        self._db.execute(
            "INSERT INTO stale_runs SELECT id FROM runs WHERE organization = ? ON CONFLICT DO NOTHING", organization
        )
        self._db.execute(
            "INSERT INTO stale_records SELECT id, FALSE FROM records WHERE organization = ? ON CONFLICT DO NOTHING",
            organization,
        )
        self._db.execute(
            "INSERT INTO former_support SELECT records.id, run, places FROM records JOIN evidence"
            " ON evidence.space = records.space AND evidence.kind = records.kind AND evidence.topic = records.topic"
            " AND substr(evidence.topic, 1, 200) = substr(records.topic, 1, 200)"
            f" WHERE organization = ? AND records.kind IN {EACH}",
            (*organization, rule_based_kinds),
        )
        self._db.execute(
            "INSERT INTO former_support SELECT record, run, '[]' FROM testimony JOIN records ON records.id = record"
            " WHERE organization = ? AND agrees AND run IS NOT NULL",
            organization,
        )
        # New rules may split a text or find its terms in another way. The next search fills these again.
        self._db.execute(
            "DELETE FROM run_passages WHERE run IN (SELECT id FROM runs WHERE organization = ?)", organization
        )
        self._db.execute(
            "DELETE FROM record_terms WHERE record IN (SELECT id FROM records WHERE organization = ?)", organization
        )
        self._set_version()
        self.is_under_way = True

    @cached_property
    def is_under_way(self) -> bool:
        """Whether any run or record is stale. It is cached, since the gate checks it for every record."""
        query = f"SELECT EXISTS (SELECT 1 FROM {_STALE_RUNS}) OR EXISTS (SELECT 1 FROM {_STALE_RECORDS})"
        return bool(self._db.execute(query, (self._caller.organization,) * 2).fetchone()[0])

    def runs_left(self) -> int:
        return self._count(_STALE_RUNS) if self.is_under_way else 0

    def records_left(self) -> int:
        return self._count(_STALE_RECORDS) if self.is_under_way else 0

    def next_runs(self, limit: int) -> list[tuple[str, str, int]]:
        """Return the id, conversation and size of the next stale runs, in order of arrival."""
        query = f"SELECT id, conversation, size FROM {_STALE_RUNS} ORDER BY arrival LIMIT ?"
        return [tuple(row) for row in self._db.execute(query, (self._caller.organization, limit))]

    def projects_of(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the project of each of these runs that is still stale."""
        query = f"SELECT id, project FROM {_STALE_RUNS} AND id IN {EACH}"
        return {row["id"]: row["project"] for row in self._db.execute(query, (self._caller.organization, each(ids)))}

    def finish_runs(self, ids: Iterable[str]) -> None:
        self._db.execute(f"DELETE FROM stale_runs WHERE run IN {EACH}", (each(ids),))

    def is_stale(self, record: str) -> bool:
        query = "SELECT 1 FROM stale_records WHERE record = ?"
        return self.is_under_way and self._db.execute(query, (record,)).fetchone() is not None

    def is_unconfirmed(self, record: str) -> bool:
        """Return whether a record is stale and `confirm` has not been called for it."""
        query = "SELECT 1 FROM stale_records WHERE record = ? AND NOT is_confirmed"
        return self._db.execute(query, (record,)).fetchone() is not None

    def confirm(self, record: str) -> None:
        """Record that the current rules also support a stale record."""
        if self.is_under_way:
            self._require_organization_lock()
            self._db.execute("UPDATE stale_records SET is_confirmed = TRUE WHERE record = ?", (record,))

    def next_records(self, limit: int) -> dict[str, bool]:
        """Return the ids of the next stale records, each with whether it was confirmed."""
        query = f"SELECT record, is_confirmed FROM {_STALE_RECORDS} ORDER BY record LIMIT ?"
        rows = self._db.execute(query, (self._caller.organization, limit))
        return {record: bool(is_confirmed) for record, is_confirmed in rows}

    def former_support(self, record: str) -> list[FormerSupport]:
        rows = self._db.execute("SELECT run, places FROM former_support WHERE record = ? ORDER BY run", (record,))
        return [FormerSupport(run, tuple(Place(*place) for place in json.loads(places))) for run, places in rows]

    def finish_records(self, ids: Iterable[str]) -> None:
        self._db.execute(f"DELETE FROM stale_records WHERE record IN {EACH}", (each(ids),))

    def passages_left(self) -> int:
        return self._count(_STALE_PASSAGES)

    def take_passages(self, limit: int) -> list[IndexedPassage]:
        """Return up to `limit` passages whose terms are outdated, and unmark them. The caller must reindex them."""
        query = f"SELECT passages.* FROM {_STALE_PASSAGES} ORDER BY id LIMIT ?"
        passages = [IndexedPassage(*row) for row in self._db.execute(query, (self._caller.organization, limit))]
        self._db.execute(
            f"DELETE FROM stale_passages WHERE passage IN {EACH}", (each(passage.id for passage in passages),)
        )
        return passages

    def _is_outdated(self) -> bool:
        return (self.version() or RULES_VERSION) < RULES_VERSION

    def _count(self, source: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {source}", (self._caller.organization,)).fetchone()[0])
