"""The server's side of replication: which records have changed, and which requests were already received."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from hardwon.core.hashing import digest
from hardwon.core.record import Sensitivity
from hardwon.core.times import now
from hardwon.store.connection import Scopes
from hardwon.store.index import PARTITIONS
from hardwon.store.transaction_part import EACH, TransactionPart, each, to_text

# Longer than a client is likely to stay offline between sending a note and retrying it.
_DELIVERY_RETENTION = timedelta(days=180)


class FeedPosition(NamedTuple):
    """A position in the change log, which database triggers write.

    `mark` is random, so a position from another store, or from one that was since restored, does not match.
    """

    number: int = 0
    mark: int = 0


class ChangeFeed(TransactionPart):
    """The change log, limited to the caller's scopes and sensitivity ceiling.

    It returns only the ids of records. Read the records themselves from `RecordTable`.
    """

    def latest(self) -> FeedPosition:
        """Return the position of the newest change."""
        row = self._db.execute("SELECT position, mark FROM changes ORDER BY position DESC LIMIT 1").fetchone()
        return FeedPosition(*row) if row else FeedPosition()

    def holds(self, position: FeedPosition) -> bool:
        """Return whether a position is in the log. It is not if the log was truncated or replaced since."""
        query = "SELECT 1 FROM changes WHERE position = ? AND mark = ?"
        return self._db.execute(query, tuple(position)).fetchone() is not None

    def since(self, position: FeedPosition, scopes: Scopes, limit: int) -> list[tuple[FeedPosition, str]]:
        """Return the position and the record id of each change after `position`, in order.

        A record may appear several times. The change that raises it above the caller's ceiling is still included.
        """
        rows = self._db.execute(
            f"SELECT position, mark, record FROM changes WHERE position > ? AND space IN {EACH}"
            f" AND sensitivity IN {EACH} ORDER BY position LIMIT ?",
            (position.number, self._allowed_spaces(scopes), self._allowed_sensitivities(), limit),
        )
        return [(FeedPosition(number, mark), record) for number, mark, record in rows]

    def ids_after(self, after: str, scopes: Scopes, limit: int) -> list[str]:
        """Return a page of the ids of the records in `scopes`, in order, starting after the id `after`."""
        rows = self._db.execute(
            f"SELECT id FROM records WHERE space IN {EACH} AND +sensitivity IN {EACH} AND id > ? ORDER BY id LIMIT ?",
            (self._allowed_spaces(scopes), self._allowed_sensitivities(), after, limit),
        )
        return [record for (record,) in rows]

    def gone(self, records: Iterable[str]) -> set[str]:
        """Return the ids among `records` that no longer exist, as opposed to being hidden from the caller."""
        ids = set(records)
        return ids - {
            record for (record,) in self._db.execute(f"SELECT id FROM records WHERE id IN {EACH}", (each(ids),))
        }

    def erasures(self) -> int:
        """Return the number of the organization's tombstones, which changes whenever it forgets something."""
        query = "SELECT count(*) FROM forgotten WHERE organization = ?"
        return int(self._db.execute(query, (self._caller.organization,)).fetchone()[0])

    def passages(self, digests: Iterable[str], scopes: Scopes) -> dict[int, str]:
        """Return the passages in `scopes` that have one of these digests, as a map from passage id to digest."""
        spaces = [self._space(*scope) + partition for scope in scopes for partition in PARTITIONS]
        query = f"SELECT id, digest FROM passages WHERE digest IN {EACH} AND space IN {EACH}"
        return dict(map(tuple, self._db.execute(query, (each(digests), each(spaces)))))

    def receive(self, *name: object) -> bool:
        """Record that the caller has delivered the item that `name` identifies. Return False for a duplicate."""
        key, time = digest(self._caller.organization, self._caller.user, *name), now()
        self._db.execute("DELETE FROM deliveries WHERE time < ?", (to_text(time - _DELIVERY_RETENTION),))
        insert = "INSERT INTO deliveries VALUES (?, ?) ON CONFLICT DO NOTHING"
        return bool(self._db.execute(insert, (key, to_text(time))).rowcount)

    def _allowed_spaces(self, scopes: Scopes) -> str:
        caller_scopes = self._caller.scopes
        return each(self._space(scope, name) for scope, name in scopes if (scope, name) in caller_scopes(name))

    def _allowed_sensitivities(self) -> str:
        return each(level for level in Sensitivity if level.rank <= self._caller.ceiling.rank)
