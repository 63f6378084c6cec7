"""Keep an end user's personal values out of the pitfalls and commands that all users are given."""

from collections.abc import Iterable, Iterator, Mapping

from hardwon.core.evidence import Finding
from hardwon.core.record import Kind
from hardwon.learn.error_recovery.sql_fixes import literals_in, query_of
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.database_errors import missing_column
from hardwon.signals.sql_parsing import names_in
from hardwon.signals.step_result import StepStatus

# Shorter words appear in most messages by chance.
_MIN_WORD_LENGTH = 3


def without_personal_values(findings: Iterable[Finding], analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Drop each pitfall or command finding that contains a personal value.

    Worked queries are exempt, because their templates already leave values out.
    """
    values = _personal_values(analysis) if any(run.is_private for run in analysis.runs) else set()
    for finding in findings:
        is_quoted = values and finding.kind in (Kind.PITFALL, Kind.COMMAND) and "template" not in finding.detail
        if not (is_quoted and _contains_value(finding.detail, values)):
            yield finding


def _personal_values(analysis: ThreadAnalysis) -> set[str]:
    """Return the words of query literals, and the user's words that appear in a call.

    Program names and the identifiers of successful queries are not personal, and are left out.
    """
    from hardwon.signals.sql_template import template  # The parser is slow to load.

    typed = _words(words for run in analysis.runs for words in (*run.said, *(step.heard for step in run.steps)))
    values, names = set[str](), set[str]()
    for action in analysis.timeline.actions:
        query = query_of(action)
        values |= _words(literals_in(query)) | (typed & _words(_texts([action.step.action, action.step.arguments])))
        names |= _words([action.call.program] if action.call else [])
        if query and action.result.status is StepStatus.PASSED:
            names |= _words([template(query)])
    return values - names


def _contains_value(detail: Mapping[str, object], values: set[str]) -> bool:
    # An agent may guess a column's name from the question. Correcting `amount` to `total` is still a fact of the
    # schema, not a personal value.
    fix = detail.get("fix")
    is_renaming = isinstance(fix, Mapping) and "?" not in fix["advice"]
    guessed = missing_column(str(detail.get("error"))) if is_renaming else ""
    return not (values - {guessed}).isdisjoint(_words(_texts(detail)))


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in names_in(text.replace("_", " ")) if len(word) >= _MIN_WORD_LENGTH}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
