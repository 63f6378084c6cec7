"""Extract SQL from actions, and find what fixed a query: the name that the schema or dialect really uses."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.fix import Fix
from hardwon.learn.error_recovery.retry_matching import is_misspelling
from hardwon.signals import toolchains
from hardwon.signals.command_classification import Invocation, invocations
from hardwon.signals.error_parsing import Error
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.sql_parsing import is_sql, names_in, read_query, table_id
from hardwon.signals.step_result import StepStatus

_STATEMENT = re.compile(r"\b(select|with|insert|update|delete)\b.*\b(from|into|set)\b.*", re.IGNORECASE | re.DOTALL)
# A literal is one token, and is never repeated in advice.
_TOKEN = re.compile(r"'(?:[^']|'')*'|\w+(?:\.\w+)*|[^\w\s]")
# A query of the database's own catalogue is exploration, not an answer.
_CATALOGUE = re.compile(r"\b(sqlite_(master|schema)|information_schema|pg_\w+|pragma_\w+|sys\.\w+)\b", re.IGNORECASE)
_EXECUTES = re.compile(r"\b(execute\w*|read_sql\w*|query|prepare|sql)\(", re.IGNORECASE)
_STRING = re.compile(r"""(\"{3}|'{3}|["'`])((?:\\.|(?!\1).)*?)\1""", re.DOTALL)
# A program that creates its own tables is an experiment, and those tables are not artifacts.
_OWN_TABLES = re.compile(r":memory:|\bcreate\s+table\b", re.IGNORECASE)
_DATABASE_ERROR = re.compile(
    r"(Operational|Programming|Database|Undefined|Sqlite|Binder|Catalog)\w*\b|no such (col|tab)"
)
# Queries less similar than this ask different questions.
_SAME_QUERY = 0.5
_MAX_TOKENS = 12


def query_of(action: AgentAction) -> str:
    """Return the SQL that an action ran, or ""."""
    if is_sql(action.step.action):
        return action.step.action if _is_first(action) else ""
    if action.call is None:
        texts = (
            [value for value in action.step.arguments.values() if isinstance(value, str)]
            if not action.file_accesses
            else []
        )
        return next((text.strip() for text in texts if _STATEMENT.match(text.strip()) or _is_commented(text)), "")
    if action.call.tool in toolchains.SQL_TOOLS:
        texts = [
            *action.call.command.words,
            action.call.command.stdin,
            action.source,
            _piped_into(action.call, action.step.action),
        ]
    else:
        return _in_program(action)
    return next((match[0] for text in texts if (match := _STATEMENT.search(text))), "")


def literals_in(query: str) -> list[str]:
    """Return the contents of a query's non-empty string literals."""
    return [token[1:-1] for token in _TOKEN.findall(query) if token[0] == "'" and len(token) > 2]


def is_same_question(old: str, new: str) -> bool:
    """Return whether a new query is similar enough to be another attempt at the old one."""
    if _CATALOGUE.search(new) and not _CATALOGUE.search(old):
        return False
    return SequenceMatcher(None, _tokens(old.lower()), _tokens(new.lower())).ratio() >= _SAME_QUERY


def query_fix(old: str, new: str, error: Error, ids: Collection[str] = ()) -> Fix | None:
    """Return the fix made of the part of a query that the error names and that was then rewritten.

    `ids` are the artifact ids that the caller reported, by which tables are named.
    """
    before, after = _tokens(old), _tokens(new)
    subjects = {subject.rsplit(".", 1)[-1] for subject in error.subjects} or set(_tokens(error.line.lower()))
    matcher = SequenceMatcher(None, [token.lower() for token in before], [token.lower() for token in after], False)
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        wrong, right = before[start:end], after[new_start:new_end]
        named = [token for token in wrong if token.lower().rsplit(".", 1)[-1] in subjects]
        if change != "replace" or not named or len(wrong) > _MAX_TOKENS or len(right) > _MAX_TOKENS:
            continue
        if is_misspelling(named[0].lower(), right[0].lower()):
            return None
        advice = f"write `{_join_tokens(right)}` instead of `{_join_tokens(wrong)}`{_describe_new_joins(before, after)}"
        return Fix(
            key=f"sql {_join_tokens(right).lower()}",
            advice=advice,
            risk=command_risk(new),
            artifacts=_tables_in(advice, new, ids),
            # A list of columns in the place of one is more often another question than that column's real name.
            needs_second_witness="," in right and "," not in wrong and "(" not in right,
        )
    if joins := _describe_new_joins(before, after):
        advice = f"qualify the name{joins}"
        return Fix(key=f"sql{joins}", advice=advice, risk=command_risk(new), artifacts=_tables_in(advice, new, ids))
    return None


def _tables_in(advice: str, query: str, ids: Collection[str]) -> tuple[str, ...]:
    """Return the tables that the advice names, directly or by a column. It may go out of date when they change."""
    tables, names = read_query(query).tables, names_in(" ".join(advice.split("`")[1::2]))
    named = [table for table, columns in tables.items() if not names.isdisjoint((table.rpartition(".")[2], *columns))]
    return tuple(table_id(table, ids) for table in named or tables)


def _is_commented(text: str) -> bool:
    return text.lstrip().startswith(("--", "(")) and is_sql(text)


def _is_first(action: AgentAction) -> bool:
    """Return whether an action is the first of its step. Parsed as shell, one query may become several commands."""
    return action.call is None or action.call == invocations(action.step.action)[0]


def _piped_into(call: Invocation, script: str) -> str:
    if not call.command.piped:
        return ""
    source = next((before for before, after in pairwise(invocations(script)) if after == call), None)
    if source and source.tool in ("echo", "printf"):
        return " ".join(source.command.words[1:]).replace("\\n", "\n")
    return source.command.stdin if source and source.tool == "cat" else ""


def _in_program(action: AgentAction) -> str:
    """Return the queries in the agent's own code, unless it failed for a reason unrelated to the database."""
    queries = _queries_in(action.source) if action.is_own else ""
    if queries and action.result.status is StepStatus.FAILED and not _DATABASE_ERROR.search(action.step.observation):
        return ""
    return queries


# Cached because an agent runs one script many times, and several learners examine each time.
@lru_cache(maxsize=64)
def _queries_in(source: str) -> str:
    if not _EXECUTES.search(source) or _OWN_TABLES.search(source):
        return ""
    # Join adjacent string literals.
    code = re.sub(r"""(?<!["'])(["'])\s*\n\s*\1(?!\1)""", "", source)
    strings = (re.sub(r"\\(.)", r"\1", text.replace("\\n", "\n")) for _, text in _STRING.findall(code))
    return ";\n".join(text.strip().rstrip(";") for text in strings if is_sql(text))


def _tokens(query: str) -> list[str]:
    return ["?" if token[0] == "'" or token.isdigit() else token for token in _TOKEN.findall(query)]


def _join_tokens(tokens: list[str]) -> str:
    return re.sub(r" ?([.(]) ?| ([,)])", r"\1\2", " ".join(tokens))


def _describe_new_joins(before: list[str], after: list[str]) -> str:
    tables = [after[at + 1] for at, token in enumerate(after[:-1]) if token.lower() == "join"]
    joined = [f"`{table}`" for table in tables if table not in before]
    return f", joining {' and '.join(joined)}" if joined else ""
