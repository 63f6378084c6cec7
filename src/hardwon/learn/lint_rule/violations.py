"""Find an agent's lint violations, each with the edit that resolved it."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.command_corrections import find_mistake
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.file_access import AccessKind, FileAccess
from hardwon.signals.lint_diagnostics import Diagnostic, is_suppressed_by, read_diagnostics
from hardwon.signals.lint_patterns import SUPPRESSION
from hardwon.signals.paths import is_project_path
from hardwon.signals.tool_classification import ToolPurpose, is_search, purpose_of

# The first few violations are enough to learn a rule that fires all over a project.
_MAX_PLACES = 6
# A longer change is a rewrite, in which the fix cannot be distinguished from the rest.
_MAX_CHANGED_LINES = 8
# A fix may be next to the offending line: a comment above it, or a branch below.
_NEARBY_LINES = 2
# An edit may quote only part of a line. A smaller part than this could belong to any line.
_PART_SHARE = 0.5
# Diffing takes quadratic time, and rewriting a whole file is seldom a small fix.
_MAX_COMPARED_LINES = 400
_LOG_FILE = re.compile(r"\.(log|out|output)$|^/.*\.txt$|^/tmp/[^.]+$")
_QUOTED = re.compile(r"""[`'"]([^`'"]{2,60})[`'"]""")


class CodeChange(NamedTuple):
    """One run of changed lines, before and after."""

    old: str
    new: str

    def suppression(self, rule: str) -> re.Match[str] | None:
        """Return the directive with which this change suppressed a rule, if it did."""
        before, after = (
            [match for match in SUPPRESSION.finditer(text) if is_suppressed_by(rule, match[0])] for text in self
        )
        return after[0] if len(after) > len(before) else None


@dataclass(frozen=True, slots=True)
class Violation:
    """A lint diagnostic, the action that reported it, and how it was resolved."""

    diagnostic: Diagnostic
    seen: AgentAction
    passed: AgentAction | None
    """The check that no longer reported it."""
    changes: Sequence[CodeChange]
    """The changes that resolved it, if they are small and can be distinguished from other edits."""
    edits: Sequence[AgentAction] = ()
    """The actions that made those changes."""


def find_violations(timeline: Timeline) -> Iterator[Violation]:
    """Yield the diagnostics that the agent fixed, or that were about a line that it wrote."""
    reports = _reports(timeline)
    if not reports:
        return
    edits = [
        (action, access)
        for action in timeline.actions
        for access in action.file_accesses
        if access.verb in (AccessKind.EDIT, AccessKind.WRITE) and is_project_path(access.path)
    ]
    places: defaultdict[str, int] = defaultdict(int)
    for diagnostic, seen in _latest_reports(reports):
        if places[diagnostic.rule] < _MAX_PLACES:
            own = [(action, access) for action, access in edits if _is_same_file(access.path, diagnostic.path)]
            if violation := _follow(diagnostic, seen, own, reports[seen], timeline):
                places[diagnostic.rule] += 1
                yield violation


def _reports(timeline: Timeline) -> dict[AgentAction, list[Diagnostic]]:
    """Return the diagnostics in each step's output, keyed by the command most likely to have printed them."""
    reports = {}
    for action in timeline.actions:
        step = timeline.step_of(action)
        if action is step[-1] and _may_show_a_linter(step) and (found := read_diagnostics(action.step.observation)):
            linter = min(
                step, key=lambda each: (each.purpose is not CommandPurpose.LINT, each.purpose is CommandPurpose.LOOK)
            )
            # A linter that was started wrongly reports rules that the project does not use.
            if not find_mistake(linter, timeline):
                reports[linter] = found
    return reports


def _may_show_a_linter(step: Sequence[AgentAction]) -> bool:
    """Return whether a step ran something or read a log. The project's own files and history only quote a linter."""
    first = step[0]
    if not first.call:
        is_output = purpose_of(first.step) in (ToolPurpose.HARNESS, ToolPurpose.SERVICE) and not is_search(
            first.step.tool
        )
        return is_output or _reads_a_log(first)
    return any(
        action.purpose not in (CommandPurpose.LOOK, CommandPurpose.FILE) or _reads_a_log(action) for action in step
    )


def _reads_a_log(action: AgentAction) -> bool:
    if action.call and action.call.tool in ("gh", "glab"):
        return True
    return any(access.verb is AccessKind.READ and _LOG_FILE.search(access.path) for access in action.file_accesses)


def _latest_reports(reports: dict[AgentAction, list[Diagnostic]]) -> list[tuple[Diagnostic, AgentAction]]:
    """Return each diagnostic as it was last reported. Rereading a log does not count as a new report."""
    last: dict[tuple[str, ...], tuple[Diagnostic, AgentAction]] = {}
    for action, diagnostics in reports.items():
        for each in diagnostics:
            # Edits move lines, so the line number is not part of a diagnostic's identity.
            key = (each.rule, each.path, each.source or each.message)
            if not each.is_slip and not (key in last and _reads_a_log(action)):
                last[key] = (each, action)
    return list(last.values())


