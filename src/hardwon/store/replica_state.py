"""The state that only a replica has: its position in the server's feeds, and the uses that it has yet to report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from hardwon.store.transaction_part import EACH, TransactionPart, each

_IN_FEED_SCOPES = (
    f"(scope = 'user' AND scope_id = ? OR scope = 'project' AND scope_id IN {EACH} OR ? AND scope IN {EACH})"
)


class Feed(NamedTuple):
    """A set of records that a replica follows: those visible from a project, or one end user's own."""

    project: str
    end_user: str = ""


class FeedScopes(NamedTuple):
    """The scopes whose records one feed covers."""

    user: str = ""
    projects: Sequence[str] = ()
    has_wider: bool = False
    """Whether the feed also covers team, organization and global records."""


class ReplicaState(TransactionPart):
    def feeds(self) -> dict[Feed, str]:
        """Return each followed feed with its cursor, which is empty until the server has answered."""
        return {
            Feed(*feed): cursor for *feed, cursor in self._db.execute("SELECT project, end_user, cursor FROM feeds")
        }

    def cursor(self, feed: Feed) -> str | None:
        """Return a feed's cursor, or None if the feed is not followed."""
        row = self._db.execute("SELECT cursor FROM feeds WHERE project = ? AND end_user = ?", feed).fetchone()
        return row and str(row[0])

    def follow(self, feed: Feed, cursor: str | None = None) -> None:
        """Follow a feed and store its cursor. If `cursor` is None, keep the stored one."""
        self._db.execute(
            "INSERT INTO feeds VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET cursor = coalesce(?, cursor)",
            (*feed, cursor or "", cursor),
        )

    def leave(self, feed: Feed) -> None:
        """Stop following a feed."""
        self._db.execute("DELETE FROM feeds WHERE project = ? AND end_user = ?", feed)

    def among(self, feed_scopes: FeedScopes, ids: Iterable[str]) -> list[str]:
        """Return the ids among `ids` of the replica's records in a feed's scopes."""
        return self._select_ids(feed_scopes, f"id IN {EACH}", each(ids))

    def between(self, feed_scopes: FeedScopes, after: str = "", last: str | None = None) -> list[str]:
        """Return the ids of the replica's records in a feed's scopes, from after `after` up to and including `last`."""
        return self._select_ids(feed_scopes, "id > ? AND id <= ?", after, last or "\uffff")

    def everything(self) -> list[str]:
        """Return the ids of all the replica's records."""
        return [record for (record,) in self._db.execute("SELECT id FROM records")]

    def set_census(self, project: str, census: Mapping[str, int]) -> None:
        """Store the server's counts of a project's witnesses, by kind. A replica has no runs to count."""
        self._db.executemany("REPLACE INTO census VALUES (?, ?, ?)", [(project, *count) for count in census.items()])

    def set_merges(self, merges: Mapping[str, str]) -> None:
        """Replace the map of merged projects with the server's."""
        self._db.execute("DELETE FROM merged_projects")
        rows = [(self._caller.organization, *merge) for merge in merges.items()]
        self._db.executemany("INSERT INTO merged_projects VALUES (?, ?, ?)", rows)

    def forget_logs(self) -> None:
        """Clear the list of processed logs, so that each log is sent again."""
        self._db.execute("DELETE FROM logs")

    def drop_checkpoints(self, project: str | None = None) -> None:
        self._db.execute("DELETE FROM checkpoints WHERE project = coalesce(?, project)", (project,))

    @contextmanager
    def copying(self) -> Iterator[None]:
        """Keep the writes of this block, which copy from the server, out of the change log.

        A replica's change log then holds only the uses of records on this machine.
        """
        before = self._db.execute("SELECT coalesce(max(position), 0) FROM changes").fetchone()[0]
        yield
        self._db.execute("DELETE FROM changes WHERE position > ?", (before,))

    def uses(self, limit: int) -> dict[int, str]:
        """Return the ids of the records that were used on this machine, by the mark of their change log entry."""
        return dict(map(tuple, self._db.execute("SELECT mark, record FROM changes LIMIT ?", (limit,))))

    def drop_uses(self, marks: Iterable[int]) -> None:
        """Delete uses from the change log, by their marks."""
        self._db.execute(f"DELETE FROM changes WHERE mark IN {EACH}", (each(marks),))

    def _select_ids(self, feed_scopes: FeedScopes, condition: str, *values: object) -> list[str]:
        scopes = (
            feed_scopes.user,
            each(feed_scopes.projects),
            feed_scopes.has_wider,
            each(("team", "organization", "global")),
        )
        rows = self._db.execute(f"SELECT id FROM records WHERE {condition} AND {_IN_FEED_SCOPES}", (*values, *scopes))
        return [record for (record,) in rows]
