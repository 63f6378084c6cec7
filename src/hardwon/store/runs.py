"""Storage for runs. They are kept because agents delete their logs, and every record must stay traceable."""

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

# How many characters of a task are searchable. The embedding model reads about half of them.
TASK_LENGTH = 2000
_IN_ORDER = "ORDER BY started NULLS FIRST, arrival"


@dataclass(frozen=True, slots=True)
class StoredRun:
    """A run, with what the store knows about where it came from."""

    run: Run
    origin: str
    """The run's id in its log."""
    owner: str
    witness: str
    log: str = ""
    """The log that the run was read from."""
    is_scrubbed: bool = False
    """Whether forgotten text was removed from the run. Reading its log again must not restore that text."""


class DamagedRunError(StoreError):
    """The stored bytes of one run cannot be read. The rest of the store may be intact."""


# How many runs `latest_conversations` looks at. That covers some hundreds of conversations.
_LATEST_RUNS = 2000


@dataclass(frozen=True, slots=True)
class ListedRun:
    """The fields of a run that a list shows. They can be read without loading its steps."""

    id: str
    project: str
    owner: str
    task: str
    """The first `TASK_LENGTH` characters of the task."""
    outcome: Outcome
    time: datetime | None
    """When the run started or, if that is unknown, when it was stored."""


