"""Replace the values in a SQL query with placeholders, so that it can be shown to other users."""

import re
from collections.abc import Collection
from itertools import pairwise

from sqlglot import exp, tokenize
from sqlglot.tokenizer_core import Token, TokenType

from hardwon.core.lazy_regex import regex
from hardwon.signals.sql_parsing import parsed

PLACEHOLDER = "?"
# Format strings and units, which reveal no data: '%Y-%m', 'month', 'start of year', ', '.
_FORMAT = regex(
    r"(?:%[a-z]|yyyy|mm|dd|[\W_])*|(?:start of )?(?:second|minute|hour|day|week|month|quarter|year)|now", re.IGNORECASE
)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike, exp.In, exp.Between)
_PARAMETER = re.compile(r"(?:(?<![\w:\]])[:@$]|%\()(?P<name>[^\W\d])")
# An alias this short is a table's initials.
_MAX_INITIALS = 2


def template(query: str, public: Collection[str] = ()) -> str:
    """Return a query on one line, without comments and with `?` for each value.

    Return "" unless the query is a single read-only statement. Strings in `public`, such as those in table definitions,
    are not replaced. An alias may contain the user's words too, so it is renamed unless all of its words occur in the
    query's tables, columns and functions.
    """
    dialect, statements = parsed(query)
    if len(statements) != 1 or not isinstance(statement := statements[0], exp.Query):
        return ""
    if statement.find(exp.Insert, exp.Update, exp.Delete, exp.Into):
        return ""
    # Backticks and brackets only ever quote a name.
    quoted = (node for node in statement.find_all(exp.Identifier) if '"' in query and _is_quoted_value(node))
    values = {node.meta.get("start") for node in quoted}
    preserved = {node.meta.get("start") for node in statement.find_all(exp.Literal) if _is_structural(node)}
    aliases = _renamed_aliases(statement)
    words, end, tokens = [], 0, tokenize(query, dialect)
    aliases |= _renamed_parameters(query, tokens)
    preserved |= {token.start for before, token in pairwise(tokens) if _is_public_string(token, before, public)}
    for token in tokens:
        text = query[token.start : token.end + 1]
        if token.start in values or (_is_value(token) and token.start not in preserved):
            text = PLACEHOLDER
        elif token.start in aliases:
            text = aliases[token.start]
        words.append(" " * (token.start > end) + text)
        end = token.end + 1
    result = " ".join("".join(words).split()).strip(" ;")
    # The parser does not give a position for every name. Return no template rather than one that leaks a name.
    return "" if -1 in aliases or None in values else result


def _is_value(token: Token) -> bool:
    # In the SQLite dialect, PostgreSQL's $$text$$ and a $parameter are tokenised as names.
    has_dollar = bool(re.search(r"\$\w*\$|^\$\w", token.text))
    return has_dollar or token.token_type is TokenType.NUMBER or token.token_type.name.endswith("STRING")


def _is_public_string(token: Token, before: Token, public: Collection[str]) -> bool:
    is_format = _FORMAT.fullmatch(token.text) and before.token_type not in (TokenType.LIKE, TokenType.ILIKE)
    return token.token_type is TokenType.STRING and (token.text in public or bool(is_format))


def _is_structural(literal: exp.Literal) -> bool:
    """Return whether a literal is a column position, a limit or a unit factor, rather than data."""
    if literal.is_string:
        return False
    is_position = isinstance(literal.parent, exp.Limit | exp.Group | exp.Ordered) or literal.arg_key == "decimals"
    is_unit = literal.name in ("1", "1.0", "100", "100.0") and not isinstance(literal.parent, _COMPARISONS)
    return is_position or is_unit or literal.name == "0"


def _is_quoted_value(name: exp.Identifier) -> bool:
    """Return whether a quoted identifier may be a string, as "Ann" in `name = "Ann"` is in SQLite and MySQL."""
    column = name.parent
    if not (name.quoted and isinstance(column, exp.Column) and not column.table):
        return False
    # A label for the rows, as in `SELECT "Ann" AS who`, or a name with no table that it could be a column of.
    if isinstance(column.parent, exp.Alias) or not column.root().find(exp.Table):
        return True
    # Beside a name that is not quoted, as in `instr(name, "Ann")` or `name || "Ann"`.
    if isinstance(operation := column.parent, exp.Func | exp.DPipe) and any(
        not other.quoted for other in operation.find_all(exp.Identifier)
    ):
        return True
    operand = column.parent if isinstance(column.parent, exp.Func) else column
    comparison = operand.find_ancestor(exp.Predicate, exp.If, exp.Case)
    if comparison is None:
        return False
    others = (other for other in comparison.find_all(exp.Column) if other is not column)
    is_on_left = any(node is column for node in comparison.this.walk()) if comparison.this else False
    return not is_on_left or any(other.table or not other.this.args.get("quoted") for other in others)


def _renamed_aliases(statement: exp.Query) -> dict[int, str]:
    """Map each position of an alias that must be hidden to a neutral name, such as `alias1`."""
    named = [node.args.get("alias") for node in statement.find_all(exp.Alias)]
    named += (name for node in statement.find_all(exp.TableAlias) for name in (node.this, *node.columns))
    named += (node.this for node in statement.find_all(exp.Window) if isinstance(node.this, exp.Identifier))
    aliases = dict.fromkeys(name.name.lower() for name in named if name)
    real = [
        node.name
        for node in statement.find_all(exp.Table, exp.Column)
        if node.name.lower() not in aliases and not (isinstance(node, exp.Column) and _may_be_value(node))
    ]
    real += (node.name for node in statement.find_all(exp.Column) if _is_aliased_as_itself(node))
    real += (node.name for node in statement.find_all(exp.Table) if node.name.lower() == node.alias.lower())
    real += (node.key for node in statement.find_all(exp.Func))
    known = {word.removesuffix("s") for name in real for word in name.lower().split("_")}
    to_rename = [
        alias
        for alias in aliases
        if len(alias) > _MAX_INITIALS and not known.issuperset(word.removesuffix("s") for word in alias.split("_"))
    ]
    names = (node for node in statement.find_all(exp.Identifier) if node.name.lower() in to_rename)
    return {node.meta.get("start", -1): f"alias{to_rename.index(node.name.lower()) + 1}" for node in names}


def _renamed_parameters(query: str, tokens: list[Token]) -> dict[int, str]:
    """Map each position of a named parameter to a neutral name, since it may have been named after its value."""
    starts = {found.start("name") for found in _PARAMETER.finditer(query)}
    names = {token.start: token.text for token in tokens if token.start in starts}
    distinct = list(dict.fromkeys(names.values()))
    return {start: f"value{distinct.index(name) + 1}" for start, name in names.items()}


def _may_be_value(column: exp.Column) -> bool:
    return "$" in column.name or (isinstance(column.this, exp.Identifier) and _is_quoted_value(column.this))


def _is_aliased_as_itself(column: exp.Column) -> bool:
    """Return whether a column's result is given the column's own name, as in `SUM(total) AS total`."""
    result = column.find_ancestor(exp.Alias)
    return result is not None and result.alias.lower() == column.name.lower()
