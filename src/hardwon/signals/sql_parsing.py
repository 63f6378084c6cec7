"""Parse SQL to find the tables and columns that it uses, and the columns on which it joins."""

import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.lazy_regex import regex

if TYPE_CHECKING:
    from sqlglot import exp
    from sqlglot.optimizer.scope import Scope

_STATEMENT = regex(
    r"^[\s(]*(?:select\b.+?\bfrom|with\b.+?\bselect|insert\s+into|update\b.+?\bset|delete\s+from)\b",
    re.IGNORECASE | re.DOTALL,
)
_COMMENT_OR_CLIENT_LINE = regex(r"^[ \t]*(?:--|[.\\][a-z]).*$", re.MULTILINE)
# Logs do not name the dialect. Together, these cover every way of quoting an identifier.
_DIALECTS = ("sqlite", "postgres", "mysql", "bigquery", "snowflake", "tsql")
_CATALOGUE = regex(r"(?:^|\.)(?:information_schema\.|pg_|sqlite_|pragma_|sys\.|dual$)")
# Longer statements are data dumps, which take seconds to parse.
_MAX_LENGTH = 20_000
# A table name, perhaps qualified, that does not end in something like a source file's extension.
_TABLE_NAME = regex(r"\w+(\.\w+){0,2}(?<!\.\w)(?<!\.\w\w)(?<!\.java)")


class Column(NamedTuple):
    table: str
    name: str

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"


@dataclass(frozen=True, slots=True)
class ParsedQuery:
    """The tables, columns and joins of a query, without its values.

    Names are in lower case, and qualified as they are in the query.
    """

    tables: dict[str, list[str]]
    """Maps each table to those of its columns that the query names."""
    joins: list[tuple[Column, Column]]


@lru_cache(maxsize=256)
def is_sql(text: str) -> bool:
    return len(text) <= _MAX_LENGTH and any(map(_STATEMENT.match, _COMMENT_OR_CLIENT_LINE.sub("", text).split(";")))


@lru_cache(maxsize=256)
def read_query(text: str) -> ParsedQuery:
    """Parse one or more SQL statements. The result is empty if the text is not SQL."""
    query = ParsedQuery({}, [])
    for scope in _scopes(_COMMENT_OR_CLIENT_LINE.sub("", text)) if is_sql(text) else ():
        tables = _tables(scope)
        for table in tables.values():
            query.tables.setdefault(table, [])
        for column in filter(None, (_column(node, scope) for node in _nodes_in(scope, "Column"))):
            names = query.tables.setdefault(column.table, [])
            if column.name not in names:
                names.append(column.name)
        query.joins.extend(join for join in _joins(scope) if join not in query.joins)
    return query


def is_schema(artifact: str, text: str) -> bool:
    """Return whether a text defines the table `artifact`: `orders(id, total)`, `shop.orders: id, total` or DDL."""
    name = re.escape(artifact.rpartition(".")[2])
    outline = rf"(table:? )?([\w.]+\.)?{name}( ?\(\w[^\n]*,[^\n]*\)|: \w+(, \w+)+)\s*"
    definition = rf"\s*create\s+(table|view)\b[^(]*?\b{name}\b.*"
    return bool(_TABLE_NAME.fullmatch(artifact) and re.fullmatch(f"{outline}|{definition}", text, re.I | re.S))


def names_in(text: str) -> set[str]:
    """Return the words of a table definition or a query, in lower case."""
    return set(re.findall(r"\w+", text.lower()))


def table_id(table: str, given: Collection[str]) -> str:
    """Return the one id in `given` that names the same table, more or less qualified, or else `table` itself."""
    alike = [name for name in given if f".{name.lower()}".endswith(f".{table}") or table.endswith(f".{name.lower()}")]
    return alike[0] if len(alike) == 1 else table


