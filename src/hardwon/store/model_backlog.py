"""The runs that wait for a chat model, and the recipe by which this store makes lessons."""

from collections.abc import Iterable

from hardwon.core.caller import Role
from hardwon.core.lesson import Recipe
from hardwon.core.run import Outcome, Run
from hardwon.store.runs import TASK_LENGTH
from hardwon.store.transaction_part import EACH, TransactionPart, each


class ModelBacklog(TransactionPart):
    def add(self, runs: Iterable[str]) -> None:
        """At the end, also for a run that is waiting already."""
        self._caller.require(Role.WRITER)
        ours = "SELECT id FROM runs WHERE id = ? AND +organization = ?"
        rows = [(run, self._caller.organization) for run in runs]
        self._db.executemany(f"DELETE FROM backlog WHERE run IN ({ours})", rows)
        self._db.executemany(f"INSERT INTO backlog (run) {ours} ON CONFLICT DO NOTHING", rows)

    def remove(self, run: str) -> None:
        self._caller.require(Role.WRITER)
        self._db.execute("DELETE FROM backlog WHERE run = ?", (run,))

    def waiting(self) -> list[str]:
        """The caller's own, so that nobody's budget goes on another's runs."""
        return self._own("id IN (SELECT run FROM backlog)", order="(SELECT place FROM backlog WHERE run = id)")

    def read_from(self, logs: Iterable[str], origins: Iterable[str]) -> list[str]:
        """The caller's runs that came from some logs, or that their logs gave some ids."""
        return self._own(f"(log IN {EACH} OR origin IN {EACH})", each(logs), each(origins))

    def tries(self, run: Run, outcome: Outcome) -> list[str]:
        """The caller's other runs of the same task that ended in some way."""
        # Turns of one conversation may read alike ("try again") and mean different tasks.
        same, name = ("instance = ?", run.instance) if run.instance else ("task = ?", run.task[:TASK_LENGTH])
        condition = f"project = ? AND {same} AND outcome = ? AND conversation != ?"
        return self._own(condition, run.project, name, outcome, run.conversation, order="id")

    def recipe(self) -> Recipe | None:
        """None unless the store was built as a pool."""
        row = self._db.execute("SELECT recipe FROM pool").fetchone()
        return Recipe(row["recipe"]) if row else None

    def set_recipe(self, recipe: Recipe) -> None:
        self._caller.require(Role.ADMIN)
        self._db.execute("DELETE FROM pool")
        self._db.execute("INSERT INTO pool VALUES (?)", (recipe,))

    def _own(self, condition: str, *values: str, order: str = "arrival") -> list[str]:
        rows = self._db.execute(
            f"SELECT id, project FROM runs WHERE organization = ? AND owner = ? AND {condition} ORDER BY {order}",
            (self._caller.organization, self._caller.user, *values),
        )
        return [run for run, project in rows if self._caller.may_enter(project)]
