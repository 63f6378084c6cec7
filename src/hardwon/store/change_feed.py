"""The server's side of a replica: which records have changed, and what a client has delivered already."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from hardwon.core.hashing import digest
from hardwon.core.record import Sensitivity
from hardwon.core.times import now
from hardwon.store.connection import Scopes
from hardwon.store.index import PARTITIONS
from hardwon.store.transaction_part import EACH, TransactionPart, each, to_text

# Longer than a laptop stays shut between sending a note and hearing that it arrived.
_DELIVERIES_KEPT_FOR = timedelta(days=180)


class FeedPosition(NamedTuple):
    """A place in the log of changes, which triggers keep. No other store has the same mark there."""

    number: int = 0
    mark: int = 0


class ChangeFeed(TransactionPart):
    """It gives only ids, of the caller's own scopes and ceiling. The records come by way of `Records`."""

    def latest(self) -> FeedPosition:
        row = self._db.execute("SELECT position, mark FROM changes ORDER BY position DESC LIMIT 1").fetchone()
        return FeedPosition(*row) if row else FeedPosition()

    def holds(self, position: FeedPosition) -> bool:
        """False if the log has been cut since, or is not the one that it was."""
        query = "SELECT 1 FROM changes WHERE position = ? AND mark = ?"
        return self._db.execute(query, tuple(position)).fetchone() is not None

    def since(self, position: FeedPosition, scopes: Scopes, limit: int) -> list[tuple[FeedPosition, str]]:
        """In order. A record may be named several times, and a last time as it rises above the caller's ceiling."""
        rows = self._db.execute(
            f"SELECT position, mark, record FROM changes WHERE position > ? AND space IN {EACH}"
            f" AND sensitivity IN {EACH} ORDER BY position LIMIT ?",
            (position.number, self._each_space(scopes), self._each_cleared(), limit),
        )
        return [(FeedPosition(number, mark), record) for number, mark, record in rows]

    def ids_after(self, after: str, scopes: Scopes, limit: int) -> list[str]:
        rows = self._db.execute(
            f"SELECT id FROM records WHERE space IN {EACH} AND +sensitivity IN {EACH} AND id > ? ORDER BY id LIMIT ?",
            (self._each_space(scopes), self._each_cleared(), after, limit),
        )
        return [record for (record,) in rows]

    def gone(self, records: Iterable[str]) -> set[str]:
        """Those that exist no more, for anybody."""
        asked = set(records)
        return asked - {
            own for (own,) in self._db.execute(f"SELECT id FROM records WHERE id IN {EACH}", (each(asked),))
        }

    def erasures(self) -> int:
        """A number that changes when the organization forgets something."""
        query = "SELECT count(*) FROM forgotten WHERE organization = ?"
        return int(self._db.execute(query, (self._caller.organization,)).fetchone()[0])

    def passages(self, digests: Iterable[str], scopes: Scopes) -> dict[int, str]:
        """The passages that have some digests, each with its own."""
        spaces = [self._space(*scope) + partition for scope in scopes for partition in PARTITIONS]
        query = f"SELECT id, digest FROM passages WHERE digest IN {EACH} AND space IN {EACH}"
        return dict(map(tuple, self._db.execute(query, (each(digests), each(spaces)))))

    def receive(self, *name: object) -> bool:
        """Notes that the caller has delivered something. False if they had before."""
        key, moment = digest(self._caller.organization, self._caller.user, *name), now()
        self._db.execute("DELETE FROM deliveries WHERE time < ?", (to_text(moment - _DELIVERIES_KEPT_FOR),))
        insert = "INSERT INTO deliveries VALUES (?, ?) ON CONFLICT DO NOTHING"
        return bool(self._db.execute(insert, (key, to_text(moment))).rowcount)

    def _each_space(self, scopes: Scopes) -> str:
        own = self._caller.scopes
        return each(self._space(scope, name) for scope, name in scopes if (scope, name) in own(name))

    def _each_cleared(self) -> str:
        return each(level for level in Sensitivity if level.rank <= self._caller.ceiling.rank)