@lru_cache(maxsize=64)
def parsed(text: str) -> tuple[str, list["exp.Expr"]]:
    """Return the first dialect that can parse a text, and the statements. Both are empty if no dialect can."""
    import sqlglot
    from sqlglot.errors import SqlglotError

    # sqlglot warns about every statement that it does not support, and agents run many of those.
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    for dialect in _DIALECTS:
        try:
            return dialect, list(filter(None, sqlglot.parse(text, dialect=dialect)))
        except (SqlglotError, RecursionError):
            continue
    return "", []


def _scopes(text: str) -> list["Scope"]:
    from sqlglot.errors import SqlglotError
    from sqlglot.optimizer.scope import traverse_scope

    try:
        return [scope for statement in parsed(text)[1] for scope in traverse_scope(_as_select(statement.copy()))]
    except (SqlglotError, RecursionError):
        return []


def _as_select(statement: "exp.Expr") -> "exp.Expr":
    """Rewrite an INSERT, UPDATE or DELETE as a SELECT on the same tables, since only queries have scopes."""
    from sqlglot import exp

    if not isinstance(statement, exp.Insert | exp.Update | exp.Delete) or not (target := statement.find(exp.Table)):
        return statement
    sources = [statement.args.get("from_"), *(statement.args.get("using") or ())]
    select = exp.select(*statement.expressions or ["1"]).from_(target)
    for table in (source.find(exp.Table) for source in sources if source):
        select = select.join(table) if table else select
    for name in ("where", "with_"):
        select.set(name, statement.args.get(name))
    return select.select(exp.Subquery(this=inner)) if isinstance(inner := statement.expression, exp.Query) else select


def _nodes_in(scope: "Scope", kind: str) -> Iterator["exp.Expr"]:
    """Yield the nodes of one type that belong to a scope itself, and not to its subqueries."""
    return (node for node in scope.walk() if type(node).__name__ == kind)


def _tables(scope: "Scope") -> dict[str, str]:
    """Map each alias to its table in the query's order, leaving out subqueries and system catalogues."""
    from sqlglot import exp

    names = {
        alias.lower(): ".".join(part.name for part in source.parts).lower()
        for alias, source in scope.sources.items()
        if isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)
    }
    return {alias: name for alias, name in names.items() if not _CATALOGUE.search(name)}


def _column(node: "exp.Expr", scope: "Scope | None") -> Column | None:
    from sqlglot import exp

    if scope is None or not isinstance(node, exp.Column) or not isinstance(node.this, exp.Identifier):
        return None
    tables, name = _tables(scope), node.name.lower()
    if node.table:
        table = tables.get(node.table.lower())
        return Column(table, name) if table else _column(node, scope.parent)
    # A double-quoted word may be a string value in SQLite and MySQL, as a dollar-quoted one is in PostgreSQL.
    is_certain = len(tables) == len(scope.sources) == 1 and not (node.this.quoted or name.startswith("$"))
    return Column(next(iter(tables.values())), name) if is_certain and not _is_alias(node, scope) else None


def _is_alias(node: "exp.Expr", scope: "Scope") -> bool:
    """Return whether a name refers to a result column, as in `SUM(total) AS revenue ... ORDER BY revenue`."""
    from sqlglot import exp

    results = (result for result in scope.expression.expressions if isinstance(result, exp.Alias))
    return any(
        each.alias.lower() == node.name.lower() and node.find_ancestor(exp.Alias) is not each for each in results
    )


def _joins(scope: "Scope") -> Iterator[tuple[Column, Column]]:
    sides = [(_column(node.this, scope), _column(node.expression, scope)) for node in _nodes_in(scope, "EQ")]
    tables = _tables(scope)
    for join in _nodes_in(scope, "Join"):
        # With more tables before it, only the schema could tell which one has the column.
        if len(tables) > 1 and join.alias_or_name.lower() == list(tables)[1]:
            first, second, *_ = tables.values()
            names = [name.name.lower() for name in join.args.get("using") or ()]
            sides += [(Column(first, name), Column(second, name)) for name in names]
    for left, right in sides:
        if left and right and left.table != right.table:
            yield min(left, right), max(left, right)