def _follow(
    diagnostic: Diagnostic,
    seen: AgentAction,
    edits: Sequence[tuple[AgentAction, FileAccess]],
    report: Sequence[Diagnostic],
    timeline: Timeline,
) -> Violation | None:
    """Follow a diagnostic to its fix. Returns None if the agent neither fixed it nor wrote the offending line."""
    if not diagnostic.path:
        passed = _next_check(seen, seen, timeline)
        return Violation(diagnostic, seen, passed, ())
    later = [(action, access) for action, access in edits if action.index > seen.index]
    if later and (passed := _next_check(seen, later[0][0], timeline)):
        source = diagnostic.source or _line_as_read(diagnostic, timeline.actions[seen.index : later[0][0].index])
        between = [(action, access) for action, access in later if action.index < passed.index]
        is_alone = all(other.rule == diagnostic.rule for other in report if other.path == diagnostic.path)
        diagnostic = diagnostic._replace(source=source)
        if changes := _changes_for(diagnostic, [access for _, access in between], is_alone=is_alone):
            small = [each for each in changes if max(text.count("\n") for text in each) < _MAX_CHANGED_LINES]
            made = [action for action, access in between if any(change in changes for change, _ in _hunks(access))]
            return Violation(diagnostic, seen, passed, small, made)
        if is_alone:
            return Violation(diagnostic, seen, passed, (), [action for action, _ in between])
    is_own = diagnostic.source and any(
        diagnostic.source in access.new for action, access in edits if action.index < seen.index
    )
    return Violation(diagnostic, seen, None, ()) if is_own else None


def _next_check(seen: AgentAction, since: AgentAction, timeline: Timeline) -> AgentAction | None:
    """Return the first later command that would report the rule again: a linter, the same program, or for CI a push."""
    program = seen.call.program if seen.call and not _reads_a_log(seen) else "git push"
    later = (
        action for action in timeline.actions[since.index + 1 :] if action.took_effect and action.place != seen.place
    )
    return next(
        (
            action
            for action in later
            if action.call and (action.purpose is CommandPurpose.LINT or action.call.program == program)
        ),
        None,
    )


def _line_as_read(diagnostic: Diagnostic, actions: Sequence[AgentAction]) -> str:
    """Return the offending line, if the agent went on to read its file with line numbers."""
    for action in actions:
        is_read = any(
            access.verb is AccessKind.READ and _is_same_file(access.path, diagnostic.path)
            for access in action.file_accesses
        )
        if is_read and (line := re.search(rf"^ *{diagnostic.line}[→\t:|](.*)", action.step.observation, re.MULTILINE)):
            return line[1].strip()
    return ""


def _changes_for(diagnostic: Diagnostic, file_accesses: Sequence[FileAccess], *, is_alone: bool) -> list[CodeChange]:
    """Return the parts of some edits that address a diagnostic. `is_alone` means its file violated no other rule."""
    hunks = [hunk for access in file_accesses for hunk in _hunks(access)]
    suppressions = [change for change, _ in hunks if change.suppression(diagnostic.rule)]
    if source := diagnostic.source:
        # Prefer a change of the line itself to one next to it, which may address another rule.
        on_line = [change for change, _ in hunks if _is_of_line(change, source)]
        return on_line or suppressions or [change for change, around in hunks if is_alone and source in around]
    if is_alone:
        return [change for change, _ in hunks]
    quoted = _QUOTED.findall(diagnostic.message)
    return suppressions or [
        change for change, _ in hunks if any(text in change.old and text not in change.new for text in quoted)
    ]


def _is_of_line(change: CodeChange, source: str) -> bool:
    """Return whether a change replaced a line or part of it. Another line that merely begins alike does not count."""
    return source in change.old.splitlines() or (len(change.old) >= _PART_SHARE * len(source) and change.old in source)


def _hunks(access: FileAccess) -> Iterator[tuple[CodeChange, list[str]]]:
    """Yield each run of changed lines, with the old lines around it."""
    old, new = ([line.strip() for line in text.splitlines()] for text in (access.old, access.new))
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            around = old[max(0, start - _NEARBY_LINES) : end + _NEARBY_LINES]
            yield CodeChange("\n".join(old[start:end]), "\n".join(new[new_start:new_end])), around


def _is_same_file(edited: str, reported: str) -> bool:
    """Return whether two paths name one file. A linter's may be relative to its folder, or from another machine."""
    return bool(reported) and (f"/{edited}".endswith(f"/{reported}") or reported.endswith(f"/{edited}"))
