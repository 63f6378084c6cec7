"""Stored runs. Agents delete their logs, and every record must stay traceable."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

from hardwon.core.caller import Role
from hardwon.core.errors import AccessError, StoreError
from hardwon.core.hashing import SHORTEST_PREFIX, digest
from hardwon.core.record import Kind, Scope, Sensitivity
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.core.times import now
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_text, to_time

if TYPE_CHECKING:
    from hardwon.store.s3_bucket import Bucket

# As much of a task as is searched. The embedding model reads about half of it.
TASK_LENGTH = 2000
_IN_ORDER = "ORDER BY started NULLS FIRST, arrival"


@dataclass(frozen=True, slots=True)
class StoredRun:
    run: Run
    origin: str
    """The id that its log gave it."""
    owner: str
    witness: str
    log: str = ""
    """Where it was read from."""
    is_scrubbed: bool = False
    """Forgotten text was taken out of it, which reading its log again must not put back."""


class DamagedRunError(StoreError):
    """The stored bytes of one run cannot be read. The rest of the store may be sound."""


# Some hundreds of conversations.
_LATEST_RUNS = 2000


@dataclass(frozen=True, slots=True)
class ListedRun:
    """What a list shows of a run, which needs none of its steps."""

    id: str
    project: str
    owner: str
    task: str
    """Its beginning."""
    outcome: Outcome
    time: datetime | None
    """When it started, or else when it was stored."""


class RunTable(TransactionPart):
    bucket: "Bucket | None" = None
    """Holds the bodies that the database no longer does."""
    have_changed = False
    """A body was written or removed in this transaction."""

    def put(self, stored: StoredRun, since: datetime | None = None) -> None:
        """Adds a run, or replaces the one with its id. Another store may have held it `since` some time."""
        from hardwon.store.search import SearchIndex  # Recall reads runs, and has no time to load this.

        run = stored.run
        self._caller.require(Role.WRITER, run.project)
        self._require_lock(Scope.PROJECT, run.project)
        held = self._db.execute("SELECT organization, project FROM runs WHERE id = ?", (run.id,)).fetchone()
        if held and not (held["organization"] == self._caller.organization and self._caller.may_enter(held["project"])):
            raise AccessError(f"The id {run.id} belongs to a run that is out of {self._caller.user}'s reach.")
        if held:
            self._require_lock(Scope.PROJECT, held["project"])
        columns = {
            "id": run.id,
            "organization": self._caller.organization,
            "owner": stored.owner,
            "project": run.project,
            "origin": stored.origin,
            "conversation": run.conversation,
            "instance": run.instance,
            "witness": stored.witness,
            "task": run.task[:TASK_LENGTH],
            "outcome": run.outcome,
            "outcome_source": run.outcome_source,
            "environment": run.environment or run.cwd,
            "machine": run.machine,
            "person": run.person,
            "started": to_text(run.started),
            "log": stored.log,
            "is_scrubbed": stored.is_scrubbed,
            "size": run.size,
            "has_steps": bool(run.steps) and not run.is_commit,
            "stored": to_text(min(since or now(), now())),
        }
        updates = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in ("id", "owner", "stored"))
        self._db.execute(
            f"INSERT INTO runs ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"
            f" ON CONFLICT (id) DO UPDATE SET {updates}",
            columns,
        )
        self._db.execute(
            "INSERT INTO run_bodies VALUES (?, ?) ON CONFLICT (run) DO UPDATE SET body = excluded.body",
            (run.id, _pack(run)),
        )
        SearchIndex(self._db, self._caller).put_run(run)
        self.have_changed = True
        calls = [(self._call_key(run.project, step.id), run.id) for step in run.steps if step.id]
        self._db.executemany("INSERT INTO calls VALUES (?, ?) ON CONFLICT DO NOTHING", calls)

    def set_outcome(self, run: Run, outcome: Outcome, source: OutcomeSource) -> None:
        self._caller.require(Role.WRITER, run.project)
        self._require_lock(Scope.PROJECT, run.project)
        self._db.execute(
            "UPDATE runs SET outcome = ?, outcome_source = ? WHERE id = ? AND +organization = ?",
            (outcome, source, run.id, self._caller.organization),
        )

    def remove(self, run: Run) -> None:
        self._caller.require(Role.WRITER, run.project)
        self._require_organization_lock()
        ours = run.id, self._caller.organization
        if self._db.execute("DELETE FROM runs WHERE id = ? AND +organization = ?", ours).rowcount:
            self._db.execute("INSERT INTO discarded_runs VALUES (?, ?) ON CONFLICT DO NOTHING", ours)
            self.have_changed = True

    def drop(self, ids: Iterable[str]) -> None:
        """Like `remove`, for runs that need not be loaded first."""
        self._caller.require(Role.ADMIN)
        self._require_organization_lock()
        ours, values = f"id IN {EACH} AND +organization = ?", (each(ids), self._caller.organization)
        # A store without a bucket would gather these rows for ever.
        self._db.execute(
            "INSERT INTO discarded_runs SELECT id, organization FROM runs JOIN run_bodies ON run = id"
            f" WHERE {ours} AND (? OR body IS NULL) ON CONFLICT DO NOTHING",
            (*values, self.bucket is not None),
        )
        self.have_changed |= self._db.execute(f"DELETE FROM runs WHERE {ours}", values).rowcount > 0

    def since(self, run_id: str) -> datetime | None:
        """When a run that the caller has been given was first stored."""
        return to_time(self._db.execute("SELECT stored FROM runs WHERE id = ?", (run_id,)).fetchone()[0])

    def has(self, run_id: str) -> bool:
        query = "SELECT 1 FROM runs WHERE id = ? AND +organization = ?"
        return self._db.execute(query, (run_id, self._caller.organization)).fetchone() is not None

    def ids(self, *, project: str | None = None, owner: str | None = None) -> list[str]:
        rows = self._db.execute(
            "SELECT id, project FROM runs WHERE organization = ? AND project = coalesce(?, project)"
            " AND owner = coalesce(?, owner) ORDER BY arrival",
            (self._caller.organization, project, owner),
        )
        return [run_id for run_id, its_project in rows if self._may_read(its_project)]

    def get(self, run_id: str) -> StoredRun | None:
        return next(iter(self._select("id = ?", run_id)), None)

    def named(self, name: str) -> list[StoredRun]:
        """The runs that their caller, log or benchmark named so, or else those whose id begins with the name."""
        found = self._select("organization = ? AND (origin = ? OR instance = ?)", self._caller.organization, name, name)
        if found or len(name) < SHORTEST_PREFIX:
            return found
        return self._select("id >= ? AND id < ?", name, name + "\uffff")

    def conversation(self, conversation: str) -> list[Run]:
        return [stored.run for stored in self._select("conversation = ?", conversation)]

    def sizes(self, conversation: str) -> dict[str, int]:
        """Of the runs that `conversation` gives, by id and in its order, without loading them."""
        rows = self._db.execute(
            f"SELECT id, size, project FROM runs WHERE conversation = ? AND +organization = ? {_IN_ORDER}",
            (conversation, self._caller.organization),
        )
        return {run_id: size for run_id, size, project in rows if self._may_read(project)}

    def each(self, ids: Iterable[str]) -> list[Run]:
        return [stored.run for stored in self._select(f"id IN {EACH}", each(ids))]

    def intact(self, ids: Collection[str]) -> list[Run]:
        """Like `each`, but without those that are damaged. A rebuild and `doctor` report them."""
        try:
            return self.each(ids)
        except DamagedRunError:
            return self.each([run_id for run_id in ids if self.intact([run_id])]) if len(ids) > 1 else []

    def projects_of(self, origin: str) -> list[str]:
        """The projects that hold the run to which its log gives this id."""
        rows = self._db.execute(
            "SELECT project FROM runs WHERE +organization = ? AND origin = ? ORDER BY arrival",
            (self._caller.organization, origin),
        )
        return [project for (project,) in rows if self._caller.may_enter(project)]

    def holders(self, project: str, call_ids: Iterable[str]) -> dict[str, str]:
        """The stored run that holds each of these calls, for those that are stored."""
        keys = {self._call_key(project, call_id): call_id for call_id in call_ids}
        rows = self._db.execute(f"SELECT id, run FROM calls WHERE id IN {EACH}", (each(keys),))
        return {keys[key]: run for key, run in rows}

    def witnesses(self, project: str, *, with_steps: bool = False, enough: int = 2**31 - 1) -> int:
        """How many independent tasks a project has seen; or only those in which an agent took steps.

        Counting may stop at `enough`.
        """
        number: int = self._db.execute(
            "SELECT count(*) + coalesce((SELECT witnesses FROM census WHERE project = ?2 AND kind = ?4), 0) FROM"
            " (SELECT DISTINCT witness FROM runs WHERE organization = ?1 AND project = ?2 AND (has_steps OR NOT ?3)"
            " LIMIT ?5) AS seen",
            (self._caller.organization, project, with_steps, Kind.TRAJECTORY if with_steps else "", enough),
        ).fetchone()[0]
        return number if self._caller.may_enter(project) else 0

    def latest_conversations(self, project: str) -> list[datetime]:
        """When each of a project's latest conversations was last given a task, the newest first."""
        rows = self._db.execute(
            "SELECT max(started) FROM (SELECT witness, started FROM runs WHERE organization = ? AND project = ?"
            " AND started IS NOT NULL AND has_steps ORDER BY started DESC LIMIT ?) AS latest"
            " GROUP BY witness ORDER BY 1 DESC",
            (self._caller.organization, project, _LATEST_RUNS),
        )
        return [datetime.fromisoformat(time) for (time,) in rows] if self._caller.may_enter(project) else []

    def projects(self) -> dict[str, int]:
        """Each project with its number of runs."""
        rows = self._db.execute(
            "SELECT project, count(*) FROM runs WHERE organization = ? GROUP BY project ORDER BY project",
            (self._caller.organization,),
        )
        return {project: runs for project, runs in rows if self._caller.may_enter(project)}

    def visible(self) -> dict[str, int]:
        """Each project with the number of its runs that the caller may open."""
        counts: Counter[str] = Counter()
        for project, _, runs in self._visible_groups():
            counts[project] += runs
        return dict(counts)

    def latest(self, project: str | None, limit: int, offset: int) -> list[ListedRun]:
        """A page of the runs that the caller may open, in one project or in all."""
        groups = [group for group in self._visible_groups() if project in (None, group[0])]
        rows = self._db.execute(
            "SELECT id, project, owner, task, outcome, coalesce(started, stored) FROM runs WHERE organization = ?"
            f" AND project IN {EACH} AND owner IN {EACH} ORDER BY 6 DESC, arrival DESC LIMIT ? OFFSET ?",
            (self._caller.organization, each(own[0] for own in groups), each(own[1] for own in groups), limit, offset),
        )
        return [ListedRun(row[0], row[1], row[2], row[3], Outcome(row[4]), to_time(row[5])) for row in rows]

    def _visible_groups(self) -> list[tuple[str, str, int]]:
        """The number of runs of each project and owner."""
        rows = self._db.execute(
            "SELECT project, owner, count(*) FROM runs WHERE organization = ? GROUP BY project, owner ORDER BY project",
            (self._caller.organization,),
        )
        may_see = self._caller.may_see_runs_of
        return [(project, owner, runs) for project, owner, runs in rows if self._may_read(project) and may_see(owner)]

    def damaged(self) -> list[str]:
        """The ids of the caller's runs that fail their checksum, in the database or in the bucket."""
        query = "SELECT body FROM run_bodies WHERE run = ?"
        bodies = ((run, self._db.execute(query, (run,)).fetchone()[0] or self._fetch(run)) for run in self.ids())
        return [run for run, body in bodies if not is_intact(body)]

    def _select(self, condition: str, *values: str) -> list[StoredRun]:
        rows = self._db.execute(
            f"SELECT * FROM runs JOIN run_bodies ON run = id WHERE {condition} AND +organization = ? {_IN_ORDER}",
            (*values, self._caller.organization),
        )
        return [_unpack(row, row["body"] or self._fetch(row["id"])) for row in rows if self._may_read(row["project"])]

    def _fetch(self, run_id: str) -> bytes:
        if self.bucket is None:
            raise StoreError("This store keeps its runs in a bucket. Set HARDWON_RUNS_URL to that bucket.")
        return self.bucket.get(run_id)

    def _may_read(self, project: str) -> bool:
        # A run is as sensitive as what is learned from it.
        return self._caller.may_enter(project) and self._caller.ceiling.rank >= Sensitivity.INTERNAL.rank

    def _call_key(self, project: str, call_id: str) -> str:
        return digest(self._caller.organization, project, call_id)


def is_intact(body: bytes) -> bool:
    """Whether a run's stored bytes match their checksum. To the database they are just bytes, so its checks pass."""
    import zstandard

    try:
        zstandard.decompress(body)
    except zstandard.ZstdError:
        return False
    return True


def _pack(run: Run) -> bytes:
    import msgspec
    import zstandard

    # Without the checksum, a changed byte may be read as other text.
    return zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.json.encode(run))


def _unpack(row: Row, body: bytes) -> StoredRun:
    import msgspec
    import zstandard

    try:
        run = msgspec.json.decode(zstandard.decompress(body), type=Run)
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeDecodeError) as error:
        message = f"The stored run {row['id']} is damaged: {error}. Restore a backup of the store."
        raise DamagedRunError(message) from error
    run = replace(run, outcome=row["outcome"], outcome_source=row["outcome_source"])
    return StoredRun(run, row["origin"], row["owner"], row["witness"], row["log"], bool(row["is_scrubbed"]))
