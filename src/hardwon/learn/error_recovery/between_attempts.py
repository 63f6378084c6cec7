"""Analyse what the agent did between a failure and a later attempt."""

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
# Of git's commands, only these set up files that another program may have been missing.
_GIT_SETUP = {"git submodule", "git lfs", "git clone", "git clean"}
# Agents look around before they fix something. After more steps than this, they have moved on to other work.
_MAX_NEARBY_STEPS = 12
_FIX_REQUEST = re.compile(r"\b(fix|repair|mend)\b.{0,40}\b(failing|broken|red) (test|build)|make .{0,30}tests? pass")
_BACKUP = re.compile(r"\.(bak|backup|orig|old|new|modified)$")
# Shorter names turn up inside other packages' names by chance.
_MIN_NAME_LENGTH = 4


class BetweenAttempts:
    """The edits and operations between an error's last occurrence and a later attempt: the possible fixes."""

    def __init__(self, timeline: Timeline, error: Error, failures: Sequence[AgentAction], attempt: AgentAction) -> None:
        self.timeline, self.error, self.attempt = timeline, error, attempt
        self.first, self.failed = failures[0], failures[-1]
        # Whatever came before the last failure did not fix the error.
        self.actions = [
            action for action in timeline.actions[self.failed.index + 1 : attempt.index] if action.took_effect
        ]
        later = (action for action in self.actions if action.place != self.failed.place)
        self.operations = [action for action in later if is_operation(action, timeline)]

    @cached_property
    def edits(self) -> list[FileEdit]:
        """The edits since the last failure that could have affected the error."""
        return [edit for edit in self._edits(self.failed) if self._may_matter(edit)]

    @property
    def targeted_operations(self) -> list[AgentAction]:
        """The operations that name what the error is about."""
        return [action for action in self.operations if self._is_targeted(action, self.error)]

    @property
    def targeted_edits(self) -> list[FileEdit]:
        """The edits that name what the error is about, since the first failure: a fix may take several edits."""
        return [edit for edit in self._edits(self.first) if not self.is_own(edit.path) and edit.mentions(self.error)]

    @property
    def candidate_operations(self) -> list[AgentAction]:
        """The operations that may have helped, excluding those that targeted another error."""
        others = [action.error for action in self.actions if action.error]
        return [
            action
            for action in self.operations
            if not self._is_irrelevant(action) and not any(self._is_targeted(action, error) for error in others)
        ]

    @property
    def is_unchanged(self) -> bool:
        """Whether nothing was done that could have affected the error."""
        is_experiment = self.timeline.is_experiment(self.failed)
        # The agent's own code may have done anything.
        may_have_changed = any(
            action.is_own or (action.purpose is CommandPurpose.FILE and is_experiment) for action in self.actions
        )
        return not (self.edits or self.candidate_operations or may_have_changed or self.has_reverted)

    @property
    def is_soon(self) -> bool:
        """Whether the attempt came soon and in the same run. Between requests, the user may have changed anything."""
        return (
            self.attempt.run is self.failed.run
            and self.attempt.place.step - self.failed.place.step <= _MAX_NEARBY_STEPS
        )

    @property
    def has_reverted(self) -> bool:
        """Whether the agent reverted its edits, which removes any error that they caused."""
        is_about_git = self.failed.call is not None and self.failed.call.tool == "git"
        return not is_about_git and any(map(is_revert, self.operations))

    @property
    def earlier_changes(self) -> set[str]:
        """The project's files that the agent had changed before it failed."""
        return {path for path in self.timeline.changed_before(self.first) if not self.timeline.is_scratch(path)}

    @property
    def is_the_task(self) -> bool:
        """Whether fixing this error in the code is what the user asked for."""
        task = " ".join(self.first.run.task.lower().split())
        message = self.error.line.lower().split(": ", 1)[-1]
        if len(message.split()) > 2 and message[:60] in task:
            return True
        if _FIX_REQUEST.search(task) and self.failed.purpose.is_check and not self.earlier_changes:
            return self.failed.worked or any(not edit.is_config for edit in self.edits)
        sources = [posixpath.basename(edit.path).lower() for edit in self.edits if not edit.is_config]
        is_named = mentions(task, self.error) or any(name in task for name in sources)
        return bool(sources) and is_named and not self.earlier_changes

    @property
    def new_names(self) -> tuple[str, ...]:
        """The names in the error that the agent had just added to the code."""
        edits = (
            edit for action in self.timeline.actions[: self.first.index] for edit in edits_of(action, self.timeline)
        )
        lines = (line for edit in edits if not TEST_FILE.search(edit.path) for line in edit.added)
        defined = {match[1] for line in lines if (match := _DEFINED_NAME.match(line))}
        return tuple(name for name in sorted(defined) if re.search(rf"(?<=.)\b{name}\b", self.error.line))

    def is_own(self, path: str) -> bool:
        """Return whether a file is scratch, or was created by the agent before the first failure."""
        return self.timeline.is_scratch(path) or self.timeline.created_before(path, self.first)

    def supplies(self, path: str, error: Error) -> bool:
        """Return whether a path is the file or module that an error names."""
        spellings = {f"/{path}", f"/{posixpath.splitext(path)[0]}", f"/{path}".removesuffix("/__init__.py")}
        names = {subject.rstrip("/").rsplit("/", 1)[-1] for subject in error.subjects}
        names |= {name.replace(".", "/") for name in names}
        is_match = any(spelling.lower().endswith(f"/{name}") for spelling in spellings for name in names)
        return is_match and not _BACKUP.search(path)

    def _edits(self, since: AgentAction) -> list[FileEdit]:
        actions = self.timeline.actions[since.index + 1 : self.attempt.index]
        return [edit for action in actions for edit in edits_of(action, self.timeline)]

    def _may_matter(self, edit: FileEdit) -> bool:
        if self.timeline.is_scratch(edit.path):
            may_run_it = self.timeline.is_experiment(self.failed) or self.failed.purpose is CommandPurpose.TEST
            return may_run_it or self.supplies(edit.path, self.error)
        # A code edit cannot fix the network, but it can fix a test that hangs.
        return (
            self.error.category is not ErrorCategory.TRANSIENT
            or edit.is_config
            or self.failed.purpose is not CommandPurpose.SETUP
        )

    def _is_irrelevant(self, action: AgentAction) -> bool:
        """Return whether an operation cannot have fixed the error, such as formatting or deleting temporary files."""
        assert action.call is not None
        if action.purpose is CommandPurpose.FORMAT:
            return self.failed.purpose not in (CommandPurpose.LINT, CommandPurpose.FORMAT, CommandPurpose.RUN)
        if action.call.tool == "git" and action.call.program not in _GIT_SETUP:
            return not (self.failed.call and self.failed.call.tool == "git") and "git " not in self.error.line
        if action.call.tool in ("mkdir", "touch") and not is_about_absence(self.error.line):
            return True
        is_tidying = all(self._is_temporary(access.path, action) for access in action.file_accesses)
        return action.purpose is CommandPurpose.FILE and bool(action.file_accesses) and is_tidying

    def _is_temporary(self, path: str, action: AgentAction) -> bool:
        is_backup = bool(_BACKUP.search(path))
        return is_backup or self.timeline.created_before(path, action) or self.timeline.is_in_scratch_folder(f"{path}/")

    def _is_targeted(self, action: AgentAction, error: Error) -> bool:
        """Return whether an operation targets an error: it names the error's subject, or the output suggested it."""
        call, failed = action.call, self.failed.call
        assert call is not None
        if action.purpose is CommandPurpose.FILE:
            return self._is_targeted_at_file(action, error)
        if is_revert(action) or (
            failed and call.program == failed.program and set(call.operands) <= set(failed.operands)
        ):
            return False
        if error is self.error and self.is_suggested(call):
            return True
        if call.tool == "git" and self._is_irrelevant(action):
            return False
        operands = " ".join(call.operands or call.command.words[1:]).lower()
        is_package = error.category is ErrorCategory.MISSING and any(
            len(name) >= _MIN_NAME_LENGTH and name in operands for name in error.subjects
        )
        return action.purpose is CommandPurpose.SETUP and (is_package or mentions(operands, error))

    def is_suggested(self, call: Invocation) -> bool:
        """Return whether the failed step's output suggested running this command."""
        is_specific = bool(call.subcommand or call.script) and call.program not in self.failed.step.action
        suggestion = " ".join((call.program, *(operand for operand in call.operands if operand != ".")))
        return is_specific and suggestion in self.failed.step.observation

    def _is_targeted_at_file(self, action: AgentAction, error: Error) -> bool:
        assert action.call is not None
        if not action.file_accesses:
            return mentions(" ".join(action.call.operands), error)
        for access in action.file_accesses:
            folder = posixpath.dirname(access.path)
            if access.path.startswith("/") and access.path not in error.line:
                continue
            if access.verb is AccessKind.DELETE:
                if not is_about_absence(error.line) and mentions(posixpath.basename(access.path), error):
                    return True
            elif self.supplies(access.path, error) or (
                self.supplies(folder, error) and self.timeline.created_before(folder, action)
            ):
                return True
        return False
