"""The learner for commit messages that give a reason, such as why a limit has its value.

Each reason becomes a note. It is tied to the added lines that it describes, and is withdrawn once later commits have
replaced them all.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from hardwon.core.advice.commit_reason import CommitReasonAdvice
from hardwon.core.cue import Cue, CueTrigger
from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys, Place
from hardwon.core.hashing import digest
from hardwon.core.record import Kind, SourceKind, Type
from hardwon.core.run import Run
from hardwon.learn.commit_reason.message_parsing import CommitReason, reasons, subject_of
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals import index_anchors
from hardwon.signals.search_terms import terms

TOPIC_PREFIX = "commit:"
"""A topic is this prefix followed by a file's path."""

# A briefing for a file has room for only its latest few reasons.
_MAX_REASONS_PER_FILE = 2
# A reason is tied to a line if they share two terms. Otherwise it is tied to the code only if the commit is small.
_MIN_SHARED_TERMS, _FEW_FILES, _FEW_LINES = 2, 2, 20
_MAX_LINES, _MAX_PHRASES = 3, 5
_UPDATED = "*** Update File: "
_TEST_OR_DOC = re.compile(r"(?i)(^|[/_.])(tests?|specs?|e2e|docs?|changelog)([/_.]|$)|\.(md|rst|txt)$")
_IS_COMMENT = re.compile(r"\s*(#|//|/?\*|--)")
_CONSTANT = re.compile(r"\b([A-Z][A-Z\d_]+)\s*(?::[^=]+)?=(?!=)")
_EDIT_VERBS = frozenset({"set", "keep", "raise", "lower", "remove", "move", "replace", "skip", "instead", "works"})
_NAME = re.compile(r"[^\W\d]\w+")


class _Change(NamedTuple):
    path: str
    step: int
    added: list[str]
    removed: list[str]


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield a finding for the file that a commit's reason is about, and for each file from which it removed lines."""
    for run in analysis.runs:
        changes = list(_changes(run)) if run.is_commit else []
        located = _locate_reason(run.task, changes) if changes else None
        for change in changes:
            # A line that only moved is still there.
            detail: dict[str, object] = {"removed": sorted(_line_hashes(change.removed) - _line_hashes(change.added))}
            if located and located[1] is change:
                reason, _, lines = located
                phrases = _request_cues(reason, subject_of(run.task), change.path, lines)
                detail |= {"reason": reason.text, "lines": sorted(_line_hashes(lines)), "phrases": phrases}
            elif not detail["removed"]:
                continue
            places = (Place(run.id, change.step),)
            yield Finding(kind=Kind.NOTE, topic=TOPIC_PREFIX + change.path, run=run.id, places=places, detail=detail)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield a candidate for each of a file's latest reasons whose lines have not all been removed since."""
    current: dict[str, Evidence] = {}
    removed_later: set[str] = set()
    for item in sorted(evidence, key=lambda item: (item.time and item.time.timestamp(), item.arrival), reverse=True):
        if "reason" in item.detail and not (item.detail["lines"] and removed_later.issuperset(item.detail["lines"])):
            current.setdefault(item.detail["reason"], item)
        removed_later.update(item.detail["removed"])
    for reason, item in list(current.items())[:_MAX_REASONS_PER_FILE]:
        path = item.topic.removeprefix(TOPIC_PREFIX)
        advice = CommitReasonAdvice(file=path, reason=reason)
        yield Candidate(
            kind=Kind.NOTE,
            type=Type.PROJECT_KNOWLEDGE,
            topic=item.topic,
            variant=digest(reason),
            advice=advice,
            cues=[
                Cue(CueTrigger.FILE, f"/{path}"),
                *(Cue(CueTrigger.REQUEST, phrase) for phrase in item.detail["phrases"]),
            ],
            support=[item],
            source=SourceKind.DOCUMENT,
            keys=IndexKeys(anchors=frozenset({index_anchors.artifact(path), index_anchors.file_name(path)})),
            artifacts=(path,),
            # Forgetting the note erases these words from the commit's stored message.
            metadata={"wordings": list(advice.quotes())},
        )


def _changes(run: Run) -> Iterator[_Change]:
    for number, step in enumerate(run.steps, 1):
        header, *lines = str(step.arguments.get("patch", "")).split("\n")
        if header.startswith(_UPDATED):
            added, removed = ([line[1:] for line in lines if line[:1] == sign and line[1:].strip()] for sign in "+-")
            yield _Change(header.removeprefix(_UPDATED), number, added, removed)


def _line_hashes(lines: Sequence[str]) -> set[str]:
    return {digest(" ".join(line.split()))[:8] for line in lines}


def _locate_reason(message: str, changes: Sequence[_Change]) -> tuple[CommitReason, _Change, list[str]] | None:
    """Return the commit's clearest reason, with the change and the added lines that it is about."""
    code = [change for change in changes if not _TEST_OR_DOC.search(change.path)]
    is_small = 0 < len(code) <= _FEW_FILES and sum(len(change.added) for change in code) <= _FEW_LINES
    for reason in sorted(reasons(message), key=lambda reason: not reason.is_cause) if code else ():
        words = set(terms(reason.text)) | set(terms(subject_of(message)) if is_small else ())
        shared = [{line: len(words.intersection(terms(line))) for line in _code_lines(change)} for change in code]
        of_path = [len(words.intersection(terms(change.path))) for change in code]
        at = max(range(len(code)), key=lambda at: (max(shared[at].values(), default=0), of_path[at]))
        most = max(shared[at].values(), default=0)
        if is_small or (reason.is_cause and most >= _MIN_SHARED_TERMS):
            return reason, code[at], [line for line, number in shared[at].items() if number == most][:_MAX_LINES]
    return None


def _code_lines(change: _Change) -> list[str]:
    """Return a change's added lines without comments, since a comment may outlive the code that it explains."""
    return [line for line in change.added if not _IS_COMMENT.match(line)]


def _request_cues(reason: CommitReason, subject: str, path: str, lines: Sequence[str]) -> list[str]:
    """Return phrases that a request about this code might use: long names, and word pairs that overlap the code."""
    code, file = " ".join(lines), PurePosixPath(path).stem
    names = (*_CONSTANT.findall(code), *(name for name in _NAME.findall(reason.text) if name in _NAME.findall(code)))
    in_lines, in_file = set(terms(code)), set(terms(file))
    pairs: dict[str, int] = {}
    for text in (reason.claim, subject):
        words = [word.lower() for word in _NAME.findall(text)]
        with_file = ((file.lower(), word) for word in words if in_lines.intersection(terms(word)))
        for pair in map(" ".join, (*pairwise(words), *with_file)):
            if len(own := terms(pair)) == 2 and _EDIT_VERBS.isdisjoint(pair.split()):
                pairs[pair] = len((in_lines | in_file).intersection(own))
    best = sorted(filter(pairs.get, pairs), key=lambda pair: -pairs[pair])
    return list(dict.fromkeys((*(name for name in names if len(terms(name)) > 2), *best)))[:_MAX_PHRASES]