class RunTable(TransactionPart):
    """The organization's runs. Each has a row of searchable columns and a compressed body."""

    bucket: "Bucket | None" = None
    """The bucket that holds the bodies which were moved out of the database."""
    have_changed = False
    """Whether this transaction wrote or removed a body."""

    def put(self, stored: StoredRun, since: datetime | None = None) -> None:
        """Add a run, or replace the one with its id. For an imported run, `since` is when it was first stored."""
        from hardwon.store.search import SearchIndex  # Imported lazily to keep recall fast.

        run = stored.run
        self._caller.require(Role.WRITER, run.project)
        self._require_lock(Scope.PROJECT, run.project)
        existing = self._db.execute("SELECT organization, project FROM runs WHERE id = ?", (run.id,)).fetchone()
        if existing and not (
            existing["organization"] == self._caller.organization and self._caller.may_enter(existing["project"])
        ):
            raise AccessError(f"The id {run.id} belongs to a run that is out of {self._caller.user}'s reach.")
        if existing:
            self._require_lock(Scope.PROJECT, existing["project"])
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
        """Delete a run, and queue its body for deletion from the bucket."""
        self._caller.require(Role.WRITER, run.project)
        self._require_organization_lock()
        key = run.id, self._caller.organization
        if self._db.execute("DELETE FROM runs WHERE id = ? AND +organization = ?", key).rowcount:
            self._db.execute("INSERT INTO discarded_runs VALUES (?, ?) ON CONFLICT DO NOTHING", key)
            self.have_changed = True

    def drop(self, ids: Iterable[str]) -> None:
        """Delete runs by id, without loading them. Unlike `remove`, this needs an administrator."""
        self._caller.require(Role.ADMIN)
        self._require_organization_lock()
        condition, values = f"id IN {EACH} AND +organization = ?", (each(ids), self._caller.organization)
        # Queue a deletion only if there is a bucket. Without one, nothing would ever clear these rows.
        self._db.execute(
            "INSERT INTO discarded_runs SELECT id, organization FROM runs JOIN run_bodies ON run = id"
            f" WHERE {condition} AND (? OR body IS NULL) ON CONFLICT DO NOTHING",
            (*values, self.bucket is not None),
        )
        self.have_changed |= self._db.execute(f"DELETE FROM runs WHERE {condition}", values).rowcount > 0

    def since(self, run_id: str) -> datetime | None:
        """Return when a run was first stored. This does not check that the caller may see the run."""
        return to_time(self._db.execute("SELECT stored FROM runs WHERE id = ?", (run_id,)).fetchone()[0])

    def has(self, run_id: str) -> bool:
        query = "SELECT 1 FROM runs WHERE id = ? AND +organization = ?"
        return self._db.execute(query, (run_id, self._caller.organization)).fetchone() is not None

    def ids(self, *, project: str | None = None, owner: str | None = None) -> list[str]:
        """Return the ids of the runs that the caller may read, in order of arrival."""
        rows = self._db.execute(
            "SELECT id, project FROM runs WHERE organization = ? AND project = coalesce(?, project)"
            " AND owner = coalesce(?, owner) ORDER BY arrival",
            (self._caller.organization, project, owner),
        )
        return [run_id for run_id, run_project in rows if self._may_read(run_project)]

    def get(self, run_id: str) -> StoredRun | None:
        return next(iter(self._select("id = ?", run_id)), None)

    def named(self, name: str) -> list[StoredRun]:
        """Return the runs whose origin or benchmark instance is `name`, or else those whose id starts with it."""
        found = self._select("organization = ? AND (origin = ? OR instance = ?)", self._caller.organization, name, name)
        if found or len(name) < SHORTEST_PREFIX:
            return found
        return self._select("id >= ? AND id < ?", name, name + "\uffff")

    def conversation(self, conversation: str) -> list[Run]:
        """Return a conversation's runs in the order in which they started."""
        return [stored.run for stored in self._select("conversation = ?", conversation)]

    def sizes(self, conversation: str) -> dict[str, int]:
        """Return the size of each of a conversation's runs, by id and in order, without loading them."""
        rows = self._db.execute(
            f"SELECT id, size, project FROM runs WHERE conversation = ? AND +organization = ? {_IN_ORDER}",
            (conversation, self._caller.organization),
        )
        return {run_id: size for run_id, size, project in rows if self._may_read(project)}

    def each(self, ids: Iterable[str]) -> list[Run]:
        """Return the runs with these ids, in the order in which they started."""
        return [stored.run for stored in self._select(f"id IN {EACH}", each(ids))]

    def intact(self, ids: Collection[str]) -> list[Run]:
        """Return the runs with these ids, skipping damaged ones. A rebuild and `doctor` report those."""
        try:
            return self.each(ids)
        except DamagedRunError:
            return self.each([run_id for run_id in ids if self.intact([run_id])]) if len(ids) > 1 else []

    def projects_of(self, origin: str) -> list[str]:
        """Return the projects that hold a run with this origin."""
        rows = self._db.execute(
            "SELECT project FROM runs WHERE +organization = ? AND origin = ? ORDER BY arrival",
            (self._caller.organization, origin),
        )
        return [project for (project,) in rows if self._caller.may_enter(project)]

    def holders(self, project: str, call_ids: Iterable[str]) -> dict[str, str]:
        """Map each of these tool call ids to the id of the stored run that contains it, if there is one."""
        keys = {self._call_key(project, call_id): call_id for call_id in call_ids}
        rows = self._db.execute(f"SELECT id, run FROM calls WHERE id IN {EACH}", (each(keys),))
        return {keys[key]: run for key, run in rows}

    def witnesses(self, project: str, *, with_steps: bool = False, enough: int = 2**31 - 1) -> int:
        """Return the number of a project's witnesses; with `with_steps`, only those in which an agent took steps.

        Counting may stop at `enough`. In a replica, this includes the server's count.
        """
        number: int = self._db.execute(
            "SELECT count(*) + coalesce((SELECT witnesses FROM census WHERE project = ?2 AND kind = ?4), 0) FROM"
            " (SELECT DISTINCT witness FROM runs WHERE organization = ?1 AND project = ?2 AND (has_steps OR NOT ?3)"
            " LIMIT ?5) AS seen",
            (self._caller.organization, project, with_steps, Kind.TRAJECTORY if with_steps else "", enough),
        ).fetchone()[0]
        return number if self._caller.may_enter(project) else 0

    def latest_conversations(self, project: str) -> list[datetime]:
        """Return the start of the last run of each of a project's recent conversations, newest first."""
        rows = self._db.execute(
            "SELECT max(started) FROM (SELECT witness, started FROM runs WHERE organization = ? AND project = ?"
            " AND started IS NOT NULL AND has_steps ORDER BY started DESC LIMIT ?) AS latest"
            " GROUP BY witness ORDER BY 1 DESC",
            (self._caller.organization, project, _LATEST_RUNS),
        )
        return [datetime.fromisoformat(time) for (time,) in rows] if self._caller.may_enter(project) else []

    def projects(self) -> dict[str, int]:
        """Return each project that the caller may access, with its number of runs."""
        rows = self._db.execute(
            "SELECT project, count(*) FROM runs WHERE organization = ? GROUP BY project ORDER BY project",
            (self._caller.organization,),
        )
        return {project: runs for project, runs in rows if self._caller.may_enter(project)}

    def visible(self) -> dict[str, int]:
        """Return each project with the number of its runs that the caller may open."""
        counts: Counter[str] = Counter()
        for project, _, runs in self._visible_groups():
            counts[project] += runs
        return dict(counts)

    def latest(self, project: str | None, limit: int, offset: int) -> list[ListedRun]:
        """Return a page of the runs that the caller may open, newest first, from one project or from all."""
        groups = [group for group in self._visible_groups() if project in (None, group[0])]
        projects, owners = [group[0] for group in groups], [group[1] for group in groups]
        rows = self._db.execute(
            "SELECT id, project, owner, task, outcome, coalesce(started, stored) FROM runs WHERE organization = ?"
            f" AND project IN {EACH} AND owner IN {EACH} ORDER BY 6 DESC, arrival DESC LIMIT ? OFFSET ?",
            (self._caller.organization, each(projects), each(owners), limit, offset),
        )
        return [ListedRun(row[0], row[1], row[2], row[3], Outcome(row[4]), to_time(row[5])) for row in rows]

    def _visible_groups(self) -> list[tuple[str, str, int]]:
        """Return the number of runs that the caller may open, for each project and owner."""
        rows = self._db.execute(
            "SELECT project, owner, count(*) FROM runs WHERE organization = ? GROUP BY project, owner ORDER BY project",
            (self._caller.organization,),
        )
        may_see = self._caller.may_see_runs_of
        return [(project, owner, runs) for project, owner, runs in rows if self._may_read(project) and may_see(owner)]

    def damaged(self) -> list[str]:
        """Return the ids of the readable runs whose body fails its checksum, in the database or in the bucket."""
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
    """Return whether a run's body matches its checksum. The database's own integrity check cannot tell."""
    import zstandard

    try:
        zstandard.decompress(body)
    except zstandard.ZstdError:
        return False
    return True


def _pack(run: Run) -> bytes:
    import msgspec
    import zstandard

    # Without the checksum, a corrupted byte could decompress to different text unnoticed.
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
