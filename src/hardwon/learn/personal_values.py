"""Keeping an end user's values out of what their errors and commands teach everybody."""

from collections.abc import Iterable, Iterator, Mapping

from hardwon.core.evidence import Finding
from hardwon.core.record import Kind
from hardwon.learn.error_recovery.sql_fixes import literals_in, query_of
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.database_errors import missing_column
from hardwon.signals.sql_parsing import names_in
from hardwon.signals.step_result import StepStatus

# A shorter word is in any message by chance.
_LEAST_LENGTH = 3


def without_personal_values(findings: Iterable[Finding], analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Drops each pitfall and command that would repeat one. A worked query has its own way to leave them out."""
    values = _values(analysis) if any(run.is_private for run in analysis.runs) else set()
    for finding in findings:
        is_quoted = values and finding.kind in (Kind.PITFALL, Kind.COMMAND) and "template" not in finding.detail
        if not (is_quoted and _repeats(finding.detail, values)):
            yield finding


def _values(analysis: ThreadAnalysis) -> set[str]:
    """The strings in queries, and the user's own words that went into a call, but for programs and a query's names."""
    from hardwon.signals.sql_template import template  # The parser is slow to load.

    typed = _words(words for run in analysis.runs for words in (*run.said, *(step.heard for step in run.steps)))
    values, names = set[str](), set[str]()
    for act in analysis.timeline.acts:
        query = query_of(act)
        values |= _words(literals_in(query)) | (typed & _words(_texts([act.step.action, act.step.arguments])))
        names |= _words([act.call.program] if act.call else [])
        if query and act.result.state is StepStatus.PASSED:
            names |= _words([template(query)])
    return values - names


def _repeats(detail: Mapping[str, object], values: set[str]) -> bool:
    # A model guesses a column from the question, and `amount` for `total` is a fact of the schema.
    fix = detail.get("fix")
    is_renaming = isinstance(fix, Mapping) and "?" not in fix["advice"]
    guessed = missing_column(str(detail.get("error"))) if is_renaming else ""
    return not (values - {guessed}).isdisjoint(_words(_texts(detail)))


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in names_in(text.replace("_", " ")) if len(word) >= _LEAST_LENGTH}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(part)
    elif value is not None and not isinstance(value, bool):
        yield str(value)
