"""Finding the pitfalls of an error or a command, by their words alone: advice for a similar error is wrong."""

import re
from collections.abc import Iterator, Sequence

from hardwon.core.record import Kind, Record
from hardwon.core.run import Step
from hardwon.recall.priorities import Priority
from hardwon.recall.record_finder import Finder, Match
from hardwon.signals import index_anchors
from hardwon.signals.command_classification import invocations
from hardwon.signals.error_parsing import Error, find_errors, read_error
from hardwon.signals.error_signature import WILDCARD, is_vague, signature
from hardwon.signals.step_result import timed_out, timeout_error, tool_error

_MAX_PITFALLS = 3
# Text this short may be an error just as a person quoted it, in no form that marks it as one.
_QUOTED_LINES = 5
# A quotation must hold this much of an error, and an error this much of a line, to be taken for it.
_OVERLAP = 0.6
_MAX_NEAR_ERRORS = 30


def for_error(finder: Finder) -> Iterator[Match]:
    return (Match(record, Priority.ERROR) for record in _pitfalls(finder))


def for_command(finder: Finder) -> Iterator[Match]:
    """What is known against a command that is about to be run."""
    records = finder.anchored(index_anchors.program(call.program) for call in invocations(finder.query.command))
    yield from (Match(record, Priority.COMMAND) for record in records if record.kind is Kind.COMMAND)
    pitfalls = [record for record in records if record.kind is Kind.PITFALL and "fix" in record.metadata]
    yield from (Match(record, Priority.PITFALL) for record in pitfalls[:_MAX_PITFALLS])


def quoted_in_task(finder: Finder) -> Iterator[Match]:
    quoted = [error.signature for error in _errors(finder.query.task)]
    return (Match(record, Priority.PITFALL) for record in finder.anchored(map(index_anchors.error, quoted)))


def _pitfalls(finder: Finder) -> Sequence[Record]:
    text, command = finder.query.error, finder.query.command
    if timed_out(Step(observation=text, error=True)):
        hung = timeout_error(invocations(command)) if command else None
        if records := finder.anchored([index_anchors.error(hung.signature) if hung else index_anchors.TIMEOUT]):
            return records[:_MAX_PITFALLS]
    errors = _errors(text)
    for error in errors:
        if records := finder.anchored([index_anchors.error(error.signature)]):
            return records
    for error in errors:
        near = finder.store.index.anchored(finder.query.project, index_anchors.error_words(error.signature))
        candidates = finder.records(record for record, _ in near.most_common(_MAX_NEAR_ERRORS))
        if records := [record for record in candidates if _is_same_error(record, error)]:
            return records[:1]
    return []


def _errors(text: str) -> Sequence[Error]:
    text = tool_error(text) or text
    errors = find_errors(text)
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) <= _QUOTED_LINES:
        errors += map(read_error, lines)
    return [error for error in errors if not is_vague(error.signature)]


def _is_same_error(record: Record, error: Error) -> bool:
    """Whether an error is the record's, quoted in part, with words around it, or with other values."""
    if record.kind is not Kind.PITFALL:
        return False
    known, seen = record.topic.split(), error.signature.split()
    if WILDCARD in record.topic:
        pattern = re.escape(record.topic).replace(rf"\ {re.escape(WILDCARD)}\ ", r"\ (?:.*\ )?")
        return bool(re.fullmatch(pattern.replace(re.escape(WILDCARD), ".*"), error.signature))
    shorter, longer = sorted((known, seen), key=len)
    if f" {' '.join(shorter)} " not in f" {' '.join(longer)} " or len(shorter) < max(3, _OVERLAP * len(longer)):
        return False
    # What one of them is about, the other must name too.
    subjects = record.metadata["subjects"] if longer is known else error.subjects
    return all(word in shorter for subject in subjects for word in signature(subject).split() if word in longer)
