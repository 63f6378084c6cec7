"""The course of a run: what each step did, and how much it matters."""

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

_ONLY_LOOKS = re.compile(
    r"(?:\w+__)?(?:get|list|search|find|read|look_?up|fetch|view|show|describe|check|calculate)(?![a-z])"
)
# In a long run a language comes up in passing, such as in one search.
_LEAST_SHARE_OF_TOOLCHAIN = 0.2


@dataclass(slots=True)
class StepSummary:
    number: int
    step: Step
    paths: list[str] = field(default_factory=list)
    """The files that it read or wrote."""
    edits: list[str] = field(default_factory=list)
    """The project's files that it changed."""
    checks: list[str] = field(default_factory=list)
    """The programs by which it tested, built or linted."""
    toolchains: set[str] = field(default_factory=set)
    has_failed: bool = False
    error: Error | None = None
    runs_own_code: bool = False
    tally: Tally | None = None
    is_blamed: bool = False
    is_turning_point: bool = False
    """It met an error that was later got past, or got past one."""

    @property
    def call(self) -> str:
        return self.step.action or f"{self.step.tool}({', '.join(self.arguments)})"

    @property
    def arguments(self) -> list[str]:
        return [f"{name}={_plain(value)}" for name, value in sorted(self.step.arguments.items())]

    @property
    def changes_service(self) -> bool:
        """It called a tool that may do something which cannot be undone."""
        return purpose_of(self.step) is ToolPurpose.SERVICE and not _ONLY_LOOKS.match(self.step.tool)


def summarise_steps(run: Run, analysis: ThreadAnalysis) -> list[StepSummary]:
    found = [StepSummary(number, step) for number, step in enumerate(run.steps, 1)]
    fixed = (episode for episode in analysis.episodes if episode.fix)
    turning = {act.place for episode in fixed for act in (episode.failures[0], episode.end) if act}
    for act in analysis.timeline.acts_of(run):
        turn, paths = found[act.place.step - 1], [access.path for access in act.file_accesses]
        turn.paths += paths
        turn.toolchains |= lesson_matching.toolchains_of_files(paths)
        if act.role is CommandPurpose.FILE:
            turn.edits += (path for path in paths if not analysis.timeline.is_scratch(path))
        if act.role.is_check:
            turn.checks.append(act.call.program if act.call else act.step.tool)
        if act.call and act.call.toolchain and act.role is not CommandPurpose.FILE:
            turn.toolchains.add(act.call.toolchain)
        if act.result.state is StepStatus.FAILED:
            turn.has_failed, turn.error = True, act.result.error or turn.error
        turn.runs_own_code |= act.is_own and act.role in (CommandPurpose.RUN, CommandPurpose.TEST)
        turn.tally = act.result.tally
        turn.is_blamed |= act.error is not None
        turn.is_turning_point |= act.place in turning
    return found


def lesson_origin(run: Run, step_summaries: Sequence[StepSummary]) -> LessonOrigin:
    uses = Counter(name for turn in step_summaries for name in turn.toolchains)
    toolchains = sorted(name for name in uses if uses[name] >= _LEAST_SHARE_OF_TOOLCHAIN * max(uses.values()))
    if not toolchains and any(purpose_of(turn.step) is ToolPurpose.SERVICE for turn in step_summaries):
        toolchains = sorted(
            lesson_matching.toolchains_in(" ".join(turn.step.tool for turn in step_summaries).replace("_", " "))
        )
        toolchains.append(lesson_matching.SERVICES)
    return LessonOrigin(run.project, run.domain, run.model, toolchains)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True).replace('"', "")
