"""List, show and grade stored runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hardwon.core.caller import Caller, Role
from hardwon.core.errors import NotFoundError, UsageError
from hardwon.core.record import Record
from hardwon.core.run import Outcome, OutcomeSource
from hardwon.flows.context import Context
from hardwon.flows.curating.records import LARGEST_PAGE
from hardwon.flows.learning.derive import derive_again
from hardwon.policy import audited_writes
from hardwon.store import StoredRun, Transaction
from hardwon.store.runs import ListedRun


class Runs(ABC):
    """`memory.runs`: lists and grades stored runs.

    A run is named by its id, the beginning of its id, the id that it was learned with, or its benchmark instance.
    """

    @abstractmethod
    def get(self, name: str) -> StoredRun:
        """Return a run with its steps."""

    @abstractmethod
    def latest(self, *, all_projects: bool = False, limit: int = 50, offset: int = 0) -> Sequence[ListedRun]:
        """Return a page of the runs, the latest first."""

    @abstractmethod
    def grade(self, name: str, outcome: Outcome | str) -> Sequence[Record]:
        """Set the outcome of a run that was learned earlier, and return the records that changed as a result."""

    @abstractmethod
    def projects(self) -> dict[str, int]:
        """Return each project with the number of its runs that the caller may open."""


@dataclass(frozen=True, slots=True)
class LocalRuns(Runs):
    """The runs in a store that this process has open."""

    _context: Context

    def get(self, name: str) -> StoredRun:
        with self._context.read() as store:
            return visible_to(store.caller, only_run(store, name))

    def latest(self, *, all_projects: bool = False, limit: int = 50, offset: int = 0) -> Sequence[ListedRun]:
        if not 0 <= limit <= LARGEST_PAGE or not 0 <= offset < 2**31:
            raise UsageError(f"A page has 0 to {LARGEST_PAGE:,} runs, and an offset from 0 to {2**31 - 1:,}.")
        with self._context.read() as store:
            return store.runs.latest(None if all_projects else self._context.project, limit, offset)

    def grade(self, name: str, outcome: Outcome | str) -> Sequence[Record]:
        outcome = Outcome(outcome)
        source = OutcomeSource.NONE if outcome is Outcome.UNKNOWN else OutcomeSource.STATED
        with self._context.write() as store:
            stored = only_run(store, name)
            store.caller.require(Role.WRITER if stored.owner == store.caller.user else Role.REVIEWER)
            run = stored.run
            store.runs.set_outcome(run, outcome, source)
            audited_writes.log(
                store, run.id, "graded", "A grade was attached.", {"outcome": run.outcome}, {"outcome": outcome}
            )
            return derive_again(self._context, store, [run.conversation])

    def projects(self) -> dict[str, int]:
        with self._context.read() as store:
            return store.runs.visible()


def visible_to(caller: Caller, stored: StoredRun) -> StoredRun:
    """Return a run as the caller may see it. A colleague's run comes without the user's messages or the log's path."""
    if caller.speaks_for(stored.owner):
        return stored
    return replace(stored, run=replace(stored.run, said=()), log="")


def only_run(store: Transaction, name: str) -> StoredRun:
    """Return the one run that a name identifies. Raises NotFoundError for none, and UsageError for several."""
    exact = store.runs.get(name)
    found = [exact] if exact else store.runs.named(name) if name else []
    found = [stored for stored in found if store.caller.may_see_runs_of(stored.owner)]
    if not found:
        raise NotFoundError(f"There is no run {name!r}. `hardwon show` gives the runs behind a record.")
    if len(found) > 1:
        ids = ", ".join(stored.run.id for stored in found[:5])
        raise UsageError(f"{len(found)} runs answer to {name!r}; give one id, such as {ids}.")
    return found[0]
