"""Looking at what is stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hardwon.core.caller import Caller
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.evidence import Evidence
from hardwon.core.record import Change, Kind, Record, Scope, Status
from hardwon.core.run import Outcome, OutcomeSource
from hardwon.flows.relearning import relearn
from hardwon.store import Store, StoredRun, Transaction


@dataclass(frozen=True, slots=True)
class Dossier:
    """A record with all that stands behind it."""

    record: Record
    evidence: Sequence[Evidence]
    history: Sequence[Change]


@dataclass(frozen=True, slots=True)
class Records:
    _store: Store
    _caller: Caller
    _project: str

    def list(
        self,
        *,
        kinds: Iterable[Kind | str] = (),
        statuses: Iterable[Status | str] = (),
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Sequence[Record]:
        """By kind, and the best attested first. With no kinds or statuses given, all of them."""
        with self._store.read(self._caller) as store:
            found = store.records.select(
                None if all_projects else self._project,
                Kind.each(kinds) or set(Kind),
                Status.each(statuses) or set(Status),
            )
        found.sort(
            key=lambda record: (
                record.kind.rank,
                -record.metadata.get("runs", 0),
                -record.confidence,
                record.id,
            )
        )
        return found[:limit]

    def show(self, record_id: str) -> Dossier:
        """The id may be cut short, as long as only one record's begins so."""
        with self._store.read(self._caller) as store:
            found = store.records.starting_with(record_id.lower()) if record_id else []
            if not found:
                raise NotFoundError(f"There is no record {record_id!r}. `hardwon list --all` shows the ids.")
            if len(found) > 1:
                raise UsageError(f"{len(found)} records have an id that begins with {record_id!r}; give more of it.")
            record = found[0]
            is_learned = record.scope is Scope.PROJECT
            evidence = store.evidence.on(record.scope_id, record.kind, record.topic) if is_learned else []
            return Dossier(record, evidence, store.records.history(record))


@dataclass(frozen=True, slots=True)
class Runs:
    _store: Store
    _caller: Caller

    def get(self, name: str) -> StoredRun:
        """By its id, the beginning of its id, or its benchmark instance."""
        with self._store.read(self._caller) as store:
            return _only_run(store, name)

    def grade(self, name: str, outcome: Outcome | str) -> Sequence[Record]:
        """Attaches an outcome to a run that was learned earlier. Returns the records that this changed."""
        outcome = Outcome(outcome)
        with self._store.write(self._caller) as store:
            run = _only_run(store, name).run
            store.runs.set_outcome(
                run, outcome, OutcomeSource.NONE if outcome is Outcome.UNKNOWN else OutcomeSource.STATED
            )
            return relearn(store, [run.conversation])

    def projects(self) -> dict[str, int]:
        """Each project with its number of runs."""
        with self._store.read(self._caller) as store:
            return store.runs.projects()


def _only_run(store: Transaction, name: str) -> StoredRun:
    exact = store.runs.get(name)
    found = [exact] if exact else store.runs.named(name) if name else []
    if not found:
        raise NotFoundError(f"There is no run {name!r}. `hardwon show` gives the runs behind a record.")
    if len(found) > 1:
        ids = ", ".join(stored.run.id for stored in found[:5])
        raise UsageError(f"{len(found)} runs answer to {name!r}; give one id, such as {ids}.")
    return found[0]
