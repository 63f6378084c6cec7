"""The queue of runs that wait for a chat model, and the recipe by which this store makes lessons."""

from collections.abc import Iterable

from hardwon.core.caller import Role
from hardwon.core.lesson import Recipe
from hardwon.core.run import Outcome, Run
from hardwon.store.runs import TASK_LENGTH
from hardwon.store.transaction_part import EACH, TransactionPart, each


class ModelBacklog(TransactionPart):
    def add(self, runs: Iterable[str]) -> None:
        """Append runs to the queue. A run that is already waiting moves to the end."""
        self._caller.require(Role.WRITER)
        select_run = "SELECT id FROM runs WHERE id = ? AND +organization = ?"
        rows = [(run, self._caller.organization) for run in runs]
        self._db.executemany(f"DELETE FROM backlog WHERE run IN ({select_run})", rows)
        self._db.executemany(f"INSERT INTO backlog (run) {select_run} ON CONFLICT DO NOTHING", rows)

    def remove(self, run: str) -> None:
        self._caller.require(Role.WRITER)
        self._db.execute("DELETE FROM backlog WHERE run = ?", (run,))

    def waiting(self) -> list[str]:
        """Return the ids of the caller's own waiting runs, in order. Nobody's budget is spent on another's runs."""
        return self._own_run_ids("id IN (SELECT run FROM backlog)", order="(SELECT place FROM backlog WHERE run = id)")

    def read_from(self, logs: Iterable[str], origins: Iterable[str]) -> list[str]:
        """Return the ids of the caller's runs that were read from one of `logs`, or whose origin is in `origins`."""
        return self._own_run_ids(f"(log IN {EACH} OR origin IN {EACH})", each(logs), each(origins))

    def tries(self, run: Run, outcome: Outcome) -> list[str]:
        """Return the ids of the caller's runs of the same task, in other conversations, that ended with `outcome`."""
        # Turns of one conversation may have the same text ("try again") and still be different tasks.
        same, name = ("instance = ?", run.instance) if run.instance else ("task = ?", run.task[:TASK_LENGTH])
        condition = f"project = ? AND {same} AND outcome = ? AND conversation != ?"
        return self._own_run_ids(condition, run.project, name, outcome, run.conversation, order="id")

    def recipe(self) -> Recipe | None:
        """Return the store's recipe, or None unless the store was built as an experiment's pool."""
        row = self._db.execute("SELECT recipe FROM pool").fetchone()
        return Recipe(row["recipe"]) if row else None

    def set_recipe(self, recipe: Recipe) -> None:
        self._caller.require(Role.ADMIN)
        self._db.execute("DELETE FROM pool")
        self._db.execute("INSERT INTO pool VALUES (?)", (recipe,))

    def _own_run_ids(self, condition: str, *values: str, order: str = "arrival") -> list[str]:
        rows = self._db.execute(
            f"SELECT id, project FROM runs WHERE organization = ? AND owner = ? AND {condition} ORDER BY {order}",
            (self._caller.organization, self._caller.user, *values),
        )
        return [run for run, project in rows if self._caller.may_enter(project)]
