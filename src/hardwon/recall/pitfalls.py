"""Find the pitfalls of an error or a command.

Errors are matched by words and never by embeddings, since advice for a merely similar error is usually wrong.
"""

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
# Text with this few lines may be an error that a person quoted, without the usual markers of one.
_QUOTED_LINES = 5
# When one signature contains the other, the shorter must have this share of the longer one's words to match.
_OVERLAP = 0.6
_MAX_NEAR_ERRORS = 30


def for_error(finder: Finder) -> Iterator[Match]:
    """Yield the pitfalls of the query's error."""
    return (Match(record, Priority.ERROR) for record in _pitfalls(finder))


def for_command(finder: Finder) -> Iterator[Match]:
    """Yield the command records and the pitfalls for the programs in a command that is about to run."""
    records = finder.anchored(index_anchors.program(call.program) for call in invocations(finder.query.command))
    yield from (Match(record, Priority.COMMAND) for record in records if record.kind is Kind.COMMAND)
    pitfalls = [record for record in records if record.kind is Kind.PITFALL and "fix" in record.metadata]
    yield from (Match(record, Priority.PITFALL) for record in pitfalls[:_MAX_PITFALLS])


def quoted_in_task(finder: Finder) -> Iterator[Match]:
    """Yield the pitfalls of the errors that the task quotes."""
    quoted = [error.signature for error in _errors(finder.query.task)]
    return (Match(record, Priority.PITFALL) for record in finder.anchored(map(index_anchors.error, quoted)))


def _pitfalls(finder: Finder) -> Sequence[Record]:
    """Return the pitfalls of a time-out, or else of an exact error signature, or else of one near match."""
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
    """Return whether an error is the record's, even if quoted in part, with extra words, or with other values."""
    if record.kind is not Kind.PITFALL:
        return False
    known, seen = record.topic.split(), error.signature.split()
    if WILDCARD in record.topic:
        pattern = re.escape(record.topic).replace(rf"\ {re.escape(WILDCARD)}\ ", r"\ (?:.*\ )?")
        return bool(re.fullmatch(pattern.replace(re.escape(WILDCARD), ".*"), error.signature))
    shorter, longer = sorted((known, seen), key=len)
    if f" {' '.join(shorter)} " not in f" {' '.join(longer)} " or len(shorter) < max(3, _OVERLAP * len(longer)):
        return False
    # The shorter one must also name whatever the longer one is about.
    subjects = record.metadata["subjects"] if longer is known else error.subjects
    return all(word in shorter for subject in subjects for word in signature(subject).split() if word in longer)
