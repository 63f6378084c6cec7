"""The learner for worked queries: the SQL that answered a question, and the corrections that led to it.

The record holds the query without its values. The values and corrections stay in the evidence, which belongs to the
user who asked.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hardwon.core.advice.worked_query import WorkedQueryAdvice
from hardwon.core.artifact import Form, State
from hardwon.core.evidence import Candidate, Evidence, Finding
from hardwon.core.hashing import digest
from hardwon.core.record import Kind, Type
from hardwon.core.run import Outcome, Run
from hardwon.learn import evidence_counts, request_index_keys
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.sql_fixes import is_same_question, literals_in, query_of
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals import index_anchors, step_result
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.sql_parsing import is_schema, is_sql, read_query, table_id
from hardwon.signals.text_cleaning import shorten

# A longer query would not fit a briefing of the default budget.
_MAX_LENGTH = 1500
_CORRECTION_LENGTH = 200
_MAX_CORRECTIONS = 3
_WHOLE_TABLE = re.compile(r"select\s+(?:\*|count\(\*\))\s+from\s+\S+(?:\s+limit\s+\d+)?[\s;]*", re.IGNORECASE)
_OBJECTION = re.compile(
    r"\W*(?:no\b(?! (?:problem|worries|need|thanks))|nope|wrong|incorrect|actually|wait\b|not quite"
    r"|you (?:forgot|missed)"
    r"|(?:that|this|it|these|those)(?:['’]s| is| are| looks?| seems?) (?:wrong|incorrect|not|too|off))",
    re.IGNORECASE,
)
_ASKS_FOR_MORE = re.compile(
    r"\W*(?:now|and|also|next|then|same|thanks?|great|ok(?:ay)?|good|please|what|which|who|how|show|list|give|get|find"
    r"|break|sort|compare)\b|.*[?？]\s*$",
    re.IGNORECASE | re.DOTALL,
)
# Matches a statement of fact or of how to count something. "Revenue by country" is neither.
_EXPLAINS = re.compile(
    r"\b(?:is|are|means?|should(?:n['’]t)?|must|always|never|not|don['’]t|doesn['’]t|excludes?|includes?|counts|use"
    r"|ignore|instead|leave out)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class _QueryAnswer:
    """A query that answered a user's question, with the corrections that the user had made so far."""

    question: str
    action: AgentAction
    corrections: tuple[str, ...] = ()
    is_rejected: bool = False
    """Whether the user went on to correct it."""


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield a finding for each query that answered a question. Its topic is a hash of the query's template."""
    for answer in _answers(analysis):
        # The parser is slow to load, and most projects run no SQL.
        from hardwon.signals.sql_template import template

        run, query = answer.action.run, query_of(answer.action).strip().rstrip(";")
        definitions = (text for name, text in run.used.items() if is_schema(name, text))
        shared = template(query, {value for text in definitions for value in literals_in(text)})
        if shared and len(shared) <= _MAX_LENGTH:
            detail = {
                **request_index_keys.detail(run, answer.question),
                "query": query,
                "template": shared,
                "tables": {table_id(table, run.used): names for table, names in read_query(query).tables.items()},
                "corrections": [shorten(words, _CORRECTION_LENGTH) for words in answer.corrections[-_MAX_CORRECTIONS:]],
                "is_rejected": answer.is_rejected,
            }
            topic = f"query:{digest(template(query).lower())}"
            yield Finding(kind=Kind.COMMAND, topic=topic, run=run.id, places=(answer.action.place,), detail=detail)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidate for one query template, unless all its uses were wrong."""
    evidence = sorted(evidence, key=evidence_counts.recency)
    # A query that is wrong for one question may be right for another. For each question, the latest attempt decides.
    latest = {request_index_keys.of(item): item for item in evidence}
    support = [item for item in evidence if not (_is_wrong(item) or _is_wrong(latest[request_index_keys.of(item)]))]
    if not support:
        return
    # Runs differ in which values they show to be part of the schema, so use the template with fewest placeholders.
    most_complete = min(reversed(support), key=lambda item: item.detail["template"].count("?"))
    tables = most_complete.detail["tables"]
    states = (State(artifact=table, form=Form.TABLE, sought=columns) for table, columns in tables.items())
    yield Candidate(
        kind=Kind.COMMAND,
        type=Type.PROCEDURAL,
        topic=evidence[0].topic,
        advice=WorkedQueryAdvice(
            query=most_complete.detail["template"], is_proven=any(item.outcome is Outcome.SUCCESS for item in support)
        ),
        support=support,
        against=evidence_counts.witnesses(filter(_is_wrong, evidence)),
        keys=replace(
            request_index_keys.keys((item, 1.0) for item in support), anchors=frozenset({index_anchors.QUERY})
        ),
        artifacts=tuple(tables),
        metadata={
            "runs": evidence_counts.runs(support),
            "is_corrected": any(item.detail["corrections"] for item in support),
            **State.as_metadata(states),
        },
    )


def _is_wrong(item: Evidence) -> bool:
    return item.is_graded_failure or item.detail["is_rejected"]


def _answers(analysis: ThreadAnalysis) -> list[_QueryAnswer]:
    """Return the last query after each of the user's messages, with the question that it answers."""
    answers: list[_QueryAnswer] = []
    open_answer = None
    for run in analysis.runs:
        for words, action in _exchanges(run, analysis.timeline.actions_of(run)):
            if (
                open_answer
                and open_answer.action.run.person == run.person
                and _is_correction(words, open_answer, action)
            ):
                answers[-1] = replace(answers[-1], is_rejected=True)
                open_answer = replace(
                    open_answer, action=action or open_answer.action, corrections=(*open_answer.corrections, words)
                )
            else:
                open_answer = _QueryAnswer(words, action) if action else None
            if action and open_answer:
                answers.append(open_answer)
    return answers


def _exchanges(run: Run, actions: Sequence[AgentAction]) -> Iterator[tuple[str, AgentAction | None]]:
    """Yield each of the user's messages with the last query after it, or with None if that query failed."""
    # In a run that changes files, queries are exploration rather than answers.
    is_coding = any(action.purpose is CommandPurpose.FILE and not is_sql(action.step.action) for action in actions)
    queries = {action.place.step: action for action in actions if not is_coding and read_query(query_of(action)).tables}
    words, last, objection = run.request, None, ""
    for number, step in enumerate(run.steps, 1):
        # What the user says before the first query only clarifies the question.
        if (heard := step.heard or objection) and last:
            yield words, last if _succeeded(last) else None
            words, last = heard, None
        if (action := queries.get(number)) and not (last and _is_sanity_check(action, last)):
            last = action
        objection = step.objection
    yield words, last if last and _succeeded(last) else None


def _is_sanity_check(action: AgentAction, answer: AgentAction) -> bool:
    """Return whether a query only counts or lists the rows of a table that an answer has just joined."""
    tables, joined = read_query(query_of(action)).tables, read_query(query_of(answer)).tables
    return _succeeded(answer) and tables.keys() < joined.keys() and bool(_WHOLE_TABLE.fullmatch(query_of(action)))


def _succeeded(action: AgentAction) -> bool:
    return action.result.status is step_result.StepStatus.PASSED


def _is_correction(words: str, earlier: _QueryAnswer, action: AgentAction | None) -> bool:
    """Return whether the user's message corrects an answer, rather than asking the next question."""
    if _OBJECTION.match(words):
        return True
    if action is None or _ASKS_FOR_MORE.match(words) or not _EXPLAINS.search(words):
        return False
    old, new = query_of(earlier.action), query_of(action)
    return old != new and is_same_question(old, new)
