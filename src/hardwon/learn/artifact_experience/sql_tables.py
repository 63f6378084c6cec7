"""Work out how a run used tables, from its SQL queries."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hardwon.core.artifact import Form, Use
from hardwon.core.evidence import Place
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.artifact_experience.experience import ArtifactExperience, listed
from hardwon.learn.error_recovery.sql_fixes import query_of
from hardwon.signals.database_errors import missing_column
from hardwon.signals.sql_parsing import Column, ParsedQuery, read_query, table_id
from hardwon.signals.step_result import StepStatus


class Join(NamedTuple):
    """Two columns on which a query joined, and the step that ran it."""

    left: Column
    right: Column
    place: Place


def experiences(actions: Sequence[AgentAction]) -> Iterator[ArtifactExperience]:
    """Yield an experience for each table that was queried successfully or lacked a column."""
    queries = list(_queries(actions))
    ran = [(action, query) for action, query in queries if action.result.status is StepStatus.PASSED]
    for table in dict.fromkeys(table for _, query in queries for table in query.tables):
        uses = [(action, query) for action, query in ran if table in query.tables]
        columns = [column for _, query in reversed(uses) for column in query.tables[table]]
        missing = {name: action.place for action, query in queries if (name := _missing(action, query, table))}
        # An agent explores many tables on the way, so only the final query and joins count as use.
        is_used = any(query is ran[-1][1] or query.joins for _, query in uses)
        if missing and not is_used:
            use, places, named = Use.LACKED, list(missing.values()), list(missing)
        else:
            use, places, named = Use.USED if is_used else Use.READ, [action.place for action, _ in uses], columns
        if places:
            yield ArtifactExperience(
                artifact=table_id(table, actions[0].run.used),
                form=Form.TABLE,
                use=use,
                places=places,
                contribution=listed(named),
                names=columns,
                missing=[name for name in missing if name not in columns],
                sought=named if use is Use.LACKED else (),
            )


def joins(actions: Sequence[AgentAction]) -> Iterator[Join]:
    """Yield the joins in the queries that the database accepted."""
    for action, query in _queries(actions):
        for columns in query.joins if action.result.status is StepStatus.PASSED else ():
            left, right = sorted(Column(table_id(column.table, action.run.used), column.name) for column in columns)
            yield Join(left, right, action.place)


def _queries(actions: Sequence[AgentAction]) -> Iterator[tuple[AgentAction, ParsedQuery]]:
    return ((action, query) for action in actions if (text := query_of(action)) and (query := read_query(text)).tables)


def _missing(action: AgentAction, query: ParsedQuery, table: str) -> str:
    """Return the column that the database reported missing from a table, or ""."""
    name = missing_column(action.step.observation) if action.result.status is StepStatus.FAILED else ""
    return name if name in query.tables.get(table, ()) else ""
