"""What got a query through: the name that the schema or the dialect really has."""

import re
from difflib import SequenceMatcher

from hardwon.learn.act import Act
from hardwon.learn.recovery.attempts import is_misspelling
from hardwon.learn.recovery.fix import Fix
from hardwon.signals import toolchains
from hardwon.signals.errors import Error
from hardwon.signals.risk import command_risk

_STATEMENT = re.compile(r"\b(select|with|insert|update|delete)\b.*\b(from|into|set)\b.*", re.IGNORECASE | re.DOTALL)
# A literal is one token, and is never repeated in advice.
_TOKEN = re.compile(r"'(?:[^']|'')*'|\w+(?:\.\w+)*|[^\w\s]")
# Asking the database about itself is a look around.
_CATALOGUE = re.compile(r"\b(sqlite_(master|schema)|information_schema|pg_\w+|pragma_\w+|sys\.\w+)\b", re.IGNORECASE)
# Queries less alike than this ask different questions.
_SAME_QUERY = 0.5
_MAX_TOKENS = 12


def query_of(act: Act) -> str:
    """The SQL that an act ran, or ""."""
    if act.call is None:
        texts = [value for value in act.step.arguments.values() if isinstance(value, str)] if not act.touches else []
        texts = [text for text in texts if _STATEMENT.match(text.strip())]
    elif act.call.tool in toolchains.SQL_TOOLS:
        texts = [*act.call.command.words, act.call.command.stdin, act.source]
    else:
        return ""
    return next((match[0] for text in texts if (match := _STATEMENT.search(text))), "")


def literals_in(query: str) -> list[str]:
    return [token[1:-1] for token in _TOKEN.findall(query) if token[0] == "'" and len(token) > 2]


def is_same_question(old: str, new: str) -> bool:
    if _CATALOGUE.search(new) and not _CATALOGUE.search(old):
        return False
    return SequenceMatcher(None, _tokens(old.lower()), _tokens(new.lower())).ratio() >= _SAME_QUERY


def query_fix(old: str, new: str, error: Error) -> Fix | None:
    """From the part of a query that the error names and that was then written otherwise."""
    before, after = _tokens(old), _tokens(new)
    faulted = {subject.rsplit(".", 1)[-1] for subject in error.subjects} or set(_tokens(error.line.lower()))
    matcher = SequenceMatcher(None, [token.lower() for token in before], [token.lower() for token in after], False)
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        wrong, right = before[start:end], after[new_start:new_end]
        named = [token for token in wrong if token.lower().rsplit(".", 1)[-1] in faulted]
        if change != "replace" or not named or len(wrong) > _MAX_TOKENS or len(right) > _MAX_TOKENS:
            continue
        if is_misspelling(named[0].lower(), right[0].lower()):
            return None
        advice = f"write `{_spelled(right)}` instead of `{_spelled(wrong)}`{_joins(before, after)}"
        return Fix(key=f"sql {_spelled(right).lower()}", advice=advice, risk=command_risk(new))
    if joins := _joins(before, after):
        return Fix(key=f"sql{joins}", advice=f"qualify the name{joins}", risk=command_risk(new))
    return None


def _tokens(query: str) -> list[str]:
    return ["?" if token[0] == "'" or token.isdigit() else token for token in _TOKEN.findall(query)]


def _spelled(tokens: list[str]) -> str:
    return re.sub(r" ?([.(]) ?| ([,)])", r"\1\2", " ".join(tokens))


def _joins(before: list[str], after: list[str]) -> str:
    tables = [after[at + 1] for at, token in enumerate(after[:-1]) if token.lower() == "join"]
    joined = [f"`{table}`" for table in tables if table not in before]
    return f", joining {' and '.join(joined)}" if joined else ""
