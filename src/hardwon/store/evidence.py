"""Storage for the findings of each run. A topic may have evidence long before it has a record."""

import json
from collections.abc import Iterable
from typing import Any

from hardwon.core.caller import LOCAL, Role
from hardwon.core.evidence import Evidence, Finding, Place
from hardwon.core.machine_name import CONTAINER, machine_of, this_machine
from hardwon.core.record import Kind, Scope
from hardwon.core.run import Outcome, OutcomeSource
from hardwon.store.transaction_part import EACH, ON_TOPIC, Row, TransactionPart, each, to_json, to_time


class EvidenceTable(TransactionPart):
    """The findings of the stored runs, grouped by kind and topic."""

    def replace(self, project: str, runs: Iterable[str], findings: Iterable[Finding]) -> set[tuple[Kind, str]]:
        """Replace all the findings of `runs`. Return the topics of both the old and the new findings."""
        self._caller.require(Role.WRITER, project)
        self._require_lock(Scope.PROJECT, project)
        before = self._db.execute(
            f"DELETE FROM evidence WHERE run IN {EACH} AND +space IN {EACH} RETURNING kind, topic",
            (each(runs), each({self._space_of(project, kind) for kind in (Kind.INSIGHT, Kind.NOTE)})),
        ).fetchall()
        rows = [
            (
                finding.run,
                self._space_of(project, finding.kind),
                finding.kind,
                finding.topic,
                to_json(finding.places),
                to_json(finding.detail),
            )
            for finding in findings
        ]
        topics = {(Kind(kind), topic) for kind, topic in (*before, *(row[2:4] for row in rows))}
        if any(kind is Kind.INSIGHT for kind, _ in topics):
            self._require_organization_lock()
        self._db.executemany(
            "INSERT INTO evidence (run, space, kind, topic, places, detail) VALUES (?, ?, ?, ?, ?, ?)", rows
        )
        return topics

    def remove(self, project: str, kind: Kind, topic: str) -> None:
        """Delete all the evidence on a topic."""
        self._caller.require(Role.WRITER, None if kind is Kind.INSIGHT else project)
        space = self._space_of(project, kind)
        self._db.execute(
            f"DELETE FROM evidence WHERE space = ? AND kind = ? AND {ON_TOPIC}", (space, kind, topic, topic)
        )

    def topics_of(self, runs: Iterable[str]) -> set[tuple[str, Kind, str]]:
        """Return the project, kind and topic of each finding of these runs."""
        rows = self._db.execute(
            f"SELECT project, kind, topic FROM evidence JOIN runs ON runs.id = run WHERE run IN {EACH}", (each(runs),)
        )
        return {(project, Kind(kind), topic) for project, kind, topic in rows}

    def of_run(self, run: str) -> list[Finding]:
        """Return a run's findings. This does not check that the caller may see the run."""
        rows = self._db.execute("SELECT * FROM evidence WHERE run = ? ORDER BY entry", (run,))
        return [Finding(**_finding_fields(row)) for row in rows]

    def witnesses(self, project: str, kind: Kind) -> int:
        """Return how many witnesses gave evidence of a kind. In a replica, this includes the server's count."""
        number: int = self._db.execute(
            "SELECT count(DISTINCT witness)"
            " + coalesce((SELECT witnesses FROM census WHERE census.project = ?3 AND census.kind = ?2), 0)"
            " FROM evidence JOIN runs ON runs.id = run WHERE space = ?1 AND kind = ?2",
            (self._space(Scope.PROJECT, project), kind, project),
        ).fetchone()[0]
        return number if self._caller.may_enter(project) else 0

    def on(self, project: str, kind: Kind, topic: str) -> list[Evidence]:
        """Return the evidence on a topic, oldest run first. The order does not depend on when the runs were learned."""
        if kind is not Kind.INSIGHT and not self._caller.may_enter(project):
            return []
        rows = self._db.execute(
            "SELECT * FROM evidence JOIN runs ON runs.id = run"
            f" WHERE space = ? AND kind = ? AND {ON_TOPIC} ORDER BY started NULLS FIRST, run, entry",
            (self._space_of(project, kind), kind, topic, topic),
        )
        return [
            Evidence(
                **_finding_fields(row),
                task=row["task"],
                owner=row["owner"],
                witness=row["witness"],
                outcome=Outcome(row["outcome"]),
                outcome_source=OutcomeSource(row["outcome_source"]),
                environment=row["environment"],
                time=to_time(row["started"]),
                arrival=row["arrival"],
                machine=row["machine"] or _presumed_machine(row),
                person=row["person"] or row["owner"],
            )
            for row in rows
            if self._caller.may_enter(row["project"])
        ]

    def latest(self, project: str, kind: Kind, limit: int) -> list[Finding]:
        """Return the findings of one kind from the `limit` runs of a project that were stored last."""
        rows = self._db.execute(
            "SELECT evidence.* FROM (SELECT id, arrival FROM runs WHERE organization = ? AND project = ?"
            " ORDER BY arrival DESC LIMIT ?) AS latest JOIN evidence ON run = id WHERE kind = ?"
            " ORDER BY arrival DESC, entry",
            (self._caller.organization, project, limit, kind),
        )
        return [Finding(**_finding_fields(row)) for row in rows] if self._caller.may_enter(project) else []

    def defer(self, project: str, kind: Kind, topic: str) -> bool:
        """Mark a topic to be summarised later. Return False if it has no evidence row to put the mark on."""
        self._caller.require(Role.WRITER, project)
        newest = f"SELECT max(entry) FROM evidence WHERE space = ? AND kind = ? AND {ON_TOPIC}"
        values = self._space_of(project, kind), kind, topic, topic
        return self._db.execute(f"UPDATE evidence SET is_put_off = TRUE WHERE entry = ({newest})", values).rowcount > 0

    def deferred(self, limit: int) -> list[tuple[str, Kind, str]]:
        """Return up to `limit` deferred topics, each with its project and kind."""
        caller = self._caller
        rows = self._db.execute(
            "SELECT DISTINCT project, kind, topic FROM evidence JOIN runs ON runs.id = run"
            f" WHERE is_put_off AND +organization = ? AND (? OR project IN {EACH}) ORDER BY 1, 2, 3 LIMIT ?",
            (caller.organization, caller.projects is None, each(caller.projects or ()), limit),
        )
        return [(project, Kind(kind), topic) for project, kind, topic in rows]

    def count_deferred(self) -> int:
        """Return the number of deferred topics in the whole organization."""
        query = (
            "SELECT count(*) FROM (SELECT DISTINCT project, kind, topic FROM evidence JOIN runs ON runs.id = run"
            " WHERE is_put_off AND +organization = ?) AS topics"
        )
        return int(self._db.execute(query, (self._caller.organization,)).fetchone()[0])

    def clear_deferred(self, project: str, kind: Kind, topic: str) -> None:
        """Remove the mark that `defer` put on a topic."""
        self._caller.require(Role.WRITER, project)
        self._db.execute(
            f"UPDATE evidence SET is_put_off = FALSE WHERE is_put_off AND space = ? AND kind = ? AND {ON_TOPIC}",
            (self._space_of(project, kind), kind, topic, topic),
        )

    def _space_of(self, project: str, kind: Kind) -> str:
        """Return the space in which a project's evidence of one kind is stored.

        Runs of several projects may support one insight, so that evidence is stored for the whole organization, and the
        topic alone identifies its owner.
        """
        if kind is Kind.INSIGHT:
            return self._space(Scope.ORGANIZATION, self._caller.organization)
        return self._space(Scope.PROJECT, project)


def _presumed_machine(row: Row) -> str:
    """Guess the machine of a run that names none, because an older release stored or uploaded it."""
    if row["instance"]:
        return CONTAINER
    return this_machine() if row["owner"] == LOCAL else machine_of(row["owner"])


def _finding_fields(row: Row) -> dict[str, Any]:
    return {
        "kind": Kind(row["kind"]),
        "topic": row["topic"],
        "run": row["run"],
        "places": tuple(Place(*place) for place in json.loads(row["places"])),
        "detail": json.loads(row["detail"]),
    }
