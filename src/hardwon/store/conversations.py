"""The conversation log: which records each agent was given, and which files it has already seen."""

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
from hardwon.store.connection import SKIP_DELETING, side_write_lock, write_lock
from hardwon.store.transaction_part import EACH, Row, TransactionPart, as_key, each, to_json, to_text

# Three months are kept for statistics. The cap on moments limits an organization's log to some tens of megabytes.
_THREAD_RETENTION = timedelta(days=90)
_MAX_MOMENTS = 100_000
# Counting moments is slow, so the cap is checked only this many times per `_MAX_MOMENTS` insertions.
_CAP_CHECKS = 100


class Thread(NamedTuple):
    """One context window: the main line of a conversation, or a subagent."""

    project: str
    conversation: str
    name: str = ""
    agent: str = ""
    place: str = ""
    """A digest of the thread's working directory."""


class ToldSoFar(NamedTuple):
    """The records that a thread was given since its context was last emptied, and their size in tokens."""

    records: frozenset[str]
    tokens: int
    has_begun: bool
    """Whether the thread has had a request, and so was already given the records for the start of a conversation."""


class ConversationLog(TransactionPart):
    """The threads of conversations and their moments. A moment is one look-up, with the records that it returned."""

    def told_so_far(self, thread: Thread) -> ToldSoFar:
        in_context = "thread = ? AND is_in_context"
        key = (self._key(thread),)
        records = self._db.execute(f"SELECT record FROM told JOIN moments ON id = moment WHERE {in_context}", key)
        tokens = self._db.execute(f"SELECT coalesce(sum(tokens), 0) FROM moments WHERE {in_context}", key).fetchone()[0]
        begun = (
            f"SELECT 1 FROM moments WHERE {in_context} AND trigger IN ('{Trigger.REQUEST}', '{Trigger.RESUME}') LIMIT 1"
        )
        told = frozenset(record for (record,) in records)
        return ToldSoFar(told, tokens, bool(self._db.execute(begun, key).fetchone()))

    def opened(self, thread: Thread) -> set[str]:
        """Return the names that `note_touched` recorded as opened in a thread."""
        rows = self._db.execute("SELECT artifact FROM in_hand WHERE thread = ? AND is_opened", (self._key(thread),))
        return {artifact for (artifact,) in rows}

    def moves(self, thread: Thread) -> list[tuple[str, bool]]:
        """Return a thread's latest steps, each as a hash and whether it failed."""
        row = self._db.execute("SELECT moves FROM threads WHERE id = ?", (self._key(thread),)).fetchone()
        return [(step_hash, failed) for step_hash, failed in json.loads(row[0])] if row else []

    def set_moves(self, thread: Thread, moves: Iterable[tuple[str, bool]]) -> None:
        self._db.execute("UPDATE threads SET moves = ? WHERE id = ?", (to_json(list(moves)), self._key(thread)))

    def last_request(self, thread: Thread) -> str:
        """Return the text of a thread's latest request, or "" if there is none."""
        query = "SELECT subject FROM moments WHERE thread = ? AND trigger = ? ORDER BY id DESC LIMIT 1"
        row = self._db.execute(query, (self._key(thread), Trigger.REQUEST)).fetchone()
        return row[0] if row else ""

    def anchors_among(self, project: str, anchors: Iterable[str]) -> set[str]:
        """Return the anchors under which some record is indexed.

        Only files with such an anchor are recorded as seen.
        """
        keys = {as_key(anchor): anchor for anchor in anchors}
        rows = self._db.execute(
            f"SELECT anchor FROM anchors WHERE space IN {EACH} AND anchor IN {EACH}",
            (each(self._spaces(project)), each(keys)),
        )
        return {keys[key] for (key,) in rows}

    def project_at(self, conversation: str, place: str) -> str | None:
        """Return the project that a working directory last belonged to in a conversation. `place` is its digest."""
        threads = self._threads(conversation, "updated DESC")
        return next((thread.project for thread in threads if thread.place == place), None)

    def beginning(self, conversation: str) -> Thread | None:
        """Return a conversation's first thread, which says in which project it began.

        The agent's log may not say so, and the folder may no longer exist.
        """
        return next(iter(self._threads(conversation, "started")), None)

    def enter(self, thread: Thread, now: datetime) -> None:
        """Create a thread, or update its time and place. Creating one also deletes expired threads."""
        caller, key = self._caller, self._key(thread)
        caller.require(Role.READER, thread.project)
        update = "UPDATE threads SET updated = ?, place = ? WHERE id = ?"
        if not self._db.execute(update, (to_text(now), thread.place, key)).rowcount:
            self._prune("DELETE FROM threads WHERE organization = ? AND updated < ?", to_text(now - _THREAD_RETENTION))
            runs = digest(caller.organization, thread.project, thread.conversation)
            self._db.execute(
                "INSERT INTO threads (id, organization, user_name, project, conversation, name, agent, place, runs,"
                " started, updated) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (key, caller.organization, caller.user, *thread, runs, to_text(now), to_text(now)),
            )

    def note_touched(self, thread: Thread, names: Mapping[str, bool], now: datetime) -> None:
        """Record the files that a thread has seen and the cues that fired, so that the step hook can skip them.

        `names` maps each to whether it was opened, as opposed to only listed by a search.
        """
        self._db.executemany(
            "INSERT INTO in_hand VALUES (?, ?, ?, ?) ON CONFLICT (thread, artifact)"
            " DO UPDATE SET is_opened = (in_hand.is_opened OR excluded.is_opened), time = excluded.time",
            [(self._key(thread), as_key(name), is_opened, to_text(now)) for name, is_opened in names.items()],
        )

    def log(self, thread: Thread, moment: Moment) -> None:
        """Add a moment and the records that it gave. Delete the oldest moments when there are too many."""
        names = ("trigger", "subject", "call", "tokens", "omitted", "holdout", "is_withheld")
        columns = {name: getattr(moment, name) for name in names}
        columns.update(thread=self._key(thread), time=to_text(moment.time))
        insert = f"INSERT INTO moments ({', '.join(columns)}) VALUES (:{', :'.join(columns)}) RETURNING id"
        moment_id = self._db.execute(insert, columns).fetchone()[0]
        # Selecting from `records` skips any record that was forgotten after the look-up found it.
        self._db.executemany(
            "INSERT INTO told SELECT ?, ?, id, ?, ?, ?, ?, ?, CASE WHEN ? THEN advice ELSE '{}' END"
            f" FROM records WHERE id = ? {SKIP_DELETING}",
            [
                (moment_id, position, *told[1:], bool(told.text) and KINDS[told.kind].is_directive, told.record)
                for position, told in enumerate(moment.told)
            ],
        )
        if moment_id > _MAX_MOMENTS and moment_id % max(_MAX_MOMENTS // _CAP_CHECKS, 1) == 0:
            in_organization = "thread IN (SELECT id FROM threads WHERE organization = ?1)"
            newest_to_delete = f"SELECT id FROM moments WHERE {in_organization} ORDER BY id DESC LIMIT 1 OFFSET ?2"
            self._prune(f"DELETE FROM moments WHERE {in_organization} AND id <= ({newest_to_delete})", _MAX_MOMENTS)

    def empty_context(self, thread: Thread) -> None:
        """Record that a thread's context was emptied, so that it may be given the same records again."""
        key = (self._key(thread),)
        self._db.execute("UPDATE moments SET is_in_context = FALSE WHERE thread = ?", key)
        self._db.execute("DELETE FROM in_hand WHERE thread = ?", key)

    def moments(
        self, project: str | None = None, *, conversation: str = "", since: datetime | None = None
    ) -> list[Moment]:
        """Return the caller's moments, or every user's for an administrator, oldest first."""
        condition = "project = coalesce(?, project) AND ? IN ('', conversation) AND time >= ?"
        values = (project, conversation, to_text(since) or "")
        access, access_values = self._access_filter()
        source = f"moments JOIN threads ON threads.id = thread WHERE {condition} AND {access}"
        told: dict[int, list[Told]] = {}
        rows = self._db.execute(
            f"SELECT told.* FROM told JOIN records ON records.id = record WHERE sensitivity IN {EACH}"
            f" AND moment IN (SELECT moments.id FROM {source}) ORDER BY moment, place",
            (each(level for level in Sensitivity if level.rank <= self._caller.ceiling.rank), *values, *access_values),
        )
        for row in rows:
            told.setdefault(row["moment"], []).append(_told_from_row(row))
        rows = self._db.execute(
            f"SELECT moments.*, user_name, project, conversation, name, agent FROM {source} ORDER BY moments.id",
            (*values, *access_values),
        )
        return [_moment_from_row(row, told.get(row["id"], [])) for row in rows]

    def advice_told(self, moment: Moment) -> dict[str, dict[str, Any]]:
        """Return the advice of a moment's pitfalls and commands as it was at that time, by record id.

        This does not check that the caller may see the moment.
        """
        rows = self._db.execute(
            "SELECT record, advice FROM threads JOIN moments ON threads.id = thread JOIN told ON moments.id = moment"
            " WHERE conversation = ? AND organization = ? AND name = ? AND time = ? AND advice != '{}'",
            (moment.conversation, self._caller.organization, moment.thread, to_text(moment.time)),
        )
        return {record: json.loads(advice) for record, advice in rows}

    def names(self, project: str | None = None, *, user: str | None = None) -> list[str]:
        """Return the names of the conversations that had a look-up, most recent first."""
        access, values = self._access_filter()
        rows = self._db.execute(
            "SELECT conversation FROM threads JOIN moments ON threads.id = thread"
            f" WHERE project = coalesce(?, project) AND user_name = coalesce(?, user_name) AND {access}"
            " GROUP BY conversation ORDER BY max(moments.id) DESC",
            (project, user, *values),
        )
        return [name for (name,) in rows]

    def remove(self, *, project: str | None = None, user: str | None = None, runs: Iterable[str] = ()) -> None:
        """Delete the threads of a project, of a user, and of the conversations in `runs`.

        `runs` holds the `conversation` values of stored runs. A run can claim any conversation, so through `runs` a
        caller below the reviewer role deletes only their own threads.
        """
        caller = self._caller
        caller.require(Role.WRITER)
        self._db.acquire_lock(side_write_lock(caller.organization))
        self._db.execute(
            "DELETE FROM threads WHERE organization = ?"
            f" AND (project = ? OR user_name = ? OR (runs IN {EACH} AND (? OR user_name = ?)))",
            (caller.organization, project, user, each(runs), caller.is_at_least(Role.REVIEWER), caller.user),
        )

    def drop_text(self, projects: Iterable[str] | None, users: Iterable[str] = ()) -> None:
        """Erase the logged text and keep only ids and numbers, since any of the text may quote what was forgotten.

        This applies to the threads in `projects` (None means all), and to the threads of `users` in any project.
        """
        self._caller.require(Role.WRITER)
        self._db.acquire_lock(side_write_lock(self._caller.organization))
        chosen = f"organization = ? AND (? OR project IN {EACH} OR user_name IN {EACH})"
        threads = f"thread IN (SELECT id FROM threads WHERE {chosen})"
        values = (self._caller.organization, projects is None, each(projects or ()), each(users))
        moments = f"moment IN (SELECT id FROM moments WHERE {threads})"
        self._db.execute(f"UPDATE told SET text = '', advice = '{{}}' WHERE {moments}", values)
        self._db.execute(f"UPDATE moments SET subject = '' WHERE {threads}", values)
        self._db.execute(f"DELETE FROM in_hand WHERE {threads}", values)

    def move(self, old: str, new: str) -> None:
        """Move a project's threads to another project. A thread that is still running starts afresh there."""
        self._caller.require(Role.ADMIN, old)
        self._db.acquire_lock(side_write_lock(self._caller.organization))
        query = "UPDATE threads SET project = ? WHERE organization = ? AND project = ?"
        self._db.execute(query, (new, self._caller.organization, old))

    def _prune(self, statement: str, bound: object) -> None:
        """Run a DELETE of old rows, unless a `write` is under way, which may be deleting the same rows."""
        if self._db.try_acquire_lock(write_lock(self._caller.organization)):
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

    def _access_filter(self) -> tuple[str, tuple[object, ...]]:
        """Return the SQL condition that selects the threads that the caller may see, and its values."""
        caller = self._caller
        people = (caller.organization, caller.role is Role.ADMIN, caller.user)
        projects = (caller.projects is None, each(caller.projects or ()))
        return f"organization = ? AND (? OR user_name = ?) AND (? OR project IN {EACH})", (*people, *projects)


def _told_from_row(row: Row) -> Told:
    kind, freshness = Kind(row["kind"]), Freshness(row["freshness"])
    return Told(row["record"], kind, row["reason"], freshness, row["text"], bool(row["is_repeat"]))


def _moment_from_row(row: Row, told: list[Told]) -> Moment:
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
