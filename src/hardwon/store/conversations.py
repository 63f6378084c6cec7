"""What agents were told in each conversation, and which files they have had in hand."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from hardwon.core.briefing import Freshness
from hardwon.core.briefing_log import Moment, Told, Trigger
from hardwon.core.caller import Role
from hardwon.core.hashing import digest
from hardwon.core.kinds import KINDS
from hardwon.core.record import Kind, Sensitivity
from hardwon.store.connection import UNLESS_GOING, side_write_lock, write_lock
from hardwon.store.transaction_part import EACH, Row, TransactionPart, as_key, each, to_json, to_text

# A quarter's worth, for statistics. The number bounds an organization's log at some tens of megabytes.
_KEPT_FOR = timedelta(days=90)
_MAX_MOMENTS = 100_000
# Counting them takes a while, so it is done this many times while the log fills once.
_COUNTS = 100


class Thread(NamedTuple):
    """One context window: the main line of a conversation, or a subagent."""

    project: str
    conversation: str
    name: str = ""
    agent: str = ""
    place: str = ""
    """A digest of the folder that it works in."""


class ToldSoFar(NamedTuple):
    """What a thread has been told since its context was last emptied."""

    records: frozenset[str]
    tokens: int
    has_begun: bool
    """It has had a request, and so the standing set."""


class ConversationLog(TransactionPart):
    def told_so_far(self, thread: Thread) -> ToldSoFar:
        mine = "thread = ? AND is_in_context"
        key = (self._key(thread),)
        records = self._db.execute(f"SELECT record FROM told JOIN moments ON id = moment WHERE {mine}", key)
        tokens = self._db.execute(f"SELECT coalesce(sum(tokens), 0) FROM moments WHERE {mine}", key).fetchone()[0]
        begun = f"SELECT 1 FROM moments WHERE {mine} AND trigger IN ('{Trigger.REQUEST}', '{Trigger.RESUME}') LIMIT 1"
        told = frozenset(record for (record,) in records)
        return ToldSoFar(told, tokens, bool(self._db.execute(begun, key).fetchone()))

    def opened(self, thread: Thread) -> set[str]:
        rows = self._db.execute("SELECT artifact FROM in_hand WHERE thread = ? AND is_opened", (self._key(thread),))
        return {artifact for (artifact,) in rows}

    def moves(self, thread: Thread) -> list[tuple[str, bool]]:
        """Its latest steps, each as a hash and whether it failed."""
        row = self._db.execute("SELECT moves FROM threads WHERE id = ?", (self._key(thread),)).fetchone()
        return [(mark, failed) for mark, failed in json.loads(row[0])] if row else []

    def set_moves(self, thread: Thread, moves: Iterable[tuple[str, bool]]) -> None:
        self._db.execute("UPDATE threads SET moves = ? WHERE id = ?", (to_json(list(moves)), self._key(thread)))

    def last_request(self, thread: Thread) -> str:
        query = "SELECT subject FROM moments WHERE thread = ? AND trigger = ? ORDER BY id DESC LIMIT 1"
        row = self._db.execute(query, (self._key(thread), Trigger.REQUEST)).fetchone()
        return row[0] if row else ""

    def anchors_among(self, project: str, anchors: Iterable[str]) -> set[str]:
        """Those under which any record is filed. Only of such files is it noted that they were in hand."""
        keys = {as_key(anchor): anchor for anchor in anchors}
        rows = self._db.execute(
            f"SELECT anchor FROM anchors WHERE space IN {EACH} AND anchor IN {EACH}",
            (each(self._spaces(project)), each(keys)),
        )
        return {keys[key] for (key,) in rows}

    def project_at(self, conversation: str, place: str) -> str | None:
        """The project that a place was last found to be in, during a conversation."""
        threads = self._threads(conversation, "updated DESC")
        return next((thread.project for thread in threads if thread.place == place), None)

    def beginning(self, conversation: str) -> Thread | None:
        """Where a conversation began. Its log may not tell, and the folder may be gone."""
        return next(iter(self._threads(conversation, "started")), None)

    def enter(self, thread: Thread, now: datetime) -> None:
        """Notes that a thread is going on. A new one makes room by dropping what has grown old."""
        caller, key = self._caller, self._key(thread)
        caller.require(Role.READER, thread.project)
        update = "UPDATE threads SET updated = ?, place = ? WHERE id = ?"
        if not self._db.execute(update, (to_text(now), thread.place, key)).rowcount:
            self._tidy("DELETE FROM threads WHERE organization = ? AND updated < ?", to_text(now - _KEPT_FOR))
            runs = digest(caller.organization, thread.project, thread.conversation)
            self._db.execute(
                "INSERT INTO threads (id, organization, user_name, project, conversation, name, agent, place, runs,"
                " started, updated) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (key, caller.organization, caller.user, *thread, runs, to_text(now), to_text(now)),
            )

    def note_touched(self, thread: Thread, names: Mapping[str, bool], now: datetime) -> None:
        """Notes files, and cues that fired, so that the step hook need not look them up again.

        Each comes with whether it was opened, and not merely listed by a search.
        """
        self._db.executemany(
            "INSERT INTO in_hand VALUES (?, ?, ?, ?) ON CONFLICT (thread, artifact)"
            " DO UPDATE SET is_opened = (in_hand.is_opened OR excluded.is_opened), time = excluded.time",
            [(self._key(thread), as_key(name), is_opened, to_text(now)) for name, is_opened in names.items()],
        )

    def log(self, thread: Thread, moment: Moment) -> None:
        names = ("trigger", "subject", "call", "tokens", "omitted", "holdout", "is_withheld")
        columns = {name: getattr(moment, name) for name in names}
        columns.update(thread=self._key(thread), time=to_text(moment.time))
        insert = f"INSERT INTO moments ({', '.join(columns)}) VALUES (:{', :'.join(columns)}) RETURNING id"
        number = self._db.execute(insert, columns).fetchone()[0]
        # A record may have been forgotten since it was found.
        self._db.executemany(
            "INSERT INTO told SELECT ?, ?, id, ?, ?, ?, ?, ?, CASE WHEN ? THEN advice ELSE '{}' END"
            f" FROM records WHERE id = ? {UNLESS_GOING}",
            [
                (number, place, *told[1:], bool(told.text) and KINDS[told.kind].is_directive, told.record)
                for place, told in enumerate(moment.told)
            ],
        )
        if number > _MAX_MOMENTS and number % max(_MAX_MOMENTS // _COUNTS, 1) == 0:
            ours = "thread IN (SELECT id FROM threads WHERE organization = ?1)"
            latest_to_go = f"SELECT id FROM moments WHERE {ours} ORDER BY id DESC LIMIT 1 OFFSET ?2"
            self._tidy(f"DELETE FROM moments WHERE {ours} AND id <= ({latest_to_go})", _MAX_MOMENTS)

    def empty_context(self, thread: Thread) -> None:
        key = (self._key(thread),)
        self._db.execute("UPDATE moments SET is_in_context = FALSE WHERE thread = ?", key)
        self._db.execute("DELETE FROM in_hand WHERE thread = ?", key)

    def moments(
        self, project: str | None = None, *, conversation: str = "", since: datetime | None = None
    ) -> list[Moment]:
        """Oldest first. An administrator is given everybody's."""
        condition = "project = coalesce(?, project) AND ? IN ('', conversation) AND time >= ?"
        values = (project, conversation, to_text(since) or "")
        reach, reach_values = self._reach()
        source = f"moments JOIN threads ON threads.id = thread WHERE {condition} AND {reach}"
        told: dict[int, list[Told]] = {}
        rows = self._db.execute(
            f"SELECT told.* FROM told JOIN records ON records.id = record WHERE sensitivity IN {EACH}"
            f" AND moment IN (SELECT moments.id FROM {source}) ORDER BY moment, place",
            (each(level for level in Sensitivity if level.rank <= self._caller.ceiling.rank), *values, *reach_values),
        )
        for row in rows:
            told.setdefault(row["moment"], []).append(_told(row))
        rows = self._db.execute(
            f"SELECT moments.*, user_name, project, conversation, name, agent FROM {source} ORDER BY moments.id",
            (*values, *reach_values),
        )
        return [_moment(row, told.get(row["id"], [])) for row in rows]

    def advice_told(self, moment: Moment) -> dict[str, dict[str, Any]]:
        """The advice of the pitfalls and commands of a moment that the caller has been given, as it was then."""
        rows = self._db.execute(
            "SELECT record, advice FROM threads JOIN moments ON threads.id = thread JOIN told ON moments.id = moment"
            " WHERE conversation = ? AND organization = ? AND name = ? AND time = ? AND advice != '{}'",
            (moment.conversation, self._caller.organization, moment.thread, to_text(moment.time)),
        )
        return {record: json.loads(advice) for record, advice in rows}

    def names(self, project: str | None = None, *, user: str | None = None) -> list[str]:
        """The conversations in which something was looked up, the latest first."""
        reach, values = self._reach()
        rows = self._db.execute(
            "SELECT conversation FROM threads JOIN moments ON threads.id = thread"
            f" WHERE project = coalesce(?, project) AND user_name = coalesce(?, user_name) AND {reach}"
            " GROUP BY conversation ORDER BY max(moments.id) DESC",
            (project, user, *values),
        )
        return [name for (name,) in rows]

    def remove(self, *, project: str | None = None, user: str | None = None, runs: Iterable[str] = ()) -> None:
        """Those of a project, those of a user, and those that stored runs give as their `conversation`.

        A run may give any name, so by way of runs a writer reaches only their own.
        """
        caller = self._caller
        caller.require(Role.WRITER)
        self._db.hold(side_write_lock(caller.organization))
        self._db.execute(
            "DELETE FROM threads WHERE organization = ?"
            f" AND (project = ? OR user_name = ? OR (runs IN {EACH} AND (? OR user_name = ?)))",
            (caller.organization, project, user, each(runs), caller.is_at_least(Role.REVIEWER), caller.user),
        )

    def drop_text(self, projects: Iterable[str] | None, users: Iterable[str] = ()) -> None:
        """Keeps only ids and numbers, since any of the words may quote what is forgotten.

        That is in some projects or in all, and wherever some users were.
        """
        self._caller.require(Role.WRITER)
        self._db.hold(side_write_lock(self._caller.organization))
        chosen = f"organization = ? AND (? OR project IN {EACH} OR user_name IN {EACH})"
        threads = f"thread IN (SELECT id FROM threads WHERE {chosen})"
        values = (self._caller.organization, projects is None, each(projects or ()), each(users))
        moments = f"moment IN (SELECT id FROM moments WHERE {threads})"
        self._db.execute(f"UPDATE told SET text = '', advice = '{{}}' WHERE {moments}", values)
        self._db.execute(f"UPDATE moments SET subject = '' WHERE {threads}", values)
        self._db.execute(f"DELETE FROM in_hand WHERE {threads}", values)

    def move(self, old: str, new: str) -> None:
        """To another project. One that is still going on starts there with nothing told."""
        self._caller.require(Role.ADMIN, old)
        self._db.hold(side_write_lock(self._caller.organization))
        query = "UPDATE threads SET project = ? WHERE organization = ? AND project = ?"
        self._db.execute(query, (new, self._caller.organization, old))

    def _tidy(self, statement: str, bound: object) -> None:
        """Left for next time during a `write`, which may be deleting the same rows."""
        if self._db.try_hold(write_lock(self._caller.organization)):
            self._db.execute(statement, (self._caller.organization, bound))

    def _threads(self, conversation: str, order: str) -> list[Thread]:
        rows = self._db.execute(
            f"SELECT {', '.join(Thread._fields)} FROM threads"
            f" WHERE conversation = ? AND +organization = ? AND user_name = ? ORDER BY {order}",
            (conversation, self._caller.organization, self._caller.user),
        )
        return [Thread(*row) for row in rows if self._caller.may_enter(row["project"])]

    def _key(self, thread: Thread) -> str:
        return digest(self._caller.organization, self._caller.user, thread.project, thread.conversation, thread.name)

    def _reach(self) -> tuple[str, tuple[object, ...]]:
        caller = self._caller
        people = (caller.organization, caller.role is Role.ADMIN, caller.user)
        projects = (caller.projects is None, each(caller.projects or ()))
        return f"organization = ? AND (? OR user_name = ?) AND (? OR project IN {EACH})", (*people, *projects)


def _told(row: Row) -> Told:
    kind, freshness = Kind(row["kind"]), Freshness(row["freshness"])
    return Told(row["record"], kind, row["reason"], freshness, row["text"], bool(row["is_repeat"]))


def _moment(row: Row, told: list[Told]) -> Moment:
    plain = ("project", "conversation", "agent", "subject", "call", "tokens", "omitted", "holdout")
    return Moment(
        **{name: row[name] for name in plain},
        time=datetime.fromisoformat(row["time"]),
        user=row["user_name"],
        thread=row["name"],
        trigger=Trigger(row["trigger"]),
        is_withheld=bool(row["is_withheld"]),
        told=told,
    )
