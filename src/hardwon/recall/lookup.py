"""Finding by exact anchors. Nothing here needs a model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hardwon.core.record import Kind, Record
from hardwon.core.run import Step
from hardwon.recall.finder import Finder, Match
from hardwon.signals import anchors
from hardwon.signals.errors import Error, find_errors, read_error
from hardwon.signals.programs import Role, invocations
from hardwon.signals.signature import WILDCARD, is_vague, signature
from hardwon.signals.verdict import timed_out, timeout_error, tool_error

# The scores only order a briefing: what answers the moment, then what prevents errors, then where to look.
_ERROR, _COMMAND, _ARTIFACT, _USUAL_PITFALL, _NAMED_FILE = 1.0, 0.9, 0.8, 0.7, 0.6
_MAX_PITFALLS = 3
_MAX_NAMED_FILES = 3
# A pitfall that a smaller share of a project's tasks met is left until its error appears.
_USUAL_SHARE = 0.1
# Text this short may be an error just as a person quoted it, in no form that marks it as one.
_QUOTED_LINES = 5
# A quotation must hold this much of an error, and an error this much of a line, to be taken for it.
_OVERLAP = 0.6
_MAX_NEAR_ERRORS = 30
_PATH = re.compile(r"[\w./-]*\w\.[A-Za-z]\w*")


def for_error(finder: Finder) -> Iterator[Match]:
    pitfalls = _pitfalls(finder)
    yield from (Match(record, _ERROR) for record in pitfalls)
    # Where nobody got past an error, it still helps to know the way that does work.
    if purposes := {record.metadata["purpose"] for record in pitfalls if "fix" not in record.metadata}:
        commands = [record for record in finder.anchored([anchors.START]) if record.kind is Kind.COMMAND]
        yield from (Match(record, _COMMAND) for record in commands if record.topic in purposes)


def for_command(finder: Finder) -> Iterator[Match]:
    """What is known against a command that is about to be run."""
    records = finder.anchored(anchors.program(call.program) for call in invocations(finder.query.command))
    yield from (Match(record, _COMMAND) for record in records if record.kind is Kind.COMMAND)
    pitfalls = [record for record in records if record.kind is Kind.PITFALL]
    yield from (Match(record, _USUAL_PITFALL) for record in pitfalls[:_MAX_PITFALLS])


def for_artifacts(finder: Finder) -> Iterator[Match]:
    ids = {spelling for given in finder.query.artifacts for spelling in (given, Path(given).as_posix())}
    return (Match(record, _ARTIFACT) for record in finder.anchored(map(anchors.artifact, ids)))


def at_start(finder: Finder) -> Iterator[Match]:
    """What any task of the project should know: its commands, and the pitfalls that many runs meet."""
    records = finder.anchored([anchors.START])
    commands = [record for record in records if record.kind is Kind.COMMAND]
    for record in sorted(commands, key=lambda record: Role(record.topic).rank):
        yield Match(record, _COMMAND)
    said = {topic for record in commands for topic in record.metadata["warns_of"]}
    floor = _USUAL_SHARE * finder.store.runs.witnesses(finder.query.project)
    usual = [
        record
        for record in records
        if record.kind is Kind.PITFALL and record.topic not in said and record.metadata["witnesses"] >= floor
    ]
    yield from (Match(record, _USUAL_PITFALL) for record in usual[:_MAX_PITFALLS])


def named_in_task(finder: Finder) -> Iterator[Match]:
    """The errors and the files that a task itself mentions."""
    task = finder.query.task
    quoted = [error.signature for error in _errors(task)]
    yield from (Match(record, _USUAL_PITFALL) for record in finder.anchored(map(anchors.error, quoted)))
    paths = set(_PATH.findall(task.replace("\\", "/")))
    files = finder.anchored(map(anchors.file_name, paths))
    named = [record for record in files if any(f"/{path}".endswith(f"/{record.topic}") for path in paths)]
    changed = [record for record in named if record.metadata.get("changed")]
    yield from (Match(record, _NAMED_FILE) for record in changed[:_MAX_NAMED_FILES])


def _pitfalls(finder: Finder) -> Sequence[Record]:
    text, command = finder.query.error, finder.query.command
    if timed_out(Step(observation=text, error=True)):
        hung = timeout_error(invocations(command)) if command else None
        if records := finder.anchored([anchors.error(hung.signature) if hung else anchors.TIMEOUT]):
            return records[:_MAX_PITFALLS]
    errors = _errors(text)
    for error in errors:
        if records := finder.anchored([anchors.error(error.signature)]):
            return records
    for error in errors:
        near = finder.store.index.anchored(finder.query.project, anchors.error_words(error.signature))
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
