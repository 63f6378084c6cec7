"""A database's error in a tool's result, whatever driver or framework wraps it. Many formats have no error flag."""

import json
import re

from hardwon.core.lazy_regex import any_case, regex

# What frameworks put before an error. Each is taken off, so that one error has one signature under all of them.
_WRAPPER = (
    r"(?:an? )?(?:\w+ )?(?:error|exception) (?:occurred|(?:while )?(?:executing|running|calling|invoking))"
    r"|(?:the )?(?:query|sql|tool|execution|statement)(?: \w+)? (?:failed|raised)\b"
    r"|(?:could not|couldn't|failed to|unable to) (?:run|execute)\b"
)
_ANNOUNCED = any_case(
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
# An error is stated at once. Further in, the same words are a row of some table of errors.
_OPENING = 2000


def database_error(output: str) -> str:
    """The database's own words, if a tool's result is an error; else ""."""
    text = _unquoted(output.strip())
    bare = re.sub(rf"\A(?:(?:{_WRAPPER}|error(?=:))[^:\n]{{0,200}}:\s*)+", "", text, flags=re.IGNORECASE)
    if _ANNOUNCED.match(bare[:_OPENING]):
        # The lines after the first repeat the query, with its values. Snowflake's first lines only announce.
        lines = bare.splitlines()[: 2 if "compilation error" in bare[:_OPENING] else 1]
        return " ".join(map(str.strip, lines))
    return ""


def is_wrapped_error(output: str) -> bool:
    """Whether a framework says that a tool failed, as in "An error occurred while running the tool"."""
    return bool(re.match(_WRAPPER, _unquoted(output.strip()), re.IGNORECASE))


def missing_column(output: str) -> str:
    """The column that an error says is not there, in lower case and without its table; else ""."""
    found = re.search(rf"(?:{_NO_COLUMN})([\w.'\"`\\]+)", output, re.IGNORECASE)
    return re.sub(r"\W", "", found[1].rstrip(".").rpartition(".")[2]).lower() if found else ""


def _unquoted(output: str) -> str:
    """The text in a JSON string, in an object that holds nothing else, or in MCP's one block of text."""
    if printed := _PRINTED_ERROR.fullmatch(output):
        return printed[2].replace("\\n", "\n")
    if len(output) > _OPENING or not output.startswith(('"', "{", "[{")):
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
