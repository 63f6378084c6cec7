"""Detect a database error in a tool's result, whichever driver or framework wraps it.

Many log formats have no error flag, so the text has to be matched.
"""

import json
import re

from hardwon.core.lazy_regex import any_case, regex

# Prefixes that frameworks put before an error. They are stripped, so that an error has the same signature under every
# framework.
_WRAPPER = (
    r"(?:an? )?(?:\w+ )?(?:error|exception) (?:occurred|(?:while )?(?:executing|running|calling|invoking))"
    r"|(?:the )?(?:query|sql|tool|execution|statement)(?: \w+)? (?:failed|raised)\b"
    r"|(?:could not|couldn't|failed to|unable to) (?:run|execute)\b"
)
_DATABASE_ERROR = any_case(
    r"\(?(?:\w+\.)+\w*(?:error|exception)\b",  # sqlite3.OperationalError, (pymysql.err.ProgrammingError)
    r"\(?(?:\w+\.)+(?:errors?|exceptions?|err)\.\w+",  # psycopg.errors.UndefinedColumn
    r"(?:undefined|ambiguous)(?:column|table|function)\b",
    r"(?:sql|sqlite|database|db|query|binder|catalog|parser|conversion|constraint|parse|runtime)[ _]error\b ?[-:(n]",
    r"\(?\d{4} \(\w{5}\): ",  # MySQL: 1054 (42S22): ...
    # PyMySQL's (1054, "Unknown column ...") has the shape of a row, such as (2024, 'North'), so its words decide.
    r"\(?\d{4}, ['\"].*(?:unknown (?:column|table|database)|(?:doesn.?'t|does not) exist|is ambiguous|error in your"
    r"|invalid use of|denied (?:for|to) user|group by|more than 1 row|operand should|must have its own alias"
    r"|not unique table|number of columns|duplicate (?:entry|column)|incorrect \w+ (?:value|count)|mysql server)",
    r"\d{6} \(\w{5}\): ",  # Snowflake
    r"sql compilation error\b",
    r"\(?'\w{5}', ['\"]\[\w{5}\]",  # ODBC
    r"ora-\d{5}:|msg \d+, level \d+|code: \d+\. db::exception",  # Oracle, SQL Server, ClickHouse
    r"\[(?:unresolved_\w+|table_or_view_not_found|parse_syntax_error)[\w.]*\]",  # Spark
    r"(?:400 )?(?:unrecognized name: |syntax error[: ]|name \S+ not found inside)",  # BigQuery
    r"(?:404 )?not found: table ",
    # The bare messages, as `str(error)` gives them.
    r"no such (?:column|table|function): |ambiguous column name: |near \".*\": syntax error",
    r"misuse of (?:aliased )?(?:aggregate|window)|wrong number of arguments to function |malformed json$",
    r"\w+ (?:order|group) by term (?:out of range|does not match)|selects to the left and right of ",
    r"sub-select returns \d|aggregate functions are not allowed in |cannot join using column |division by zero$",
    r"(?:column|relation|function|schema) \S+ (?:of relation \S+ )?does not exist|column reference \S+ is ambiguous",
    r"operator does not exist: |missing from-clause entry|column \S+ must appear in the group by",
    r"unknown column '|table '\S+' doesn't exist|you have an error in your sql|invalid (?:column|object) name '",
    r"incorrect number of bindings|incomplete input$|unrecognized token: |you can only execute one statement",
    r"invalid input syntax for |no function matches |canceling statement due to ",
    r"permission denied for (?:table|relation|schema) |access to \S+ is prohibited",
)
_NO_COLUMN = (
    r"(?:no such|unknown|invalid) column(?: name)?:? |invalid identifier |unrecognized name: |column named "
    r"|(?:column|name) (?=\S+ (?:of relation \S+ )?(?:does not exist|not found|cannot be resolved))"
)
# A tool returned a dict, and the framework passed it through `str`.
_PRINTED_ERROR = regex(r"""\{'error': (['"])(.+)\1\}""")
# Only this many leading characters are searched. Further in, the same words are probably data, such as a table of
# errors.
_HEAD_LENGTH = 2000


def database_error(output: str) -> str:
    """Return the database's error message if a tool's result is one, or else ""."""
    text = _unwrap(output.strip())
    bare = re.sub(rf"\A(?:(?:{_WRAPPER}|error(?=:))[^:\n]{{0,200}}:\s*)+", "", text, flags=re.IGNORECASE)
    if _DATABASE_ERROR.match(bare[:_HEAD_LENGTH]):
        # The lines after the first repeat the query, with its values. Snowflake's message is on the second line.
        lines = bare.splitlines()[: 2 if "compilation error" in bare[:_HEAD_LENGTH] else 1]
        return " ".join(map(str.strip, lines))
    return ""


def is_wrapped_error(output: str) -> bool:
    """Return whether a framework reports a tool's failure, as in "An error occurred while running the tool"."""
    return bool(re.match(_WRAPPER, _unwrap(output.strip()), re.IGNORECASE))


def missing_column(output: str) -> str:
    """Return the column that an error reports as missing, in lower case and without its table, or else ""."""
    found = re.search(rf"(?:{_NO_COLUMN})([\w.'\"`\\]+)", output, re.IGNORECASE)
    return re.sub(r"\W", "", found[1].rstrip(".").rpartition(".")[2]).lower() if found else ""


def _unwrap(output: str) -> str:
    """Unwrap the text from a JSON string, an object with a single field, or a single MCP text block."""
    if printed := _PRINTED_ERROR.fullmatch(output):
        return printed[2].replace("\\n", "\n")
    if len(output) > _HEAD_LENGTH or not output.startswith(('"', "{", "[{")):
        return output
    try:
        value = json.loads(output)
    except (ValueError, RecursionError):
        return output
    match value:
        case [{"type": "text", "text": text}]:
            value = text
        case dict() if len(value) == 1 and value.keys() <= {"result", "output", "content", "text"}:
            [value] = value.values()
    return value if isinstance(value, str) else output
