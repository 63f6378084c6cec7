"""Experience of tables, from the SQL that a run ran."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hardwon.core.artifact import Form, Use
from hardwon.core.evidence import Place
from hardwon.learn.act import Act
from hardwon.learn.experience.experience import Experience, listed
from hardwon.learn.recovery.sql import query_of
from hardwon.signals.sql import Column, Query, read_query
from hardwon.signals.verdict import State

_NO_COLUMN = re.compile(
    r"""(?:(?:no such|unknown|invalid) column(?: name)?:? |column (?=\S+ (?:does )?not ))['"`]?([\w.]+)""",
    re.IGNORECASE,
)


class Join(NamedTuple):
    left: Column
    right: Column
    place: Place


def experiences(acts: Sequence[Act]) -> Iterator[Experience]:
    queries = list(_queries(acts))
    ran = [(act, query) for act, query in queries if act.verdict.state is State.PASSED]
    for table in dict.fromkeys(table for _, query in queries for table in query.tables):
        uses = [(act, query) for act, query in ran if table in query.tables]
        columns = [column for _, query in reversed(uses) for column in query.tables[table]]
        missing = {name: act.place for act, query in queries if (name := _missing(act, query, table))}
        # An agent looks into many tables on its way to the query that answers.
        is_used = any(query is ran[-1][1] or query.joins for _, query in uses)
        if missing and not is_used:
            use, places, named = Use.LACKED, list(missing.values()), list(missing)
        else:
            use, places, named = Use.USED if is_used else Use.READ, [act.place for act, _ in uses], columns
        if places:
            yield Experience(
                artifact=_id(table, acts[0].run.used),
                form=Form.TABLE,
                use=use,
                places=places,
                contribution=listed(named),
                names=columns,
                sought=named if use is Use.LACKED else (),
            )


def joins(acts: Sequence[Act]) -> Iterator[Join]:
    """Only a query that the database accepted proves a join."""
    for act, query in _queries(acts):
        for columns in query.joins if act.verdict.state is State.PASSED else ():
            left, right = sorted(Column(_id(column.table, act.run.used), column.name) for column in columns)
            yield Join(left, right, act.place)


def _queries(acts: Sequence[Act]) -> Iterator[tuple[Act, Query]]:
    return ((act, query) for act in acts if (text := query_of(act)) and (query := read_query(text)).tables)


def _missing(act: Act, query: Query, table: str) -> str:
    """The column that the database said a table does not have."""
    complaint = _NO_COLUMN.search(act.step.observation) if act.verdict.state is State.FAILED else None
    name = complaint[1].rsplit(".", 1)[-1].lower() if complaint else ""
    return name if name in query.tables.get(table, ()) else ""


def _id(table: str, given: Collection[str]) -> str:
    """The caller's own id for a table, which may have more of its schema than the query does, or less."""
    alike = [name for name in given if f".{name.lower()}".endswith(f".{table}") or table.endswith(f".{name.lower()}")]
    return alike[0] if len(alike) == 1 else table
