"""What came of each briefed run. It follows from the run and from the log of what was told, and goes with the run."""

from typing import NamedTuple

from hardwon.core.briefing_effect import RunMeasure
from hardwon.core.caller import Role
from hardwon.core.run import Outcome, Run
from hardwon.store.transaction_part import TransactionPart


class MeasuredRun(NamedTuple):
    user: str
    project: str
    conversation: str
    """As the agent names it."""
    is_subagent: bool
    outcome: Outcome
    measure: RunMeasure


class RunMeasureTable(TransactionPart):
    def conversation_of(self, run: Run) -> str | None:
        """The name under which the caller's agent asked for briefings during a stored run, if it did."""
        row = self._db.execute(
            "SELECT conversation FROM threads WHERE runs = ? AND +organization = ? AND user_name = ?",
            (run.conversation, self._caller.organization, self._caller.user),
        ).fetchone()
        return row[0] if row else None

    def put(self, run: Run, measure: RunMeasure) -> None:
        import msgspec

        self._caller.require(Role.WRITER, run.project)
        self._db.execute(
            "INSERT INTO measures VALUES (?, ?, ?) ON CONFLICT (run) DO UPDATE SET body = excluded.body",
            (run.id, bool(run.thread), msgspec.json.encode(measure)),
        )

    def get(self, run: Run) -> RunMeasure | None:
        """For a run that the caller has been given."""
        row = self._db.execute("SELECT body FROM measures WHERE run = ?", (run.id,)).fetchone()
        return _measure(row[0]) if row else None

    def select(self, project: str | None) -> list[MeasuredRun]:
        """Those whose conversations are still logged. An administrator is given everybody's."""
        caller = self._caller
        rows = self._db.execute(
            "SELECT DISTINCT run, threads.user_name, runs.project, threads.conversation, is_subagent, outcome, body"
            " FROM measures JOIN runs ON runs.id = run JOIN threads ON threads.runs = runs.conversation"
            " AND threads.user_name = runs.owner WHERE runs.organization = ?"
            " AND runs.project = coalesce(?, runs.project) AND (? OR threads.user_name = ?) ORDER BY run",
            (caller.organization, project, caller.role is Role.ADMIN, caller.user),
        )
        return [
            MeasuredRun(user, its_project, conversation, bool(is_subagent), Outcome(outcome), _measure(body))
            for _, user, its_project, conversation, is_subagent, outcome, body in rows
            if caller.may_enter(its_project)
        ]


def _measure(body: bytes) -> RunMeasure:
    import msgspec

    return msgspec.json.decode(body, type=RunMeasure)
