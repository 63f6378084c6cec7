"""Summarise what each step of a run did, for trajectories and lessons."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from hardwon.core.lesson import LessonOrigin
from hardwon.core.run import Run, Step
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals import lesson_matching
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import Error
from hardwon.signals.pass_fail_counts import Tally
from hardwon.signals.step_result import StepStatus
from hardwon.signals.tool_classification import ToolPurpose, purpose_of

_READ_ONLY_TOOL = re.compile(
    r"(?:\w+__)?(?:get|list|search|find|read|look_?up|fetch|view|show|describe|check|calculate)(?![a-z])"
)
# A toolchain with a smaller share of the main one's steps came up only in passing, such as in one search.
_MIN_TOOLCHAIN_SHARE = 0.2


@dataclass(slots=True)
class StepSummary:
    """What one step read, changed, checked and returned."""

    number: int
    step: Step
    paths: list[str] = field(default_factory=list)
    """The files that it read or wrote."""
    edits: list[str] = field(default_factory=list)
    """The project's files that it changed."""
    checks: list[str] = field(default_factory=list)
    """The programs with which it tested, built or linted."""
    toolchains: set[str] = field(default_factory=set)
    has_failed: bool = False
    error: Error | None = None
    runs_own_code: bool = False
    tally: Tally | None = None
    is_blamed: bool = False
    is_turning_point: bool = False
    """Whether it hit an error that was later fixed, or was the attempt that got past one."""

    @property
    def call(self) -> str:
        return self.step.action or f"{self.step.tool}({', '.join(self.arguments)})"

    @property
    def arguments(self) -> list[str]:
        return [f"{name}={_format_value(value)}" for name, value in sorted(self.step.arguments.items())]

    @property
    def changes_service(self) -> bool:
        """Whether the step called a service's tool that may have irreversible effects."""
        return purpose_of(self.step) is ToolPurpose.SERVICE and not _READ_ONLY_TOOL.match(self.step.tool)


def summarise_steps(run: Run, analysis: ThreadAnalysis) -> list[StepSummary]:
    """Return a summary of each step of a run."""
    found = [StepSummary(number, step) for number, step in enumerate(run.steps, 1)]
    fixed = (episode for episode in analysis.episodes if episode.fix)
    turning_points = {action.place for episode in fixed for action in (episode.failures[0], episode.end) if action}
    for action in analysis.timeline.actions_of(run):
        summary, paths = found[action.place.step - 1], [access.path for access in action.file_accesses]
        summary.paths += paths
        summary.toolchains |= lesson_matching.toolchains_of_files(paths)
        if action.purpose is CommandPurpose.FILE:
            summary.edits += (path for path in paths if not analysis.timeline.is_scratch(path))
        if action.purpose.is_check:
            summary.checks.append(action.call.program if action.call else action.step.tool)
        if action.call and action.call.toolchain and action.purpose is not CommandPurpose.FILE:
            summary.toolchains.add(action.call.toolchain)
        if action.result.status is StepStatus.FAILED:
            summary.has_failed, summary.error = True, action.result.error or summary.error
        summary.runs_own_code |= action.is_own and action.purpose in (CommandPurpose.RUN, CommandPurpose.TEST)
        summary.tally = action.result.tally
        summary.is_blamed |= action.error is not None
        summary.is_turning_point |= action.place in turning_points
    return found


def lesson_origin(run: Run, step_summaries: Sequence[StepSummary]) -> LessonOrigin:
    """Return where a run's lessons come from: its project, domain, model and main toolchains."""
    uses = Counter(name for summary in step_summaries for name in summary.toolchains)
    toolchains = sorted(name for name in uses if uses[name] >= _MIN_TOOLCHAIN_SHARE * max(uses.values()))
    if not toolchains and any(purpose_of(summary.step) is ToolPurpose.SERVICE for summary in step_summaries):
        toolchains = sorted(
            lesson_matching.toolchains_in(" ".join(summary.step.tool for summary in step_summaries).replace("_", " "))
        )
        toolchains.append(lesson_matching.SERVICES)
    return LessonOrigin(run.project, run.domain, run.model, toolchains)


def _format_value(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True).replace('"', "")
