"""The facts about what happened between a failure and a later attempt."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.edits_and_operations import FileEdit, edits_of, is_operation, is_revert, mentions
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.error_parsing import Error, ErrorCategory
from hardwon.signals.error_signature import is_about_absence
from hardwon.signals.file_access import AccessKind
from hardwon.signals.toolchains import TEST_FILE

_DEFINED_NAME = re.compile(r"\W*(?:case )?([A-Z]\w+)\s*(?:[=,(]|$)")
# Of git's commands, only these put files in place that another program may have missed.
_GIT_SETUP = {"git submodule", "git lfs", "git clone", "git clean"}
# Agents look around before they mend something. With more steps than these between, they have gone on to other work.
_NEAR = 12
_FIX_REQUEST = re.compile(r"\b(fix|repair|mend)\b.{0,40}\b(failing|broken|red) (test|build)|make .{0,30}tests? pass")
_BACKUP = re.compile(r"\.(bak|backup|orig|old|new|modified)$")
# Shorter names turn up inside other packages' names by chance.
_TELLING_NAME = 4


class BetweenAttempts:
    def __init__(self, timeline: Timeline, error: Error, failures: Sequence[AgentAction], attempt: AgentAction) -> None:
        self.timeline, self.error, self.attempt = timeline, error, attempt
        self.first, self.failed = failures[0], failures[-1]
        # What came before the last failure did not help.
        self.acts = [act for act in timeline.acts[self.failed.index + 1 : attempt.index] if act.took_effect]
        later = (act for act in self.acts if act.place != self.failed.place)
        self.operations = [act for act in later if is_operation(act, timeline)]

    @cached_property
    def edits(self) -> list[FileEdit]:
        return [edit for edit in self._edits(self.failed) if self._may_matter(edit)]

    @property
    def aimed_operations(self) -> list[AgentAction]:
        """Those that name what the error is about."""
        return [act for act in self.operations if self._is_aimed(act, self.error)]

    @property
    def aimed_edits(self) -> list[FileEdit]:
        """The same for edits, since the first failure: an error may have to be mended in several places."""
        return [edit for edit in self._edits(self.first) if not self.is_own(edit.path) and edit.mentions(self.error)]

    @property
    def free_operations(self) -> list[AgentAction]:
        """Those that may have helped, and were no reply to another error."""
        others = [act.error for act in self.acts if act.error]
        return [
            act
            for act in self.operations
            if not self._is_bystander(act) and not any(self._is_aimed(act, error) for error in others)
        ]

    @property
    def is_quiet(self) -> bool:
        """Nothing at all was done that could have mattered."""
        is_experiment = self.timeline.is_experiment(self.failed)
        # The agent's own code may have done anything.
        is_busy = any(act.is_own or (act.role is CommandPurpose.FILE and is_experiment) for act in self.acts)
        return not (self.edits or self.free_operations or is_busy or self.has_reverted)

    @property
    def is_short(self) -> bool:
        """The attempt came soon, and before the next request: between two, a person may have done anything."""
        return self.attempt.run is self.failed.run and self.attempt.place.step - self.failed.place.step <= _NEAR

    @property
    def has_reverted(self) -> bool:
        """The agent undid its edits, which ends any error that they caused."""
        is_about_git = self.failed.call is not None and self.failed.call.tool == "git"
        return not is_about_git and any(map(is_revert, self.operations))

    @property
    def earlier_changes(self) -> set[str]:
        """The project's files that the agent had changed before it failed."""
        return {path for path in self.timeline.changed_before(self.first) if not self.timeline.is_scratch(path)}

    @property
    def is_the_task(self) -> bool:
        """The user asked for this very error to be mended in the code."""
        task = " ".join(self.first.run.task.lower().split())
        message = self.error.line.lower().split(": ", 1)[-1]
        if len(message.split()) > 2 and message[:60] in task:
            return True
        if _FIX_REQUEST.search(task) and self.failed.role.is_check and not self.earlier_changes:
            return self.failed.worked or any(not edit.is_config for edit in self.edits)
        sources = [posixpath.basename(edit.path).lower() for edit in self.edits if not edit.is_config]
        is_named = mentions(task, self.error) or any(name in task for name in sources)
        return bool(sources) and is_named and not self.earlier_changes

    @property
    def new_names(self) -> tuple[str, ...]:
        """The names in the error that the agent had just brought into the code."""
        edits = (edit for act in self.timeline.acts[: self.first.index] for edit in edits_of(act, self.timeline))
        lines = (line for edit in edits if not TEST_FILE.search(edit.path) for line in edit.added)
        defined = {match[1] for line in lines if (match := _DEFINED_NAME.match(line))}
        return tuple(name for name in sorted(defined) if re.search(rf"(?<=.)\b{name}\b", self.error.line))

    def is_own(self, path: str) -> bool:
        return self.timeline.is_scratch(path) or self.timeline.created_before(path, self.first)

    def supplies(self, path: str, error: Error) -> bool:
        """Whether a path is the very thing that an error names."""
        spellings = {f"/{path}", f"/{posixpath.splitext(path)[0]}", f"/{path}".removesuffix("/__init__.py")}
        names = {subject.rstrip("/").rsplit("/", 1)[-1] for subject in error.subjects}
        names |= {name.replace(".", "/") for name in names}
        is_it = any(spelling.lower().endswith(f"/{name}") for spelling in spellings for name in names)
        return is_it and not _BACKUP.search(path)

    def _edits(self, since: AgentAction) -> list[FileEdit]:
        acts = self.timeline.acts[since.index + 1 : self.attempt.index]
        return [edit for act in acts for edit in edits_of(act, self.timeline)]

    def _may_matter(self, edit: FileEdit) -> bool:
        if self.timeline.is_scratch(edit.path):
            may_run_it = self.timeline.is_experiment(self.failed) or self.failed.role is CommandPurpose.TEST
            return may_run_it or self.supplies(edit.path, self.error)
        # Code cannot mend the network, but it can mend a test that hangs.
        return (
            self.error.nature is not ErrorCategory.TRANSIENT
            or edit.is_config
            or self.failed.role is not CommandPurpose.SETUP
        )

    def _is_bystander(self, act: AgentAction) -> bool:
        assert act.call is not None
        if act.role is CommandPurpose.FORMAT:
            return self.failed.role not in (CommandPurpose.LINT, CommandPurpose.FORMAT, CommandPurpose.RUN)
        if act.call.tool == "git" and act.call.program not in _GIT_SETUP:
            return not (self.failed.call and self.failed.call.tool == "git") and "git " not in self.error.line
        if act.call.tool in ("mkdir", "touch") and not is_about_absence(self.error.line):
            return True
        is_tidying = all(self._is_passing(access.path, act) for access in act.file_accesses)
        return act.role is CommandPurpose.FILE and bool(act.file_accesses) and is_tidying

    def _is_passing(self, path: str, act: AgentAction) -> bool:
        is_backup = bool(_BACKUP.search(path))
        return is_backup or self.timeline.created_before(path, act) or self.timeline.is_in_scratch_folder(f"{path}/")

    def _is_aimed(self, act: AgentAction, error: Error) -> bool:
        call, failed = act.call, self.failed.call
        assert call is not None
        if act.role is CommandPurpose.FILE:
            return self._is_aimed_at_file(act, error)
        if is_revert(act) or (failed and call.program == failed.program and set(call.operands) <= set(failed.operands)):
            return False
        if error is self.error and self.is_suggested(call):
            return True
        if call.tool == "git" and self._is_bystander(act):
            return False
        operands = " ".join(call.operands or call.command.words[1:]).lower()
        is_package = error.nature is ErrorCategory.MISSING and any(
            len(name) >= _TELLING_NAME and name in operands for name in error.subjects
        )
        return act.role is CommandPurpose.SETUP and (is_package or mentions(operands, error))

    def is_suggested(self, call: Invocation) -> bool:
        """Whether the failed step's own output said to run this."""
        is_specific = bool(call.subcommand or call.script) and call.program not in self.failed.step.action
        suggestion = " ".join((call.program, *(operand for operand in call.operands if operand != ".")))
        return is_specific and suggestion in self.failed.step.observation

    def _is_aimed_at_file(self, act: AgentAction, error: Error) -> bool:
        assert act.call is not None
        if not act.file_accesses:
            return mentions(" ".join(act.call.operands), error)
        for access in act.file_accesses:
            folder = posixpath.dirname(access.path)
            if access.path.startswith("/") and access.path not in error.line:
                continue
            if access.verb is AccessKind.DELETE:
                if not is_about_absence(error.line) and mentions(posixpath.basename(access.path), error):
                    return True
            elif self.supplies(access.path, error) or (
                self.supplies(folder, error) and self.timeline.created_before(folder, act)
            ):
                return True
        return False
