"""Storage for the measured effect of briefings on each run.

A measure is derived from the run and the conversation log, and is deleted with the run.
"""

from typing import NamedTuple

from hardwon.core.briefing_effect import RunMeasure
from hardwon.core.caller import Role
from hardwon.core.run import Outcome, Run
from hardwon.store.transaction_part import TransactionPart


class MeasuredRun(NamedTuple):
    """A run's measure, with the fields by which measures are grouped."""

    user: str
    project: str
    conversation: str
    """The agent's own name for the conversation."""
    is_subagent: bool
    outcome: Outcome
    measure: RunMeasure


class RunMeasureTable(TransactionPart):
    def conversation_of(self, run: Run) -> str | None:
        """Return the agent's name for a stored run's conversation, or None if the caller's log does not have it."""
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
        """Return a run's measure, if it has one. This does not check that the caller may see the run."""
        row = self._db.execute("SELECT body FROM measures WHERE run = ?", (run.id,)).fetchone()
        return _decode_measure(row[0]) if row else None

    def select(self, project: str | None) -> list[MeasuredRun]:
        """Return the caller's measured runs whose conversations are still logged; every user's for an administrator."""
        caller = self._caller
        rows = self._db.execute(
            "SELECT DISTINCT run, threads.user_name, runs.project, threads.conversation, is_subagent, outcome, body"
            " FROM measures JOIN runs ON runs.id = run JOIN threads ON threads.runs = runs.conversation"
            " AND threads.user_name = runs.owner WHERE runs.organization = ?"
            " AND runs.project = coalesce(?, runs.project) AND (? OR threads.user_name = ?) ORDER BY run",
            (caller.organization, project, caller.role is Role.ADMIN, caller.user),
        )
        return [
            MeasuredRun(user, run_project, conversation, bool(is_subagent), Outcome(outcome), _decode_measure(body))
            for _, user, run_project, conversation, is_subagent, outcome, body in rows
            if caller.may_enter(run_project)
        ]


def _decode_measure(body: bytes) -> RunMeasure:
    import msgspec

    return msgspec.json.decode(body, type=RunMeasure)
