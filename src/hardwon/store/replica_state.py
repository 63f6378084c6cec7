"""What only a replica keeps: how far it has followed the server, and what it has yet to tell it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from hardwon.store.transaction_part import EACH, TransactionPart, each

_OF_FEED = f"(scope = 'user' AND scope_id = ? OR scope = 'project' AND scope_id IN {EACH} OR ? AND scope IN {EACH})"


class Feed(NamedTuple):
    """The records seen from a project; or, with an end user, those that are that person's own."""

    project: str
    end_user: str = ""


class FeedScopes(NamedTuple):
    """The scopes for which one feed answers."""

    user: str = ""
    projects: Sequence[str] = ()
    has_wider: bool = False
    """Those of teams, of the organization and of everybody."""


class ReplicaState(TransactionPart):
    def feeds(self) -> dict[Feed, str]:
        """Each with its cursor, which is empty until the server has answered."""
        return {
            Feed(*feed): cursor for *feed, cursor in self._db.execute("SELECT project, end_user, cursor FROM feeds")
        }

    def cursor(self, feed: Feed) -> str | None:
        row = self._db.execute("SELECT cursor FROM feeds WHERE project = ? AND end_user = ?", feed).fetchone()
        return row and str(row[0])

    def follow(self, feed: Feed, cursor: str | None = None) -> None:
        """Without a cursor, one that it has stays."""
        self._db.execute(
            "INSERT INTO feeds VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET cursor = coalesce(?, cursor)",
            (*feed, cursor or "", cursor),
        )

    def leave(self, feed: Feed) -> None:
        self._db.execute("DELETE FROM feeds WHERE project = ? AND end_user = ?", feed)

    def among(self, holdings: FeedScopes, ids: Iterable[str]) -> list[str]:
        return self._held(holdings, f"id IN {EACH}", each(ids))

    def between(self, holdings: FeedScopes, after: str = "", last: str | None = None) -> list[str]:
        return self._held(holdings, "id > ? AND id <= ?", after, last or "\uffff")

    def everything(self) -> list[str]:
        return [record for (record,) in self._db.execute("SELECT id FROM records")]

    def set_census(self, project: str, census: Mapping[str, int]) -> None:
        self._db.executemany("REPLACE INTO census VALUES (?, ?, ?)", [(project, *count) for count in census.items()])

    def set_merges(self, merges: Mapping[str, str]) -> None:
        self._db.execute("DELETE FROM merged_projects")
        rows = [(self._caller.organization, *merge) for merge in merges.items()]
        self._db.executemany("INSERT INTO merged_projects VALUES (?, ?, ?)", rows)

    def forget_logs(self) -> None:
        """So that each is sent again."""
        self._db.execute("DELETE FROM logs")

    def drop_checkpoints(self, project: str | None = None) -> None:
        self._db.execute("DELETE FROM checkpoints WHERE project = coalesce(?, project)", (project,))

    @contextmanager
    def copying(self) -> Iterator[None]:
        """What is written meanwhile comes from the server. The log of changes thus holds only uses on this machine."""
        before = self._db.execute("SELECT coalesce(max(position), 0) FROM changes").fetchone()[0]
        yield
        self._db.execute("DELETE FROM changes WHERE position > ?", (before,))

    def uses(self, limit: int) -> dict[int, str]:
        """The ids of the records that were used here, each under a mark."""
        return dict(map(tuple, self._db.execute("SELECT mark, record FROM changes LIMIT ?", (limit,))))

    def drop_uses(self, marks: Iterable[int]) -> None:
        self._db.execute(f"DELETE FROM changes WHERE mark IN {EACH}", (each(marks),))

    def _held(self, holdings: FeedScopes, condition: str, *values: object) -> list[str]:
        scopes = holdings.user, each(holdings.projects), holdings.has_wider, each(("team", "organization", "global"))
        rows = self._db.execute(f"SELECT id FROM records WHERE {condition} AND {_OF_FEED}", (*values, *scopes))
        return [record for (record,) in rows]
